"""One measure of uncertainty for every method: the score again with each tenth of the target's rows left out.

A score is an array of 1 + GROUPS numbers, the first from all rows. Every source, method and encoder leaves out the
same rows, so differences and means of scores are scores too.
"""

import numpy as np

from core.probes.splits import row_groups
from core.tasks import Task

GROUPS = 10


def kept_rows(task: Task, seed: int) -> np.ndarray:
    """Masks of (1 + GROUPS, rows). Each split is dealt out evenly, and the words of a sentence stay together."""
    units = np.arange(len(task.rows)) if (sentences := row_groups(task)) is None else sentences
    group, rng = np.zeros(len(units), dtype=int), np.random.default_rng([seed, 4])
    for split in "train", "dev":
        own = np.unique(units[task.in_split(split)], return_inverse=True)[1]
        group[task.in_split(split)] = (rng.permutation(own.max() + 1)[own] % GROUPS) if own.max() else GROUPS
    return group != np.arange(-1, GROUPS)[:, None]


def means(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The mean of the kept rows of `values`, for each mask."""
    return (kept / kept.sum(axis=1, keepdims=True)) @ values


def exact(value: float) -> np.ndarray:
    """A score that does not vary with the target's rows, or whose variation is not measured."""
    return np.full(1 + GROUPS, value, dtype=np.float64)
