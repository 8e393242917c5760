"""Where a student and its teacher differ on held-out rows: in their probabilities, by class, and row by row."""

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.emd.distil.metrics import truth_of
from core.tasks import Task

_MOST_ROWS_SHOWN = 500


def _outputs(packed: bytes, task: Task) -> np.ndarray:
    return np.frombuffer(packed, np.float32).astype(np.float64).reshape(-1, len(task.classes) or 1)


def divergences(teacher: np.ndarray, student: np.ndarray) -> np.ndarray:
    """For each row, KL(teacher || student) in nats. For scores, the squared difference over the teacher's variance."""
    from scipy.special import log_softmax

    if teacher.shape[1] == 1:
        return np.square(teacher - student)[:, 0] / (teacher.var() or 1)
    theirs, ours = log_softmax(teacher, axis=1), log_softmax(student, axis=1)
    return (np.exp(theirs) * (theirs - ours)).sum(axis=1)


def with_divergences(trainings: pd.DataFrame, task: Task) -> pd.DataFrame:
    """The first line is the teacher's."""

    def of(column: str) -> pd.Series:
        teacher = _outputs(trainings[column].iloc[0], task)
        return trainings[column].map(lambda packed: divergences(teacher, _outputs(packed, task)), na_action="ignore")

    test, dev = of("outputs"), of("dev_outputs")
    return trainings.assign(row_divergences=test, divergence=test.map(np.mean), dev_divergence=dev.map(np.mean))


def disagreement_tables(teacher: pd.Series, student: pd.Series, task: Task) -> Tables:
    """The test rows on which two trainings differ most, and for classes the counts of each class, by its number."""
    is_test = task.in_split("test")
    rows = task.rows[is_test].filter(["text", "text_b", "label"]).reset_index(names="row")
    theirs, ours = (_outputs(each["outputs"], task) for each in (teacher, student))
    rows, tables = rows.assign(teacher=theirs[:, 0], student=ours[:, 0], divergence=student["row_divergences"]), {}
    if task.classes:
        truth, taught, said = truth_of(task)[is_test], theirs.argmax(axis=1), ours.argmax(axis=1)
        differ, names = taught != said, np.array(task.classes)
        rows = rows.assign(teacher=names[taught], student=names[said])[differ]
        counts = {
            "rows": 1,
            "disagreements": differ,
            "teacher_right": differ & (taught == truth),
            "student_right": differ & (said == truth),
        }
        tables["classes"] = pd.DataFrame({"class": truth, **counts}).groupby("class", as_index=False).sum()
    worst = rows.sort_values("divergence", ascending=False, kind="stable", ignore_index=True).head(_MOST_ROWS_SHOWN)
    return tables | ({"disagreements": worst} if len(worst) else {})
