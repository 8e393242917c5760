"""A task's vectors in three splits, ready for a probe."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from core.errors import InputError
from core.probes.features import PairModel, Rows, Scaler
from core.probes.names import METRICS, OF_SCORES, LabelType, Metric
from core.tasks.reading import labels_in_words
from core.tasks.task import SPLITS, Task
from core.warnings import warn

MIN_ROWS = {"train": 8, "dev": 2, "test": 2}
_FEW_TEST_ROWS, _FEW_ROWS_A_CLASS = 50, 20
_RARE_BESIDE_THE_COMMONEST = 0.25


@dataclass(frozen=True)
class Splits:
    train: Rows
    dev: Rows
    test: Rows
    alive: np.ndarray
    """A mask over the dimensions."""
    scaler: Scaler


class Scoring(NamedTuple):
    metric: Metric = "accuracy"
    is_balanced: bool = False
    """Whether each class weighs the same in a probe's loss."""


def scoring_for(task: Task, metric: Metric | None, class_weights: str = "auto") -> Scoring:
    """Without a metric, a task on which a third of the classes or more are rare gets balanced accuracy.

    One run can hold tasks of several kinds, so a metric for another kind gives way to the task's usual one.
    """
    if metric and task.is_regression != (metric in OF_SCORES):
        warn(f"{task.name} has {labels_in_words(task)}, which {METRICS[metric]} does not measure. It keeps the usual.")
        metric = None
    if task.is_regression:
        return Scoring(metric or "r2")
    if metric is None and task.is_multilabel:
        metric = "accuracy" if _split_of_one_class(task) else "balanced_accuracy"
    elif metric is None:
        counts = task.rows["label"][task.in_split("train")].value_counts()
        is_skewed = 3 * (counts <= _RARE_BESIDE_THE_COMMONEST * counts.max()).sum() >= len(counts)
        metric = "balanced_accuracy" if is_skewed and not _split_of_one_class(task) else "accuracy"
    elif metric == "auroc" and len(task.classes) > 2 and not task.is_multilabel:
        raise InputError(
            f"AUROC needs two classes, and {task.name} has {len(task.classes)}. "
            "Take another metric, such as balanced_accuracy or macro_f1."
        )
    elif metric != "accuracy" and (split := _split_of_one_class(task)):
        raise InputError(
            f"The {split} rows of {task.name} all have one label, and {METRICS[metric]} needs two classes or more. "
            "Add rows of another class to that split, or take the metric accuracy."
        )
    return Scoring(metric, metric != "accuracy" if class_weights == "auto" else class_weights == "balanced")


def _split_of_one_class(task: Task) -> str | None:
    return next((split for split in SPLITS if task.rows["label"][task.in_split(split)].nunique() < 2), None)


def require_classes(task: Task) -> None:
    """For an analysis that takes one class a row."""
    if task.is_regression:
        raise InputError(
            f"{task.name} has scores, and this analysis needs classes. Bin the scores: --bins 3 on the command "
            "line, or on the Tasks page."
        )
    if task.is_multilabel:
        raise InputError(
            f"{task.name} has several labels a row, and this analysis needs one class a row. Make a task of one "
            "label, or read each mixture as a class with --label-type classes."
        )
    require_rows(task)


def require_rows(task: Task) -> None:
    """Refuse what no probe can be fitted to, before anything is encoded."""
    for split, least in MIN_ROWS.items():
        if (count := int(task.in_split(split).sum())) < least:
            raise InputError(
                f"{task.name} has {count} {split} rows, and a probe needs {least} or more. Add rows, or raise the cap."
            )
    if task.rows["label"][task.in_split("train")].nunique() < 2:
        raise InputError(f"The training rows of {task.name} all have one label. Add rows with another.")
    if task.is_regression and (even := _split_of_one_class(task)):
        raise InputError(f"The {even} rows of {task.name} all have one score, so none can be explained. Add rows.")
    if unseen := sorted(set(task.classes) - set(_labels_in(task, "train"))):
        warn(f"{len(unseen)} labels of {task.name}, such as '{unseen[0]}', have no training row and count as errors.")
    if (count := int(task.in_split("test").sum())) < _FEW_TEST_ROWS:
        warn(f"{task.name} has only {count} test rows, so its figures are rough.")


def warn_of_rare_classes(task: Task, scoring: Scoring) -> None:
    """Under every metric but accuracy, a class of a few rows weighs as much as any other."""
    counts = _labels_in(task, "test").value_counts()
    if scoring.metric not in ("accuracy", *OF_SCORES) and counts.iloc[-1] < _FEW_ROWS_A_CLASS:
        warn(
            f"{task.name} has few test rows of the class '{counts.index[-1]}' ({counts.iloc[-1]}), so its "
            f"{METRICS[scoring.metric]} is rough. Add rows of the rare classes."
        )


def _labels_in(task: Task, split: str) -> pd.Series:
    return task.each_label[task.in_split(split)[task.each_label.index]]


def label_type_of(task: Task) -> LabelType:
    return "scores" if task.is_regression else "multilabel" if task.is_multilabel else "classes"


def output_names(task: Task) -> list[str]:
    return ["score"] if task.is_regression else task.classes


def score_scale(task: Task) -> tuple[float, float]:
    """The mean and the spread of the training scores."""
    scores = task.rows["label"].to_numpy()[task.in_split("train")]
    return float(scores.mean()), float(scores.std()) or 1.0


def label_codes(task: Task) -> np.ndarray:
    """The labels in the form that `losses` describes."""
    if task.is_regression:
        mean, spread = score_scale(task)
        return ((task.rows["label"].to_numpy() - mean) / spread).astype(np.float32)
    codes = pd.Index(task.classes).get_indexer(task.each_label)
    if not task.is_multilabel:
        return codes
    has_label = np.zeros((len(task.rows), len(task.classes)), dtype=bool)
    has_label[task.each_label.index, codes] = True
    return has_label


def label_columns(task: Task, *, independent: bool = False) -> np.ndarray:
    """The labels as centred numbers of (rows, outputs). Independent ones leave out the class that the others imply."""
    codes = label_codes(task)
    is_one_hot = codes.dtype.kind == "i"
    columns = np.eye(len(task.classes))[codes][:, int(independent) :] if is_one_hot else codes.reshape(len(codes), -1)
    return (columns - columns[task.in_split("train")].mean(axis=0)).astype(np.float32)


def unfeatured(task: Task, split: str, scoring: Scoring) -> Rows:
    """Rows without features, which can still score logits."""
    mask, groups = task.in_split(split), row_groups(task)
    groups = None if groups is None else groups[mask]
    return Rows(np.zeros(0), label_codes(task)[mask], len(output_names(task)), False, groups, *scoring)


def row_groups(task: Task) -> np.ndarray | None:
    """The words of a sentence rise and fall together, so intervals must resample sentences."""
    return pd.factorize(task.rows["text"])[0] if task.kind == "word" else None


def prepare(
    task: Task,
    vectors: np.ndarray,
    *,
    standardize: bool = True,
    pair_model: PairModel = "products",
    scoring: Scoring | None = None,
    unit_width: int = 1,
) -> Splits:
    """The task may come without its test rows."""
    scaler = Scaler(standardize=standardize, pair_model=pair_model, unit_width=unit_width)
    labels, groups, outputs = label_codes(task), row_groups(task), len(output_names(task))
    train, dev, *test = (
        replace(
            scaler.rows(vectors[mask], labels[mask], outputs, None if groups is None else groups[mask]),
            **(scoring or Scoring())._asdict(),
        )
        for mask in map(task.in_split, SPLITS)
        if mask.any()
    )
    return Splits(train, dev, test[0] if test else dev.take(np.arange(0)), scaler.alive, scaler)
