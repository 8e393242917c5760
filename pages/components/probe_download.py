"""The button that takes a run's probe away."""

from functools import partial

import streamlit as st

from core.access import is_read_only, is_shared
from core.analysis import Tables
from core.compare.tabs import leader_of
from core.density.saved_probe import SETTINGS, WEIGHTS, stored_folder
from core.figures.view import View, part
from core.runs.privacy import spec_to_show
from core.storage import zipped
from pages.components.display import file_name
from pages.components.frame import plain
from pages.components.run_panel import start


def name_of(line: dict) -> str:
    """A download is fetched by its button's key, so that must change with whatever is on screen."""
    return file_name(f"{line['task']}-{line['encoder'].rpartition('/')[2]}-layer-{line['layer']}")


def offer_probe(view: View, own: Tables, name: str, reads: str) -> None:
    """`own` has the lines of one task, encoder and layer."""
    if "models" not in own or not (folder := stored_folder(key := own["models"]["model"].iloc[0])):
        st.caption("This run has kept no probe.")
        if st.button("Fit the probe", icon=":material/refresh:"):
            start(view.spec)
    elif is_shared() and spec_to_show(view.spec)["encoders"] != view.spec.model_dump(mode="json")["encoders"]:
        st.caption("This probe needs a model folder of the server, so it can be saved only there.")
    else:
        st.caption(f"The probe reads {plain(reads)}, and labels new texts with probabilities.")
        content, icon = partial(zipped, folder, SETTINGS, WEIGHTS), ":material/download:"
        st.download_button(
            "Download the probe", content, f"{name}.zip", key=key, type="primary", icon=icon, on_click="ignore"
        )
        st.code("encoderscope predict PROBE.zip texts.csv", language="bash", wrap_lines=True)
        st.code('es.load_probe("PROBE.zip").predict(texts)', language="python", wrap_lines=True)


def offer_best_probe(view: View) -> None:
    """For a run of Compare."""
    if view.result.about.imported or is_read_only():
        st.caption("The probe can be downloaded where the run was made, unless that is read-only.")
    elif (leader := leader_of(view))["has_signal"]:
        own = part(view.tables, task=leader["task"], encoder=leader["encoder"])
        offer_probe(view, own, name_of(leader.to_dict()), f"the full vectors of {leader['reader']}")
