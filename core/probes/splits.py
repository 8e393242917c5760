"""A task's vectors in three splits, ready for a probe."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.errors import InputError
from core.probes.features import PairModel, Rows, Scaler
from core.progress import warn
from core.tasks.task import SPLITS, Task

MIN_ROWS = {"train": 8, "dev": 2, "test": 2}
_FEW_TEST_ROWS = 50


@dataclass(frozen=True)
class Splits:
    train: Rows
    dev: Rows
    test: Rows
    alive: np.ndarray
    """A mask over the dimensions."""


def require_classes(task: Task) -> None:
    """Refuse what no probe can be fitted to, before anything is encoded."""
    if task.is_regression:
        raise InputError(
            f"{task.name} has scores, and this analysis needs classes. Bin the scores: --bins 3 on the command "
            "line, or on the Tasks page."
        )
    for split, least in MIN_ROWS.items():
        if (count := int(task.in_split(split).sum())) < least:
            raise InputError(
                f"{task.name} has {count} {split} rows, and a probe needs {least} or more. Add rows, or raise the cap."
            )
    seen = set(task.rows["label"][task.in_split("train")])
    if len(seen) < 2:
        raise InputError(f"The training rows of {task.name} all have one label. Add rows of another class.")
    if unseen := sorted(set(task.classes) - seen):
        warn(f"{len(unseen)} labels of {task.name}, such as '{unseen[0]}', have no training row and count as errors.")
    if (count := int(task.in_split("test").sum())) < _FEW_TEST_ROWS:
        warn(f"{task.name} has only {count} test rows, so its figures are rough.")


def label_codes(task: Task) -> np.ndarray:
    return pd.Index(task.classes).get_indexer(task.rows["label"])


def row_groups(task: Task) -> np.ndarray | None:
    """The words of a sentence rise and fall together, so intervals must resample sentences."""
    return pd.factorize(task.rows["text"])[0] if task.kind == "word" else None


def prepare(task: Task, vectors: np.ndarray, *, standardize: bool = True, pair_model: PairModel = "products") -> Splits:
    """The task may come without its test rows."""
    scaler = Scaler(standardize=standardize, pair_model=pair_model)
    labels, groups = label_codes(task), row_groups(task)
    train, dev, *test = (
        scaler.rows(vectors[mask], labels[mask], len(task.classes), None if groups is None else groups[mask])
        for mask in map(task.in_split, SPLITS)
        if mask.any()
    )
    return Splits(train, dev, test[0] if test else dev.take(np.arange(0)), scaler.alive)
