"""How well a student's vectors can stand in for its teacher's, on texts that it never learned from."""

import numpy as np
import pandas as pd

from core.probes.full_probe import fit_full
from core.probes.splits import prepare, row_groups, scoring_for
from core.probes.statistics import bootstrap_means, with_interval
from core.tasks import Task
from core.tasks.unlabelled import has_labels

NEIGHBOURS = 10
_MOST_STORED_TEXTS = 20_000
_QUERIES_AT_ONCE = 500


def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the cosine between each row of one array and the same row of another."""
    return np.einsum("nd,nd->n", of_unit_length(first), of_unit_length(second))


def retained_neighbours(student: np.ndarray, teacher: np.ndarray, stored: np.ndarray) -> np.ndarray:
    """Return, for each query, the share of the teacher's ten nearest stored vectors that the student finds too.

    Args:
        student: The student's vectors of the queries, as (queries, width).
        teacher: The teacher's vectors of the same queries.
        stored: The teacher's vectors of other texts, which both search by cosine.
    """
    stored, count, shares = of_unit_length(stored), min(NEIGHBOURS, len(stored)), []
    for start in range(0, len(student), _QUERIES_AT_ONCE):
        similarities = (each[start : start + _QUERIES_AT_ONCE] @ stored.T for each in (student, teacher))
        found, wanted = (np.argpartition(each, -count)[:, -count:] for each in similarities)
        shares.append((found[:, :, None] == wanted[:, None]).any(axis=2).mean(axis=1))
    return np.concatenate(shares)


def of_unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def fidelity(task: Task, teacher: np.ndarray, student: np.ndarray) -> tuple[dict[str, float | str], pd.DataFrame]:
    """Return a student's figures on the test rows with their 95% intervals, and each test row's own.

    Args:
        task: The texts. If they have labels, a probe is fitted on the teacher's vectors and scored on the student's.
        teacher: The teacher's vector of every row.
        student: The student's vector of every test row.
    """
    is_test, is_train, groups = task.in_split("test"), task.in_split("train"), row_groups(task)
    groups = None if groups is None else groups[is_test]
    stored = teacher[is_train & ~task.rows["text"].duplicated().to_numpy()][:_MOST_STORED_TEXTS]
    by_row = {
        "cosine": cosines(student, teacher[is_test]),
        "neighbours": retained_neighbours(student, teacher[is_test], stored),
    }
    figures: dict[str, float | str] = {"test_rows": int(is_test.sum()), "stored_texts": len(stored)}
    for name, values in by_row.items():
        figures |= with_interval(name, float(values.mean()), bootstrap_means(values, groups)[:, 0])
    if has_labels(task):
        figures |= _probe_scores(task, teacher, student)
    return figures, task.rows.loc[is_test, ["text"]].assign(**by_row).rename_axis("row").reset_index()


def _probe_scores(task: Task, teacher: np.ndarray, student: np.ndarray) -> dict[str, float | str]:
    """Fit a probe on the teacher's vectors, and score it on both models' vectors of the test rows."""
    splits = prepare(task, teacher, scoring=scoring_for(task, None))
    probe, test = fit_full(splits.train, splits.dev).probe, splits.test
    of_student = splits.scaler.rows(student, test.labels, test.classes, test.groups)
    scores = np.array([test.scores(probe.logits(each.design())) for each in (test, of_student)])
    (teacher_score, score), resampled = scores.mean(axis=1), bootstrap_means(scores, test.groups)
    low, high = test.interval(scores[1])
    with np.errstate(divide="ignore", invalid="ignore"):
        retained = with_interval("kept", score / teacher_score, resampled[:, 1] / resampled[:, 0])
    return {
        "metric": test.metric,
        "base_rate": float(test.base_scores.mean()),
        "teacher_score": teacher_score,
        **{"score": score, "score_low": low, "score_high": high},
        **retained,
    }
