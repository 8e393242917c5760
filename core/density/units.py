"""Single units by themselves: dimensions, neurons or whole attention heads."""

import numpy as np
import pandas as pd

from core.density.selection import SUBSET_C, marginal_score_statistics
from core.probes import logistic
from core.probes.splits import Splits, label_columns
from core.tasks import Task

MAPPED = 16


def best_units(splits: Splits) -> pd.DataFrame:
    """Fit a probe on each head, or on each unit with a high score statistic, and rank them on the validation set."""
    train, statistics = splits.train, np.where(splits.alive, marginal_score_statistics(splits.train), -np.inf)
    count = splits.alive.sum() if splits.scaler.unit_width > 1 else min(MAPPED, splits.alive.sum())
    rows = []
    for unit in np.argsort(-statistics, kind="stable")[:count].tolist():
        probe = logistic.fit(train.design([unit]), train, C=SUBSET_C)
        scores = {f"{name}_score": probe.scores(getattr(splits, name), [unit]).mean() for name in ("dev", "test")}
        rows.append({"dimension": unit, **scores})
    table = pd.DataFrame(rows).sort_values("dev_score", ascending=False, kind="stable", ignore_index=True)
    return table.assign(rank=table.index + 1)


def directions(task: Task, vectors: np.ndarray, unit_width: int) -> np.ndarray:
    """Return each head's direction of greatest covariance with the training labels, as (heads, unit_width)."""
    train = vectors[task.in_split("train")]
    train = np.abs(train[:, 0] - train[:, 1]) if train.ndim == 3 else train
    covariances = (train.T @ label_columns(task)[task.in_split("train")]).reshape(
        -1, unit_width, len(task.classes) or 1
    )
    left, _, right = np.linalg.svd(covariances, full_matrices=False)
    return left[:, :, 0] * np.where(right[:, 0, -1:] < 0, -1, 1)


def unit_values(vectors: np.ndarray, along: np.ndarray | None) -> np.ndarray:
    """Return one value for each unit: a head's output along its direction, or with None the vectors as they are."""
    return vectors if along is None else np.vecdot(vectors.reshape(*vectors.shape[:-1], *along.shape), along)
