"""The Density page: the shared analysis page, with downloads and a box for a sentence of the user's own."""

from functools import partial
from typing import cast

import streamlit as st

from core.access import is_read_only
from core.density import DensitySpec
from core.density.analysis import has_vectors, reduced_vectors_file
from core.density.choices import one_curve
from core.density.tabs import probe_in_words, selected_dimensions
from core.figures.view import View
from core.tasks.reading import counted
from pages.components import address
from pages.components.frame import link_to
from pages.components.probe_download import name_of, offer_probe
from pages.components.run_panel import analysis_page, start


def take_away(view: View) -> None:
    """Offer the probe and the reduced vectors of the curve on screen."""
    row, parts, _ = one_curve(view)
    if "values" not in view.tables or view.result.about.imported or is_read_only():
        st.caption("The probe and the vectors can be downloaded where the run was made, unless that is read-only.")
        return
    probe, vectors = st.columns(2, gap="large")
    with probe:
        st.subheader("The probe", anchor=False)
        offer_probe(view, parts, name_of(row), probe_in_words(row))
    with vectors:
        offer_vectors(view, row, name_of(row))


def offer_vectors(view: View, row: dict, name: str) -> None:
    """Offer the vectors with only the selected dimensions, if they are still in the cache."""
    spec, where = cast(DensitySpec, view.spec), {key: row[key] for key in ("task", "encoder", "layer")}
    st.subheader("The reduced vectors", anchor=False)
    if not has_vectors(spec, **where):
        st.caption("This run's vectors are no longer in the cache, so the texts must be encoded again.")
        if st.button("Compute the run anew", icon=":material/refresh:"):
            start(spec, again=True)
        return
    dimensions = selected_dimensions(view)["dimension"].tolist()
    st.caption("An .npz with X, y, split, row, dimensions and where they came from. It can be loaded as a task.")
    st.download_button(
        f"Download the vectors with {counted(len(dimensions), 'dimension')}",
        partial(reduced_vectors_file, spec, **where, dimensions=dimensions),
        f"{name}-{len(dimensions)}-dimensions.npz",
        key=f"vectors_{view.result.run}_{where}_{len(dimensions)}",
        icon=":material/download:",
        on_click="ignore",
    )
    link_to("Compare", "Compare finds compressions that often retain more")


def offer_to_trace(view: View) -> None:
    """Ask for a sentence, and start a run that shades its tokens."""
    row, spec = one_curve(view)[0], cast(DensitySpec, view.spec)
    has_tokens = any(each.name == row["encoder"] and each.family in ("model", "untrained") for each in spec.encoders)
    if not has_tokens or row["pair_model"] or view.result.about.imported or is_read_only():
        return
    with st.form("trace", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        sentence = st.text_input("A sentence of your own", spec.sentence or "").strip()
        pressed = st.form_submit_button("Shade its tokens", icon=":material/highlight:")
    if pressed and sentence:
        choices = {name: address.get(name) or None for name in ("task", "curve", "dimension", "tab")}
        start(spec.model_copy(update={"sentence": sentence}), view=choices)


analysis_page("density", extras={"One dimension": offer_to_trace, "Take away": take_away})
