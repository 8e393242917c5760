"""Score a model's outputs: against the labels by GLUE's metrics, and against the teacher's outputs."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.probes.splits import label_codes, row_groups
from core.probes.statistics import bootstrap_counts, effective_rows
from core.tasks import Task
from core.tasks.identity import with_file_rows

WORKING_COLUMNS = ["resampled", "independent_rows", "outputs", "dev_outputs", "row_divergences"]
"""The columns of a training's row that the summary is computed from, and that the result does not keep."""
_NEGATIVE = re.compile(r"(0|-1|no|false|neg(ative)?|none|other|ham)$|not?[ _-]|non|un", re.IGNORECASE)
_MOST_DISAGREEMENTS_SHOWN = 500


def truth_of(task: Task) -> np.ndarray:
    """Return each row's score, or the number of its class."""
    return task.rows["label"].to_numpy(dtype=float) if task.is_regression else label_codes(task)


def groups_of_test_rows(task: Task) -> np.ndarray | None:
    """Return a number for each test row that related rows share, such as repeats, or None if all are independent."""
    groups = row_groups(task)
    return None if groups is None else groups[task.in_split("test")]


def positive_class(classes: Sequence[str]) -> int:
    """Return which of two classes F1 is about: the one whose name negates nothing, or else the second."""
    return 0 if _NEGATIVE.match(classes[1]) and not _NEGATIVE.match(classes[0]) else 1


def compute_metrics(outputs: np.ndarray, truth: np.ndarray, classes: Sequence[str]) -> dict[str, float]:
    """Return accuracy, F1 and Matthews correlation, or for a task without classes Pearson and Spearman correlation.

    `outputs` is (rows, classes), or (rows, 1) for scores. With more than two classes F1 is their plain mean. A metric
    that is undefined, as a correlation is for a constant answer, is 0.
    """
    if not np.isfinite(outputs).all():
        return dict.fromkeys(("accuracy", "f1", "matthews") if classes else ("pearson", "spearman"), np.nan)
    if not classes:
        return _correlations(outputs[:, 0].astype(np.float64), truth)
    answers, rows = outputs.argmax(axis=1), len(truth)
    actual, predicted, correct = (
        np.bincount(labels, minlength=len(classes)).astype(np.float64)
        for labels in (truth, answers, truth[truth == answers])
    )
    f1 = 2 * correct / np.maximum(actual + predicted, 1)
    denominator = np.sqrt((rows**2 - predicted @ predicted) * (rows**2 - actual @ actual))
    return {
        "accuracy": float(correct.sum() / rows),
        "f1": float(f1[positive_class(classes)] if len(classes) == 2 else f1[actual + predicted > 0].mean()),
        "matthews": float((correct.sum() * rows - predicted @ actual) / denominator) if denominator else 0.0,
    }


def _correlations(scores: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    from scipy.stats import spearmanr

    if not (np.ptp(scores) and np.ptp(truth)):
        return {"pearson": 0.0, "spearman": 0.0}
    return {"pearson": float(np.corrcoef(scores, truth)[0, 1]), "spearman": float(spearmanr(scores, truth).statistic)}


def base_rate(truth: np.ndarray, classes: Sequence[str], metric: str) -> float:
    """Return the score of the best constant answer on these rows."""
    if not classes:
        return 0.0
    constant_answers = (np.tile(answer, (len(truth), 1)) for answer in np.eye(len(classes)))
    return max(compute_metrics(outputs, truth, classes)[metric] for outputs in constant_answers)


def dev_columns(outputs: np.ndarray, task: Task, metric: str) -> dict[str, Any]:
    """Return what a training's row says of its outputs on the dev rows."""
    truth = truth_of(task)[task.in_split("dev")]
    return {"dev_score": compute_metrics(outputs, truth, task.classes)[metric], "dev_outputs": _packed(outputs)}


def score_columns(outputs: np.ndarray, task: Task, metric: str) -> dict[str, Any]:
    """Return what a training's row says of its outputs on the test rows.

    `resampled` is the metric on bootstrap resamples, which draw related rows together. Every model gets the same
    resamples, so that differences between models are paired.
    """
    truth, groups = truth_of(task)[task.in_split("test")], groups_of_test_rows(task)
    metrics, rows = compute_metrics(outputs, truth, task.classes), np.arange(len(truth))
    draws = (rows.repeat(counts) for block in bootstrap_counts(len(rows), groups) for counts in block.astype(int))
    resampled = np.array([compute_metrics(outputs[draw], truth[draw], task.classes)[metric] for draw in draws])
    hits = outputs.argmax(axis=1) == truth if task.classes else np.zeros(len(rows))
    return {
        "measure": metric,
        "score": metrics[metric],
        "base_rate": base_rate(truth, task.classes, metric),
        **metrics,
        "test_rows": len(rows),
        "independent_rows": effective_rows(hits, groups),
        "outputs": _packed(outputs),
        "resampled": resampled.tobytes(),
    }


def _packed(outputs: np.ndarray) -> bytes:
    """Return a model's outputs as one cell of a table."""
    return outputs.astype(np.float32).tobytes()


def _unpacked(packed: bytes, task: Task) -> np.ndarray:
    return np.frombuffer(packed, np.float32).astype(np.float64).reshape(-1, len(task.classes) or 1)


def divergences(teacher: np.ndarray, student: np.ndarray) -> np.ndarray:
    """Return each row's KL(teacher || student) in nats. For scores it is the squared difference / teacher variance."""
    from scipy.special import log_softmax

    if teacher.shape[1] == 1:
        return np.square(teacher - student)[:, 0] / (teacher.var() or 1)
    teacher, student = log_softmax(teacher, axis=1), log_softmax(student, axis=1)
    return (np.exp(teacher) * (teacher - student)).sum(axis=1)


def with_divergences(trainings: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Add each training's divergence from the teacher, whose row must come first, on the test and the dev rows."""

    def by_row(column: str) -> pd.Series:
        teacher = _unpacked(trainings[column].iloc[0], task)
        return trainings[column].map(lambda packed: divergences(teacher, _unpacked(packed, task)), na_action="ignore")

    test, dev = by_row("outputs"), by_row("dev_outputs")
    return trainings.assign(row_divergences=test, divergence=test.map(np.mean), dev_divergence=dev.map(np.mean))


def disagreement_tables(teacher: pd.Series, student: pd.Series, task: Task) -> Tables:
    """Return the test rows on which two trainings differ most, and for classes the disagreements in each class."""
    is_test, tables = task.in_split("test"), {}
    rows = task.rows[is_test].filter(["text", "text_b", "label"]).reset_index(names="row")
    teacher_outputs, student_outputs = _unpacked(teacher["outputs"], task), _unpacked(student["outputs"], task)
    rows = rows.assign(
        teacher=teacher_outputs[:, 0], student=student_outputs[:, 0], divergence=student["row_divergences"]
    )
    if task.classes:
        truth, names = truth_of(task)[is_test], np.array(task.classes)
        by_teacher, by_student = teacher_outputs.argmax(axis=1), student_outputs.argmax(axis=1)
        differ = by_teacher != by_student
        rows = rows.assign(teacher=names[by_teacher], student=names[by_student])[differ]
        counts = {
            "rows": 1,
            "disagreements": differ,
            "teacher_right": differ & (by_teacher == truth),
            "student_right": differ & (by_student == truth),
        }
        tables["classes"] = pd.DataFrame({"class": truth, **counts}).groupby("class", as_index=False).sum()
    if len(rows):
        rows = rows.sort_values("divergence", ascending=False, kind="stable", ignore_index=True)
        tables["disagreements"] = with_file_rows(rows.head(_MOST_DISAGREEMENTS_SHOWN), task)
    return tables
