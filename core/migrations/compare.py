"""Compare runs of format 1."""

from typing import TYPE_CHECKING, Any

from core.migrations.density import with_task_rows
from core.warnings import WarningRecord

if TYPE_CHECKING:
    import pandas as pd

Fields = dict[str, Any]


def spec(fields: Fields) -> Fields:
    """Return the spec with today's options, at the values that the run was made with."""
    return fields


def tables(stored: dict[str, "pd.DataFrame"], fields: Fields) -> dict[str, "pd.DataFrame"]:
    """Return the tables with today's columns. `fields` is the spec as it was stored."""
    stored = with_task_rows(stored)
    if "leaderboard" not in stored:
        return stored
    # Format 1 recorded neither the p-value of the test for signal nor the device that was timed.
    return stored | {"leaderboard": stored["leaderboard"].assign(signal_p=float("nan"), device="")}


def warnings(fields: Fields) -> list[WarningRecord]:
    """Return a note on the run's speeds, where it has several layers that would differ in speed today."""
    if all(len(encoder["layers"]) == 1 for encoder in fields.get("encoders", ())):
        return []
    message = "This run timed each whole model, so its layers share one speed. A new run times only the layers needed."
    return [WarningRecord(message, "whole_model_timed", caution=False)]
