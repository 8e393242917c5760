from typing import cast

import streamlit as st

from core.access import is_read_only
from core.emd.flow.choices import chosen_kind, chosen_tasks, weight_options
from core.emd.flow.drift import has_one_depth
from core.emd.flow.spec import FlowSpec, WeightOptions
from core.emd.models import DEFAULT_STUDENT
from core.encoders.encoder import TRANSFORMER_FAMILIES, split_name
from core.figures.view import Block, View
from pages.components.flow_hover import link_plots_by_hover
from pages.components.live_box import live_box
from pages.components.pickers import carried
from pages.components.run_panel import analysis_page, start


def offer_to_type(view: View) -> None:
    """Draw the box in which a sentence is measured beside the chosen task."""
    spec, task, kind = cast(FlowSpec, view.spec), chosen_tasks(view)[0], chosen_kind(view)

    def answer(text: str) -> list[Block]:
        from core.emd.flow import live  # late, since it needs torch

        return live.answer(view.result, view.tables, task, kind, text)

    live_box(
        answer,
        [spec.teacher, spec.student],
        placeholder="The plot was thin, but I loved every minute.",
        hint="See your own sentence's matrices beside the task's, token by token. The first answer takes a moment.",
    )


def below_the_flow(view: View) -> None:
    """Offer to save the chosen layer weights as a run, and to type a sentence if this is the first tab."""
    weights = weight_options(view)
    if weights != view.spec.only(WeightOptions) and not is_read_only():
        help = "This makes a run with these weights, and so a spec that reproduces them."
        if st.button("Keep these weights as a run", icon=":material/save:", help=help):
            start(view.spec.model_copy(update=dict(weights)))
    if not has_one_depth(view.tables):
        offer_to_type(view)


models = [
    name for name in carried("encoders") if split_name(name)[0] in TRANSFORMER_FAMILIES and name != DEFAULT_STUDENT
]
analysis_page(
    "flow",
    extras={"Drift": offer_to_type, "Flow": below_the_flow},
    start=dict(zip(("teacher", "student"), models, strict=False)),
)
link_plots_by_hover()
