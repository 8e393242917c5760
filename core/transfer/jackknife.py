"""The delete-a-group jackknife that gives every method's interval: a score without each tenth of the target's rows.

A score is an array of 1 + FOLDS replicates, of which the first is from all rows. Every source, method and encoder
leaves out the same rows, so the difference of two scores is a score too.
"""

import numpy as np

from core.tasks import Task
from core.transfer.samples import group_numbers

FOLDS = 10

Score = np.ndarray | str
"""A score's replicates, or the reason why the method does not apply."""


def replicate_masks(task: Task, seed: int) -> np.ndarray:
    """Return which rows each replicate retains, as (1 + FOLDS, rows).

    Train and dev are each dealt evenly into the folds. Rows that are not independent stay in one fold.
    """
    groups, rng = group_numbers(task), np.random.default_rng([seed, 4])
    folds = np.zeros(len(groups), dtype=int)
    for split in "train", "dev":
        in_split = task.in_split(split)
        distinct, positions = np.unique(groups[in_split], return_inverse=True)
        # A split of one group is in no fold, since leaving it out would leave nothing.
        folds[in_split] = rng.permutation(len(distinct))[positions] % FOLDS if len(distinct) > 1 else FOLDS
    return folds != np.arange(-1, FOLDS)[:, None]


def means(values: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return the mean of `values` over the rows of each mask."""
    return (masks / masks.sum(axis=1, keepdims=True)) @ values


def constant(value: float) -> np.ndarray:
    """Return the replicates of a score whose variation with the target's rows is not measured."""
    return np.full(1 + FOLDS, value, dtype=np.float64)


def score_rows(scores: dict[str, Score], **names: str) -> list[dict[str, object]]:
    """Return a row of a cell's table for each method's score, with the columns in `names`."""
    rows: list[dict[str, object]] = []
    for method, score in scores.items():
        note, replicates = (score, constant(np.nan)) if isinstance(score, str) else ("", score)
        rows.append({**names, "method": method, "note": note, "values": replicates.astype(np.float64).tobytes()})
    return rows
