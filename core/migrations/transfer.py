"""Transfer runs of format 1."""

from typing import TYPE_CHECKING, Any

from core.warnings import WarningRecord

if TYPE_CHECKING:
    import pandas as pd

Fields = dict[str, Any]
_BEFORE_THEY_EXISTED: Fields = {"tune": None, "keep_shared": False, "check_targets": [], "minutes": None}
"""Options that early specs lack, at the values that behave as those runs did."""


def spec(fields: Fields) -> Fields:
    """Return the spec with today's options, at the values that the run was made with."""
    if fields["check"]:
        fields["check"].setdefault("draws", 0)
    return _BEFORE_THEY_EXISTED | fields


def tables(stored: dict[str, "pd.DataFrame"], fields: Fields) -> dict[str, "pd.DataFrame"]:
    """Return the tables with today's columns. `fields` is the spec as it was stored."""
    return stored


def warnings(fields: Fields) -> list[WarningRecord]:
    """Return a warning for each setting of the run that today's spec cannot hold."""
    return []
