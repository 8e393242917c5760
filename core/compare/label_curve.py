"""Quality against the number of labelled rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from core.errors import InputError
from core.probes.features import Rows
from core.probes.metrics import lowest
from core.probes.statistics import bootstrap_means, t95
from core.progress import report
from core.tasks import Task

DRAWS = 3
_MOST_HALVINGS = 7
_LEAST_ROWS, _LEAST_ROWS_A_CLASS = 16, 2


def label_curve(
    task: Task, scores_with: Callable[[np.ndarray], np.ndarray], full_scores: np.ndarray, test: Rows, *, seed: int
) -> pd.DataFrame:
    """`scores_with` fits a probe on the training rows in a mask over the task, and gives its values on test.

    `gain` is what the step from the size before added. Intervals cover the test rows and the draw of training rows.
    """
    total, least = int(task.in_split("train").sum()), max(_LEAST_ROWS, _LEAST_ROWS_A_CLASS * len(task.classes))
    sizes = [size for halvings in range(_MOST_HALVINGS, 0, -1) if (size := total >> halvings) >= least]
    labels_alone, found = replace(task, vectors=None), {}
    for place, size in enumerate(sizes):
        report(place / len(sizes), "Fitting on fewer labels")
        kept = (labels_alone.capped(size, seed=seed + draw, splits=("train",)).rows.index for draw in range(DRAWS))
        try:
            found[size] = np.array([scores_with(task.rows.index.isin(rows)) for rows in kept])
        except InputError:  # so few rows can all be alike
            continue
    found[total] = np.tile(full_scores, (DRAWS, 1))
    lines, before = [], None
    for size, draws in found.items():
        line = {"train_rows": size, **_with_interval("score", draws, test, seed)}
        low, high = test.interval(draws.mean(axis=0))
        line |= {
            "score_low": max(lowest(test.metric), min(line["score_low"], low)),
            "score_high": min(1.0, max(line["score_high"], high)),
        }
        lines.append(line | ({} if before is None else _with_interval("gain", draws - before, test, seed)))
        before = draws
    return pd.DataFrame(lines).reindex(columns=[*lines[0], "gain", "gain_low", "gain_high"])


def _with_interval(name: str, draws: np.ndarray, test: Rows, seed: int) -> dict[str, float]:
    """The two variances are added, with Satterthwaite's degrees of freedom."""
    by_rows = bootstrap_means(draws.mean(axis=0), test.groups, seed=seed).var() + test.unseen_variance
    by_draws = draws.mean(axis=1).var(ddof=1) / DRAWS
    freedom = (by_rows + by_draws) ** 2 / (by_rows**2 / len(test) + by_draws**2 / (DRAWS - 1))
    mean, half = draws.mean(), t95(freedom) * np.sqrt(by_rows + by_draws)
    return {name: mean, f"{name}_low": mean - half, f"{name}_high": mean + half}
