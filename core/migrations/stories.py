"""Stories runs, sets and scorers of format 1."""

from typing import TYPE_CHECKING, Any

from core.warnings import WarningRecord

if TYPE_CHECKING:
    import pandas as pd

Fields = dict[str, Any]
_BEFORE_THEY_EXISTED: Fields = {"max_examples": None, "ranking": 0.0, "sentence_scores": False, "scoring_window": None}
"""Training options that early specs lack, at the values that behave as those runs did."""


def spec(fields: Fields) -> Fields:
    """Return the spec with today's options, at the values that the run was made with."""
    for holder in fields, *fields["variants"]:
        if holder["training"]:
            holder["training"] = _BEFORE_THEY_EXISTED | holder["training"]
    return fields


def tables(stored: dict[str, "pd.DataFrame"], fields: Fields) -> dict[str, "pd.DataFrame"]:
    """Return the tables with today's columns. `fields` is the spec as it was stored."""
    added: dict[str, Fields] = {
        "trainings": {"left_out": 0},
        "sets": {"raters": float("nan"), "alpha": float("nan")},
        "correlations": {"has_direction": True},
        "file_scores": {"has_direction": True},
    }
    return {name: table.assign(**added.get(name, {})) for name, table in stored.items()}


def warnings(fields: Fields) -> list[WarningRecord]:
    """Return a warning for each setting of the run that today's spec cannot hold."""
    if not (fields["training"] or fields["variants"]):
        return []
    message = "In this run, the held-out pairs that give the scorer's AUC also chose its checkpoint."
    return [WarningRecord(message, "earlier_release", caution=False)]


def set_as_it_was_stored(content: Fields) -> Fields:
    """Return a set of stories with only the fields of format 1, so that it has the digest that an old spec pins."""
    known = ("context", "sentences", "reference", "generator", "rating", "errors", "scores", "held_back")
    return {"stories": [{name: story[name] for name in known} for story in content["stories"]]}


def scorer_settings(fields: Fields) -> Fields:
    """Return the content of a scorer.json in today's format. Format 1 had no checksums, and at first no AUC."""
    if fields.get("format", 1) != 1:
        return fields
    return {"sentence_scores": False, "auc": None} | fields | {"format": 2, "checksums": {}}
