from functools import partial
from typing import cast

import streamlit as st

from core.access import is_read_only
from core.density import DensitySpec
from core.density.analysis import has_vectors, reduced_vectors_file
from core.density.choices import one_curve
from core.density.tabs import kept_dimensions, probe_in_words
from core.figures.view import View
from core.tasks.reading import counted
from pages.components import address
from pages.components.frame import link_to
from pages.components.probe_download import name_of, offer_probe
from pages.components.run_panel import analysis_page, start


def take_away(view: View) -> None:
    line, own, _ = one_curve(view)
    if "values" not in view.tables or view.result.about.imported or is_read_only():
        st.caption("The probe and the vectors can be downloaded where the run was made, unless that is read-only.")
        return
    probe, vectors = st.columns(2, gap="large")
    with probe:
        st.subheader("The probe", anchor=False)
        offer_probe(view, own, name_of(line), probe_in_words(line))
    with vectors:
        offer_vectors(view, line, name_of(line))


def offer_vectors(view: View, line: dict, name: str) -> None:
    spec, where = cast(DensitySpec, view.spec), {key: line[key] for key in ("task", "encoder", "layer")}
    st.subheader("The reduced vectors", anchor=False)
    if not has_vectors(spec, **where):
        st.caption("This run's vectors are no longer in the cache, so the texts must be encoded again.")
        if st.button("Compute the run anew", icon=":material/refresh:"):
            start(spec, again=True)
        return
    dimensions = kept_dimensions(view)["dimension"].tolist()
    st.caption("An .npz with X, y, split, row, dimensions and where they came from. It can be loaded as a task.")
    st.download_button(
        f"Download the vectors with {counted(len(dimensions), 'dimension')}",
        partial(reduced_vectors_file, spec, **where, dimensions=dimensions),
        f"{name}-{len(dimensions)}-dimensions.npz",
        key=f"vectors_{view.result.run}_{where}_{len(dimensions)}",
        icon=":material/download:",
        on_click="ignore",
    )
    link_to("Compare", "Compare finds smaller forms that often keep more")


def offer_to_trace(view: View) -> None:
    line, spec = one_curve(view)[0], cast(DensitySpec, view.spec)
    has_tokens = any(each.name == line["encoder"] and each.family in ("model", "untrained") for each in spec.encoders)
    if not has_tokens or line["pair_model"] or view.result.about.imported or is_read_only():
        return
    with st.form("trace", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        sentence = st.text_input("A sentence of your own", spec.sentence or "").strip()
        pressed = st.form_submit_button("Shade its tokens", icon=":material/highlight:")
    if pressed and sentence:
        kept = {name: address.get(name) or None for name in ("task", "curve", "dimension", "tab")}
        start(spec.model_copy(update={"sentence": sentence}), view=kept)


analysis_page("density", extras={"One dimension": offer_to_trace, "Take away": take_away})
