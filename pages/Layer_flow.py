import streamlit as st

from core.access import is_read_only
from core.emd.flow.spec import WeightOptions
from core.emd.flow.tabs import weight_options
from core.emd.models import DEFAULT_STUDENT
from core.encoders.encoder import TRANSFORMER_FAMILIES, split_name
from core.figures.view import View
from pages.components.pickers import carried
from pages.components.run_panel import analysis_page, start


def offer_to_keep_weights(view: View) -> None:
    """Offer to save the layer weights that are chosen on the page as a run."""
    weights = weight_options(view)
    if weights != view.spec.only(WeightOptions) and not is_read_only():
        help = "This makes a run with these weights, and so a spec that reproduces them."
        if st.button("Keep these weights as a run", icon=":material/save:", help=help):
            start(view.spec.model_copy(update=dict(weights)))


models = [
    name for name in carried("encoders") if split_name(name)[0] in TRANSFORMER_FAMILIES and name != DEFAULT_STUDENT
]
analysis_page(
    "flow", extras={"Flow": offer_to_keep_weights}, start=dict(zip(("teacher", "student"), models, strict=False))
)
