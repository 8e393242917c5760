"""Density runs of format 1."""

from math import nan
from typing import TYPE_CHECKING, Any

from core.warnings import WarningRecord

if TYPE_CHECKING:
    import pandas as pd

Fields = dict[str, Any]
_SCORED = ("summary", "curve", "baselines", "removal", "leaderboard")
_BEFORE_THEY_EXISTED: Fields = {
    "metric": "accuracy",
    "class_weights": "auto",
    "choose_c": False,
    "probe": "all",
    "sentence": None,
}
"""Options that early specs lack, at the values that behave as those runs did."""


def spec(fields: Fields) -> Fields:
    """Return the spec with today's options, at the values that the run was made with."""
    return _BEFORE_THEY_EXISTED | fields


def tables(stored: dict[str, "pd.DataFrame"], fields: Fields) -> dict[str, "pd.DataFrame"]:
    """Return the tables with today's columns. `fields` is the spec as it was stored."""
    migrated = with_task_rows({name: _with_scores(each) if name in _SCORED else each for name, each in stored.items()})
    if "summary" in migrated:
        migrated["summary"] = _with_missing(migrated["summary"], site="residual", probe_size=nan, signal_p=nan)
    if "curve" in migrated:
        # The curve had a row for every pick. Between sparse steps, those rows repeated the last probe's figures.
        curve = migrated["curve"]
        migrated["picks"] = curve[["task", "encoder", "layer", "k", "dimension"]]
        if "fitted_k" in curve:
            migrated["curve"] = curve[curve["k"] == curve["fitted_k"]].drop(columns="fitted_k").reset_index(drop=True)
    return migrated


def with_task_rows(stored: dict[str, "pd.DataFrame"]) -> dict[str, "pd.DataFrame"]:
    """Add `task_row` to the tables of rows. Their `row` counted the task's rows, and the file's are not known."""
    return {name: each.assign(task_row=each["row"]) if "row" in each else each for name, each in stored.items()}


def _with_scores(table: "pd.DataFrame") -> "pd.DataFrame":
    """Add the score columns to a table from when accuracy was the only metric."""
    if "full_accuracy" in table:
        table = _with_missing(table, metric="accuracy")
    twins = {name.replace("accuracy", "score").replace("base_rate", "base_score"): table[name] for name in table}
    return _with_missing(table, **twins)


def _with_missing(table: "pd.DataFrame", **columns: Any) -> "pd.DataFrame":
    return table.assign(**{name: value for name, value in columns.items() if name not in table})


def warnings(fields: Fields) -> list[WarningRecord]:
    """Return a warning for each setting of the run that today's spec cannot hold."""
    return []
