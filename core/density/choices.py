"""Which task, encoder and layer a view of density shows, and their part of the tables."""

from typing import Any

import pandas as pd

from core.analysis import Tables
from core.density.dimensions import with_other_units
from core.density.findings import (
    lines_of,
    reader_names,
)
from core.density.spec import EVERY_SIZE_UP_TO
from core.density.summary import KEYS, best_lines, steps_of, summary_at, with_scores
from core.figures.view import View

_FEW = 6
_SCORED = ("baselines", "removal", "leaderboard")


def _named_summary(tables: Tables, retention: float) -> pd.DataFrame:
    summary = summary_at(tables["summary"], tables["curve"], retention)
    return summary.assign(reader=reader_names(summary))


def shown_summary(view: View) -> pd.DataFrame:
    return view.derived(_named_summary, view.option("retention"))


def _stored_and_best(tables: Tables) -> tuple[pd.DataFrame, pd.DataFrame]:
    stored = with_scores(tables["summary"]).assign(reader=reader_names)
    return stored, best_lines(stored).set_index("task")


def picked_line(view: View, *, every_task: bool = False) -> dict:
    """By default the first task that has a set, on its best encoder and layer. A report shows a few tasks in turn."""
    stored, best = view.derived(_stored_and_best)
    merit = (2 * best["cfs_gain_low"].between(-1e9, 1e9) + best["has_signal"]).idxmax()
    task = view.pick("task", "Task", best.index, merit, every=best.index if every_task or len(best) <= _FEW else ())
    readers = stored.loc[stored["task"] == task, "reader"].tolist()
    reader = view.pick("curve", "Encoder", readers, best["reader"][task], help="It opens on the best on dev.")
    summary = shown_summary(view)
    return summary[(summary["task"] == task) & (summary["reader"] == reader)].to_dict("records")[0]


def _parts_of(tables: Tables, *keys: Any) -> Tables:
    line = dict(zip(KEYS, keys, strict=True))
    parts = with_other_units({name: own for name, table in tables.items() if len(own := lines_of(table, line))})
    parts |= {name: with_scores(parts[name]) for name in _SCORED if name in parts}
    return parts | {"picks": parts["curve"], "curve": steps_of(parts["curve"])}


def one_curve(view: View) -> tuple[dict, Tables, str]:
    """The picked curve: its line of the summary, its part of each table, and its colour."""
    line = picked_line(view)
    parts = view.derived(_parts_of, *(line[key] for key in KEYS))
    return line, parts, view.task_colours(view.tables["summary"]["task"])[line["task"]]


def titled(title: str, line: dict) -> str:
    return f"{title}: {line['task']} on {line['reader']}"


def described_picks(own: Tables) -> pd.DataFrame:
    """The picks that can be opened one by one."""
    curve = own["curve"]
    return curve[
        curve["dimension"].isin(own["values"]["dimension"]) if "values" in own else curve["k"] <= EVERY_SIZE_UP_TO
    ]
