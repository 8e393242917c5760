"""Compare runs of format 1."""

from typing import TYPE_CHECKING, Any

from core.warnings import WarningRecord

if TYPE_CHECKING:
    import pandas as pd

Fields = dict[str, Any]


def spec(fields: Fields) -> Fields:
    """Return the spec with today's options, at the values that the run was made with."""
    return fields


def tables(stored: dict[str, "pd.DataFrame"], fields: Fields) -> dict[str, "pd.DataFrame"]:
    """Return the tables with today's columns. `fields` is the spec as it was stored."""
    if "leaderboard" not in stored:
        return stored
    # Format 1 recorded neither the p-value of the test for signal nor the device that was timed.
    return stored | {"leaderboard": stored["leaderboard"].assign(signal_p=float("nan"), device="")}


def warnings(fields: Fields) -> list[WarningRecord]:
    """Return a warning for each setting of the run that today's spec cannot hold."""
    return []
