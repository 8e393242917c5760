"""The titles and help of the figures in the page's tables."""

from typing import Any

import pandas as pd
import streamlit as st

_FIGURES = {
    "accuracy": ("Accuracy", "On test."),
    "cross_entropy": ("Loss", "Cross-entropy on test, in bits."),
    "selectivity": ("Selectivity", "Accuracy on the real task, less that on the control task."),
    "t_ent": ("t_ent", "The control task's cross-entropy less the real task's, in bits."),
    "f_acc": ("f_acc", "Accuracy on the real vectors, less that on the control function."),
    "information_gain": ("Information gain", "The control function's cross-entropy less the real one, in bits."),
    "mi_bound": ("Lower bound", "H(T) less the loss, in bits. The mutual information is at least this."),
    "accuracy_gap": ("Accuracy gap", "The real accuracy less this control's, on test."),
    "entropy_gap": ("Loss gap", "This control's cross-entropy less the real one, on test, in bits."),
    "spearman": ("Spearman", "Over the probes, on test."),
    "description_length": ("Description length", "Bits to send the training labels by the online code."),
}
FLATTERED = st.column_config.CheckboxColumn(
    "Flattered", help="Part of the information gain is only the control doing worse than the label frequencies."
)


def meaning_of(name: str) -> str:
    return _FIGURES[name][1]


def numbers(*names: str) -> dict[str, Any]:
    return {
        name: st.column_config.NumberColumn(_FIGURES[name][0], help=_FIGURES[name][1], format="%.3f") for name in names
    }


def with_intervals(data: pd.DataFrame, *names: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Adds each figure as text with its 95% interval, and returns the configuration of those columns."""
    config = {}
    for name in names:
        style = ",.0f" if name == "description_length" else ".3f"
        texts = [
            None if pd.isna(value) else f"{value:{style}} ({low:{style}} to {high:{style}})"
            for value, low, high in data[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        ]
        data = data.assign(**{f"{name}_text": texts})
        config[f"{name}_text"] = st.column_config.TextColumn(_FIGURES[name][0], help=_FIGURES[name][1])
    return data, config
