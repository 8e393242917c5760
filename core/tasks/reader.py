"""A path to a task."""

import csv
from dataclasses import replace
from pathlib import Path

import pandas as pd

from core.tasks.options import ReadOptions
from core.tasks.reading import Reading
from core.tasks.splits import complete_splits
from core.tasks.task import SPLITS, Task


def read_task(path: str | Path, options: ReadOptions | None = None, *, name: str | None = None) -> Reading:
    path = Path(path)
    files = {s: next(path.glob(f"{s}.*")) for s in SPLITS} if path.is_dir() else {"": path}
    read = {"sep": "\t", "quoting": csv.QUOTE_NONE, "dtype": "str", "na_filter": False}
    rows = pd.concat([pd.read_csv(f, **read).assign(**({"split": s} if s else {})) for s, f in files.items()])
    rows = rows.rename(columns={"text_a": "text"}).reset_index(drop=True)
    splits, warnings = complete_splits(rows if "split" in rows else rows.assign(split=""))
    return Reading(Task(name or path.stem, rows.assign(split=splits)), warnings)


def binned(reading: Reading, bins: int | None) -> Reading:
    return replace(reading, task=reading.task.binned(bins)) if bins else reading
