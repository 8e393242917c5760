"""The Compare page: the shared analysis page, with a box for a sentence and a probe to download."""

from functools import partial

import streamlit as st

from core.access import is_read_only
from core.compare.live import probe_answer
from core.density.live import probe_at_hand
from core.figures.view import View
from pages.components.live_box import live_box
from pages.components.probe_download import offer_best_probe, pick_probe
from pages.components.run_panel import analysis_page

_BOXES = {"texts": ("Type a sentence",), "pairs": ("Type a sentence", "And a second one")}


def answer_a_sentence(view: View) -> None:
    """Draw the box in which a probe of the run labels a typed sentence."""
    if view.result.about.imported:
        if not is_read_only():  # where visitors can make no run
            st.caption("To type a sentence and get its label you need a probe, which only a run of your own has.")
        return
    row, parts = pick_probe(view, "Probe that answers")
    probe = probe_at_hand(view, parts)
    if probe is None or probe.takes not in _BOXES or probe.encoder.family == "python":
        st.caption("A typed sentence needs a stored probe of whole texts, on an encoder that the dashboard can load.")
        return
    hint = f"See its label for {row['task']}, from the probe on {row['reader']}."
    live_box(partial(probe_answer, probe), [probe.encoder], labels=_BOXES[probe.takes], hint=hint)


analysis_page("compare", extras={"Leaderboard": answer_a_sentence, "Decisions": offer_best_probe})
