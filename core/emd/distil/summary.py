"""Summarise the trainings by architecture and method, with intervals over the test rows and the seeds.

In the stored tables, `kept` is the share of the teacher's score that a model retains, and `lead` is the first
method's score minus that row's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from core.emd.distil.spec import INT8, METRIC_NAMES, PRETRAINED, TEACHER
from core.probes.statistics import group_sums, t95, wilson

KEYS = ["architecture", "method", "seed"]
"""The columns that identify a training."""
_COMPARISONS = ("kept", "lead", "divergence", "divergence_lead")

Estimate = tuple[float, float, float]
"""A value, and the two ends of its 95% interval."""


def summarise(trainings: pd.DataFrame, groups: np.ndarray | None = None) -> pd.DataFrame:
    """Return a row for each architecture and method, with means over the seeds.

    Each row is compared with the first method at the same architecture and on the same seeds. The pretrained baseline
    has an architecture of its own, and is compared with the first student.

    Args:
        trainings: A row for each training, the teacher's first and then those of the first method.
        groups: For each test row, a number that related rows share.
    """
    teacher, students = trainings[trainings["method"] == TEACHER], students_of(trainings)
    first_method = students[students["method"].isin(students["method"].head(1))]
    rows = []
    for (architecture, method), seeds in trainings.groupby(["architecture", "method"], sort=False):
        row: dict[str, Any] = {"method": method, "architecture": architecture, "seeds": len(seeds)}
        row |= seeds.iloc[0][["layers", "parameters", "bytes", "measure", "base_rate", "test_rows"]].to_dict()
        score = _score(seeds)
        row |= _columns("score", score) | {"spread": seeds["score"].std()}
        row |= seeds.filter(["dev_score", *METRIC_NAMES, "dev_divergence"]).mean().to_dict()
        row |= {f"{name}{end}": np.nan for name in _COMPARISONS for end in ("", "_low", "_high")}
        if method != TEACHER:
            row |= _columns("kept", _retained_share(seeds, teacher, score))
            row |= _columns("divergence", _mean_over_rows(_divergences(seeds), groups))
        architectures = first_method["architecture"].head(1) if method == PRETRAINED else [architecture]
        reference = first_method[first_method["architecture"].isin(architectures)].set_index("seed")
        paired = seeds[seeds["seed"].isin(reference.index)]
        if len(paired) and method not in (TEACHER, reference["method"].iloc[0]):
            row |= _differences(reference.loc[paired["seed"]], paired, groups)
        rows.append(row)
    return pd.DataFrame(rows)


def summarise_frontier(shipped: pd.DataFrame, trainings: pd.DataFrame) -> pd.DataFrame:
    """Return the frontier's rows with the intervals of their scores, which cover the test rows alone.

    Args:
        shipped: What the frontier's cell returned. The teacher's row is the first, and has no scores.
        trainings: A row for each training, the teacher's first.
    """
    teacher, rows = trainings.head(1), []
    for position in range(len(shipped)):
        model = shipped.iloc[[position]] if position else teacher
        score = _score(model)
        row = model.iloc[0][["dev_score", "base_rate"]].to_dict() | _columns("score", score)
        rows.append(row | _columns("kept", _retained_share(model, teacher, score) if position else [np.nan] * 3))
    described = shipped.filter(regex="^(method|architecture|runtime|bytes)$|speed_up|texts_per_second")
    return described.join(pd.DataFrame(rows, index=shipped.index))


def mean_with_interval(values: np.ndarray, row_variance: float) -> Estimate:
    """Return the mean of `values`, which has one figure for each seed, with its interval.

    The variance between the seeds is added to `row_variance`, that of the mean over samples of test rows, with Welch
    and Satterthwaite's degrees of freedom. With one seed the interval covers the test rows alone.
    """
    seeds, mean = len(values), float(values.mean())
    seed_variance = float(values.var(ddof=1)) / seeds if seeds > 1 else 0.0
    freedom = (seeds - 1) * (1 + row_variance / seed_variance) ** 2 if seed_variance > 1e-18 else 1e6
    margin = float(t95(min(freedom, 1e6)) * np.sqrt(row_variance + seed_variance))
    return mean, mean - margin, mean + margin


def paired_variance(resampled: np.ndarray, rows: float) -> float:
    """Return the variance of a comparison of two models, from its values on (seeds, resamples) of `rows` test rows.

    Where the models differ on few rows, the bootstrap is too sure of the comparison. So the variance of one more
    differing row is added (Agresti and Min 2005).
    """
    return float(resampled.mean(axis=0).var()) + 1 / rows**2


def _columns(name: str, estimate: Sequence[float]) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))


def _resampled(trainings: pd.DataFrame) -> np.ndarray:
    """Return the scores on the bootstrap resamples, as (trainings, resamples)."""
    return np.array([np.frombuffer(packed) for packed in trainings["resampled"]])


def _divergences(trainings: pd.DataFrame) -> np.ndarray:
    """Return the divergences from the teacher, as (trainings, test rows)."""
    return np.stack(trainings["row_divergences"].tolist())


def _score(seeds: pd.DataFrame) -> Estimate:
    mean, low, high = mean_with_interval(seeds["score"].to_numpy(), _resampled(seeds).mean(axis=0).var())
    metric = seeds["measure"].iloc[0]
    if metric == "accuracy":  # the bootstrap gives a perfect score an interval of no width
        wilson_low, wilson_high = wilson(mean, seeds["independent_rows"].mean())
        low, high = min(low, wilson_low), max(high, wilson_high)
    return mean, max(low, 0.0 if metric in ("accuracy", "f1") else -1.0), min(high, 1.0)


def _retained_share(seeds: pd.DataFrame, teacher: pd.DataFrame, score: Estimate) -> Sequence[float]:
    """Return the score over the teacher's. It is undefined where the teacher's may be zero or less."""
    resampled, teacher_resampled, teacher_score = _resampled(seeds), _resampled(teacher), teacher["score"].iloc[0]
    if teacher_resampled.min() <= 0:
        return np.nan, np.nan, np.nan
    if (resampled == teacher_resampled).all():  # with the very same mistakes, the score's own interval stands in
        return np.divide(score, teacher_score).tolist()
    variance = paired_variance(resampled / teacher_resampled, seeds["independent_rows"].mean())
    return mean_with_interval(seeds["score"].to_numpy() / teacher_score, variance)


def _differences(reference: pd.DataFrame, other: pd.DataFrame, groups: np.ndarray | None) -> dict[str, float]:
    """Return how much higher `reference` scores, and how much nearer the teacher it is. Both have the same seeds."""
    variance = paired_variance(_resampled(reference) - _resampled(other), other["independent_rows"].mean())
    score = mean_with_interval(reference["score"].to_numpy() - other["score"].to_numpy(), variance)
    divergence = _mean_over_rows(_divergences(other) - _divergences(reference), groups)
    return _columns("lead", score) | _columns("divergence_lead", divergence)


def _mean_over_rows(values: np.ndarray, groups: np.ndarray | None) -> Estimate:
    """Return the mean of (seeds, test rows). Its variance over the rows is the cluster-robust one."""
    by_row = values.mean(axis=0)
    row_variance = np.square(group_sums(by_row - by_row.mean(), groups)).sum() / len(by_row) ** 2
    return mean_with_interval(values.mean(axis=1), row_variance)


def students_of(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table without the rows of the teacher and of the quantised teacher."""
    return table[~table["method"].isin([TEACHER, INT8])]


def chosen_training(
    trainings: pd.DataFrame, method: str | None = None, layers: int | None = None, architecture: str | None = None
) -> pd.Series | None:
    """Return the training with the best validation score among those that match, by default of the first method."""
    students = students_of(trainings)
    if method is None and len(students):
        method = students["method"].iloc[0]
    matching = trainings[trainings["method"] == method]
    for column, wanted in ("layers", layers), ("architecture", architecture):
        if wanted is not None:
            matching = matching[matching[column] == wanted]
    return matching.loc[matching["dev_score"].idxmax()] if len(matching) else None


def rows_of_training(table: pd.DataFrame, training: Any) -> pd.DataFrame:
    """Return the rows of `table` that belong to one training."""
    return table[np.logical_and.reduce([table[key] == training[key] for key in KEYS])]
