"""Which task, encoder and layer a view of density shows, and their part of the tables."""

from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.density.dimensions import with_other_units
from core.density.findings import reader_names, rows_for
from core.density.spec import EVERY_SIZE_UP_TO
from core.density.summary import KEYS, best_rows, summary_at
from core.figures.view import View

_MOST_TASKS_IN_A_REPORT = 6


def named_summary(tables: Tables, retention: float) -> pd.DataFrame:
    """Return the summary at a retention ratio, with the encoders' short names."""
    return summary_at(tables["summary"], tables["curve"], retention).assign(reader=reader_names)


def shown_summary(view: View) -> pd.DataFrame:
    """Return the summary at the retention ratio that the view has now, with the encoders' short names."""
    return view.derived(named_summary, view.option("retention"))


def _stored_and_best(tables: Tables) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the summary as the run stored it, and each task's best row of it."""
    stored = tables["summary"].assign(reader=reader_names)
    return stored, best_rows(stored).set_index("task")


def picked_row(view: View, *, every_task: bool = False) -> dict:
    """Offer the choice of task and encoder, and return the chosen row of the summary.

    The default is the first task that has a set, or else one with signal, on its best encoder and layer. A report shows
    the tasks in turn if they are few, or with `every_task`.
    """
    stored, best = view.derived(_stored_and_best)
    has_set = np.isfinite(best["cfs_gain_low"])
    default = (has_set if has_set.any() else best["has_signal"]).idxmax()
    in_turn = best.index if every_task or len(best) <= _MOST_TASKS_IN_A_REPORT else ()
    task = view.pick("task", "Task", best.index, default, every=in_turn)
    readers = stored.loc[stored["task"] == task, "reader"].tolist()
    help = "It opens on the one that was chosen on the validation set."
    reader = view.pick("curve", "Encoder", readers, best["reader"][task], help=help)
    summary = shown_summary(view)
    return summary[(summary["task"] == task) & (summary["reader"] == reader)].to_dict("records")[0]


def _parts_of(tables: Tables, *keys: Any) -> Tables:
    """Return each table's rows for one task, encoder and layer. Tables without such rows are left out."""
    row = dict(zip(KEYS, keys, strict=True))
    parts = {name: rows_for(table, row) for name, table in tables.items()}
    return with_other_units({name: part for name, part in parts.items() if len(part)})


def one_curve(view: View) -> tuple[dict, Tables, str]:
    """Return the chosen curve's row of the summary, its part of each table, and its colour."""
    row = picked_row(view)
    parts = view.derived(_parts_of, *(row[key] for key in KEYS))
    return row, parts, view.task_colours(view.tables["summary"]["task"])[row["task"]]


def _curves_beside(tables: Tables, task: str, encoder: str, layer: int) -> list[tuple[dict, pd.DataFrame]]:
    stored, best = _stored_and_best(tables)
    alike = stored[(stored["encoder"] == encoder) & (stored["layer"] == layer)]
    rows = pd.concat([alike, best.reset_index()]).drop_duplicates("task").to_dict("records")
    return [(row, rows_for(tables["curve"], row)) for row in rows if row["task"] != task]


def other_tasks(view: View) -> list[tuple[dict, pd.DataFrame]]:
    """Return each other task's row of the summary and its curve: on the chosen encoder and layer, or else its best."""
    row = picked_row(view)
    return view.derived(_curves_beside, *(row[key] for key in KEYS))


def titled(title: str, row: dict) -> str:
    """Add a summary row's task and encoder to a title."""
    return f"{title}: {row['task']} on {row['reader']}"


def described_picks(parts: Tables) -> pd.DataFrame:
    """Return the rows of one curve whose dimensions can be opened one by one."""
    curve = parts["curve"]
    if "values" in parts:
        return curve[curve["dimension"].isin(parts["values"]["dimension"])]
    return curve[curve["k"] <= EVERY_SIZE_UP_TO]
