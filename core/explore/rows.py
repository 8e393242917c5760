"""The rows that a map shows: their sample, and their tables."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from core.analysis import Tables, TaskSample
from core.density.predictions import shown_labels
from core.errors import InputError
from core.explore.spec import MOST_POINTS, NEIGHBOURS
from core.tasks import SPLITS, Task
from core.tasks.identity import with_file_rows
from core.tasks.reading import counted
from core.tasks.task import LABEL_SET
from core.tasks.unlabelled import has_labels

FEWEST_POINTS = NEIGHBOURS + 2
INPUT_COLUMNS = ("text", "text_b", "start", "end")


class Points(NamedTuple):
    """The rows on a map. A point's number is its position in `task.rows`."""

    task: Task
    """All of them, with the copies of held-out rows that no probe may be fitted on."""
    is_leak_free: np.ndarray
    """A mask of those that probes are fitted and scored on."""
    total: int
    """The number of rows before sampling."""

    @property
    def leak_free(self) -> Task:
        """The task that probes are fitted and scored on."""
        return self.task.take(self.is_leak_free)


def points_of(sample: TaskSample) -> Points:
    """Return the rows that a map shows: at most `max_rows` of each split, and at most `MOST_POINTS` in all."""
    leak_free = sample.task.load()
    whole = leak_free.with_leaks or leak_free
    cap = largest_cap([int(whole.in_split(split).sum()) for split in SPLITS], MOST_POINTS)
    task = replace(whole.capped(min(cap, sample.max_rows or cap), seed=sample.seed), left_out=leak_free.left_out)
    if len(task.rows) < FEWEST_POINTS:
        cure = "Add rows" if len(whole.rows) < FEWEST_POINTS else "Raise the cap on rows"
        rows = counted(len(task.rows), "row")
        raise InputError(f"{task.name} has {rows} to show, and a map needs {FEWEST_POINTS} or more. {cure}.")
    return Points(task, task.rows.index.isin(leak_free.rows.index), len(whole.rows))


def largest_cap(sizes: list[int], most: int) -> int:
    """Return the largest cap on each of some splits with which they hold at most `most` rows together."""
    for done, size in enumerate(sorted(sizes)):
        share = most // (len(sizes) - done)
        if size > share:
            return share
        most -= size
    return max(sizes)


def row_tables(points: Points) -> Tables:
    """Return the tables `tasks`, `rows` and `file_columns` of one task. The last two have a row for each point."""
    task, rows = points.task, points.task.rows
    numbers = pd.DataFrame({"task": task.name, "point": np.arange(len(rows)), "row": rows.index})
    file_columns = with_file_rows(numbers, task)
    table = file_columns[list(numbers)].assign(split=rows["split"].array, is_leak_free=points.is_leak_free)
    table = table.assign(**{name: rows[name].array for name in (*INPUT_COLUMNS, LABEL_SET) if name in rows})
    if has_labels(task):
        table["label"] = shown_labels(rows).array
    if task.is_regression:
        table["label_score"] = rows["label"].to_numpy()
    about = {
        "task": task.name,
        "kind": task.kind,
        "is_pair": task.is_pair,
        "points": len(rows),
        "rows": points.total,
        "left_out": int((~points.is_leak_free).sum()),
    }
    return {"tasks": pd.DataFrame([about]), "rows": table, "file_columns": file_columns}
