"""Distil runs of format 1."""

from typing import TYPE_CHECKING, Any

from core.warnings import WarningRecord

if TYPE_CHECKING:
    import pandas as pd

Fields = dict[str, Any]
_BEFORE_THEY_EXISTED: Fields = {
    "speed_up": [],
    "minutes": None,
    "unlabelled": [],
    "variations": 0,
    "student_width": None,
    "student_feed_forward": None,
    "baselines": False,
    "pretrained": None,
    "recipe": "raw",
    "layer_weight": 25.0,
}
"""Options that early specs lack, at the values that behave as those runs did."""
_DIVERGENCES = [f"{name}{end}" for name in ("divergence", "divergence_lead") for end in ("", "_low", "_high")]


def spec(fields: Fields) -> Fields:
    """Return the spec with today's options, at the values that the run was made with."""
    fields = _BEFORE_THEY_EXISTED | fields
    fields["metric"] = fields.pop("measure", None)
    # The recipe used to decide whether a student with no given shape was pruned in width.
    fields["whole_layers"] = fields["recipe"] != "scaled" and not fields["speed_up"]
    return fields


def tables(stored: dict[str, "pd.DataFrame"], fields: Fields) -> dict[str, "pd.DataFrame"]:
    """Return the tables with today's columns. `fields` is the spec as it was stored."""
    for name, table in stored.items():
        if "method" in table and "architecture" not in table:  # every student was made of whole layers
            stored[name] = table.assign(architecture=table["layers"].map(_layers_in_words))
    if "summary" in stored and "bytes" not in stored["summary"]:
        summary = stored["summary"]
        stored["summary"] = summary.assign(bytes=4 * summary["parameters"], **dict.fromkeys(_DIVERGENCES, float("nan")))
    return stored


def _layers_in_words(layers: int) -> str:
    return "1 layer" if layers == 1 else f"{layers} layers"


def warnings(fields: Fields) -> list[WarningRecord]:
    """Return a warning for each setting of the run that today's spec cannot hold."""
    fields = _BEFORE_THEY_EXISTED | fields
    learned_from_labels = fields["baselines"] or "no_teacher" in fields["methods"]
    had_extra_text = fields["variations"] != 0 or fields["unlabelled"]
    if not (learned_from_labels and had_extra_text):
        return []
    message = (
        "In this run the models that learned from the labels did not get as many training steps as the students, so a "
        "difference between them may be due to the length of the training. A new run gives all the same number."
    )
    return [WarningRecord(message, "unequal_steps")]
