from functools import partial
from typing import cast

import streamlit as st

from core.access import is_read_only
from core.density import DensitySpec
from core.density.analysis import has_vectors, reduced_vectors_file
from core.figures.density import kept_dimensions, one_curve
from core.figures.view import View
from pages.components.run_panel import analysis_page, start


def offer_vectors(view: View) -> None:
    spec, line = cast(DensitySpec, view.spec), one_curve(view)[0]
    where = {key: line[key] for key in ("task", "encoder", "layer")}
    if "values" not in view.tables or view.result.about.imported or is_read_only():
        st.caption("The reduced vectors can be downloaded where the run was made, unless that is read-only.")
    elif not has_vectors(spec, **where):
        st.caption("This run's vectors are no longer in the cache, so the texts must be encoded again.")
        if st.button("Compute the run anew", icon=":material/refresh:"):
            start(spec, again=True)
    else:
        st.download_button(
            "Download the reduced vectors",
            partial(reduced_vectors_file, spec, **where, dimensions=kept_dimensions(view)["dimension"].tolist()),
            "reduced_vectors.npz",
            icon=":material/download:",
            on_click="ignore",
            help="An .npz with X, y, split, row and dimensions. It can be loaded as a task.",
        )


analysis_page("density", extras={"Download": offer_vectors})
