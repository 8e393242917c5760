"""Flow runs of format 1."""

from typing import TYPE_CHECKING, Any

from core.warnings import WarningRecord

if TYPE_CHECKING:
    import pandas as pd

Fields = dict[str, Any]


def spec(fields: Fields) -> Fields:
    """Return the spec with today's options, at the values that the run was made with."""
    # A model read no more than its own default length, whatever the option said.
    lengths = [fields.get("max_length", 128), *(fields[model].get("max_length") for model in ("teacher", "student"))]
    fields["max_length"] = max(8, min(filter(None, lengths)))
    # These had no effect there, and are refused today.
    if fields.get("weights") != "cost_attention":
        fields |= {"normalisation": "sum", "updates": 10}
    if fields.get("normalisation") != "softmax":
        fields["tau"] = 1.0
    return fields


def tables(stored: dict[str, "pd.DataFrame"], fields: Fields) -> dict[str, "pd.DataFrame"]:
    """Return the tables with today's columns. `fields` is the spec as it was stored."""
    return stored


def warnings(fields: Fields) -> list[WarningRecord]:
    """Return a warning for each setting of the run that today's spec cannot hold."""
    return []
