"""The layer weights. The flow is solved again in the page, which takes milliseconds."""

from typing import Any

import streamlit as st

from core.analysis import Tables
from core.emd import FlowSpec
from core.emd.flows import with_weights
from core.emd.spec import WeightOptions
from core.runs import Result
from pages.components.flow.form import help_for
from pages.components.run_panel import start

_UNIFORM, _LEARNED, _BY_HAND = "Uniform", "Cost attention", "By hand"
_NOTES = {
    _UNIFORM: "The stored run has other weights.",
    _LEARNED: "Nothing is trained: the weights are renewed while the distances stay as measured.",
    _BY_HAND: "The totals may differ: the smaller one is moved, and weight that stays behind is drawn in grey.",
}


def pick_mode(result: Result, spec: FlowSpec) -> str:
    given = spec.teacher_weights or spec.student_weights
    return st.segmented_control(
        "Layer weights",
        [_UNIFORM, _LEARNED, _BY_HAND],
        default=_BY_HAND if given else _UNIFORM if spec.weights == "uniform" else _LEARNED,
        required=True,
        key=f"flow_weights_{result.run}",
        bind="query-params",
        help="How much each layer sends or takes. Cost attention gives more to layers that are cheap to move.",
    )


def reweighted(result: Result, spec: FlowSpec, mode: str) -> Tables:
    """Draws the widgets that `mode` needs."""
    stored = WeightOptions(**spec.model_dump(include=set(WeightOptions.model_fields)))
    if mode == _UNIFORM and stored == WeightOptions():
        return result.tables
    with st.container(border=mode != _UNIFORM):
        chosen = {} if mode == _UNIFORM else _learned(result, stored) if mode == _LEARNED else _by_hand(result, stored)
        options = WeightOptions(**chosen)
        foot = st.container(horizontal=True, vertical_alignment="center")
        foot.caption(_NOTES[mode], width="stretch")
        if options == stored:
            return result.tables
        tables = with_weights(result.tables, options, seed=spec.seed)
        keep = "Makes a run with these weights, and so a spec that reproduces them."
        if foot.button("Keep these weights as a run", icon=":material/save:", type="tertiary", help=keep):
            start(spec.model_copy(update=dict(options)))
    return tables


def _learned(result: Result, stored: WeightOptions) -> dict[str, Any]:
    with st.container(horizontal=True, gap="large"):
        choices = ["sum", "softmax"]
        normalisation = st.radio(
            "Normalise by",
            choices,
            choices.index(stored.normalisation),
            horizontal=True,
            key=f"flow_normalisation_{result.run}",
            help=help_for("normalisation"),
        )
        updates = st.slider(
            "Updates", 1, 100, stored.updates, key=f"flow_updates_{result.run}", help=help_for("updates")
        )
        tau = stored.tau
        if normalisation == "softmax":
            tau = st.number_input("Temperature", 0.01, None, tau, 1.0, key=f"flow_tau_{result.run}", width=160)
    return {"weights": "cost_attention", "normalisation": normalisation, "updates": updates, "tau": tau}


def _by_hand(result: Result, stored: WeightOptions) -> dict[str, Any]:
    chosen = {}
    for model in "teacher", "student":
        layers = int(result.tables["flow"][f"{model}_layer"].max())
        given = getattr(stored, f"{model}_weights") or [1 / layers] * layers
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            total = st.container(width=84)
            weights = [
                st.number_input(
                    str(layer), 0.0, None, weight, 0.01, "%.3f", key=f"flow_{model}_{layer}_{result.run}", width=66
                )
                for layer, weight in enumerate(given, start=1)
            ]
        total.markdown(f"**{model.title()}**  \n:gray[total {sum(weights):.3g}]")
        chosen[f"{model}_weights"] = tuple(weights)
    return chosen
