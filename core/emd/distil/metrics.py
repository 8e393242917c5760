"""GLUE's measures. One that is not defined, as for a constant answer, is 0."""

import re
from collections.abc import Sequence

import numpy as np

from core.probes.splits import label_codes
from core.probes.statistics import bootstrap_counts
from core.tasks import Task

_NEGATIVE = re.compile(r"(0|-1|no|false|neg(ative)?|none|other|ham)$|not?[ _-]|non|un", re.IGNORECASE)


def positive_class(classes: Sequence[str]) -> int:
    """Of two classes, the one that F1 is about: the one whose name denies nothing, else the later."""
    return 0 if _NEGATIVE.match(classes[1]) and not _NEGATIVE.match(classes[0]) else 1


def truth_of(task: Task) -> np.ndarray:
    return task.rows["label"].to_numpy(dtype=float) if task.is_regression else label_codes(task)


def compute_metrics(outputs: np.ndarray, truth: np.ndarray, classes: Sequence[str]) -> dict[str, float]:
    """Every metric of outputs shaped (rows, classes) or (rows, 1). With more than two classes, F1 is their mean."""
    if not np.isfinite(outputs).all():
        return dict.fromkeys(("accuracy", "f1", "matthews") if classes else ("pearson", "spearman"), np.nan)
    if not classes:
        from scipy.stats import spearmanr

        scores = outputs[:, 0].astype(np.float64)
        if not (np.ptp(scores) and np.ptp(truth)):
            return {"pearson": 0.0, "spearman": 0.0}
        return {
            "pearson": float(np.corrcoef(scores, truth)[0, 1]),
            "spearman": float(spearmanr(scores, truth).statistic),
        }
    answers = outputs.argmax(axis=1)
    true, said, right = (
        np.bincount(each, minlength=len(classes)).astype(np.float64)
        for each in (truth, answers, truth[truth == answers])
    )
    f1, rows = 2 * right / np.maximum(true + said, 1), len(truth)
    spread = np.sqrt((rows**2 - said @ said) * (rows**2 - true @ true))
    return {
        "accuracy": float(right.sum() / rows),
        "f1": float(f1[positive_class(classes)] if len(classes) == 2 else f1[true + said > 0].mean()),
        "matthews": float((right.sum() * rows - said @ true) / spread) if spread else 0.0,
    }


def base_rate(truth: np.ndarray, classes: Sequence[str], measure: str) -> float:
    """The score of the best constant answer for these very rows."""
    if not classes:
        return 0.0
    return max(
        compute_metrics(np.tile(answer, (len(truth), 1)), truth, classes)[measure] for answer in np.eye(len(classes))
    )


def resampled(outputs: np.ndarray, truth: np.ndarray, classes: Sequence[str], measure: str) -> np.ndarray:
    """The measure on resampled rows. Every model gets the same resamples, so differences are paired."""
    rows = np.arange(len(truth))
    draws = (rows.repeat(counts) for block in bootstrap_counts(len(rows)) for counts in block.astype(int))
    return np.array([compute_metrics(outputs[draw], truth[draw], classes)[measure] for draw in draws])
