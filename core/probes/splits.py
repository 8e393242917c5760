"""A task's vectors in three splits, ready for a probe."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from core.errors import InputError
from core.probes.features import Features, PairModel, Scaler
from core.probes.names import METRICS, OF_SCORES, LabelType, Metric
from core.tasks.held_out import related_groups
from core.tasks.reading import counted, labels_in_words, listed
from core.tasks.task import MIN_ROWS, SPLITS, Task
from core.warnings import warn

_PLACEHOLDERS = frozenset({"-1", "-100", "?", "-", "unknown", "unlabeled", "unlabelled", "n/a", "nan", "null"})
_FEW_TEST_ROWS, _FEW_ROWS_A_CLASS = 50, 20
_RARE_BESIDE_THE_COMMONEST = 0.25


@dataclass(frozen=True)
class Splits:
    """The scaled features of a task's three splits, and the scaler that was fitted on train."""

    train: Features
    dev: Features
    test: Features
    alive: np.ndarray
    """A mask of the dimensions that are not constant in train."""
    scaler: Scaler


class Scoring(NamedTuple):
    """How a probe is scored, and how its classes are weighted."""

    metric: Metric = "accuracy"
    is_balanced: bool = False
    """Whether each class weighs the same in a probe's loss."""


def scoring_for(task: Task, metric: Metric | None, class_weights: str = "auto") -> Scoring:
    """Choose the metric and the class weights for a task.

    Args:
        task: The task to score.
        metric: None means R² for scores and accuracy for classes. It means balanced accuracy for several labels a row,
            and where a third of the classes or more are rare. One run can hold tasks of several kinds, so a metric
            for another kind gives way to that default.
        class_weights: "balanced", "none", or "auto", which balances the classes under every metric but accuracy.
    """
    if metric and task.is_regression != (metric in OF_SCORES):
        warn(
            f"{task.name} has {labels_in_words(task)}, which {METRICS[metric]} does not measure, so its default metric "
            "is used.",
            "metric_not_applicable",
            about=task.name,
        )
        metric = None
    if task.is_regression:
        return Scoring(metric or "r2")
    if metric is None and task.is_multilabel:
        metric = "balanced_accuracy"
    elif metric is None:
        counts = task.rows["label"][task.in_split("train")].value_counts()
        is_skewed = 3 * (counts <= _RARE_BESIDE_THE_COMMONEST * counts.max()).sum() >= len(counts)
        metric = "balanced_accuracy" if is_skewed else "accuracy"
    elif metric == "auroc" and len(task.classes) > 2 and not task.is_multilabel:
        raise InputError(
            f"AUROC needs two classes, and {task.name} has {len(task.classes)}. "
            "Take another metric, such as balanced_accuracy or macro_f1."
        )
    return Scoring(metric, metric != "accuracy" if class_weights == "auto" else class_weights == "balanced")


def require_classes(task: Task) -> None:
    """Refuse a task that does not have one class a row, or that `require_rows` refuses."""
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
    """Refuse a task on which no probe can be fitted or scored, before anything is encoded."""
    for split, least in MIN_ROWS.items():
        count = int(task.in_split(split).sum())
        if count < least:
            raise InputError(
                f"{task.name} has {count} {split} rows, and a probe needs {least} or more. Add rows, or raise the cap."
            )
    for split in SPLITS:
        if split != "train" and not task.is_regression:
            _require_known_labels(task, split)
        if task.rows["label"][task.in_split(split)].nunique() < 2:
            what = "score" if task.is_regression else "label"
            raise InputError(
                f"The {'training' if split == 'train' else split} rows of {task.name} all have one {what}, so a "
                f"constant answer gets them all right. Add rows with another {what}, or give the data without splits."
            )

    unseen = sorted(set(task.classes) - set(_labels_in(task, "train")))
    if unseen:
        warn(
            f"{task.name} has {counted(len(unseen), 'label')} without a training row, such as '{unseen[0]}'. "
            "Rows with such a label count as errors.",
            "labels_not_in_train",
            about=task.name,
            cites=f"'{unseen[0]}'",
        )
    groups, is_test = row_groups(task), task.in_split("test")
    independent = int(is_test.sum()) if groups is None else len(np.unique(groups[is_test]))
    if independent < _FEW_TEST_ROWS:
        what = "test rows" if independent == is_test.sum() else "independent groups of test rows"
        warn(f"{task.name} has only {independent} {what}, so its figures are rough.", "few_test_rows", about=task.name)


def _require_known_labels(task: Task, split: str) -> None:
    """Refuse a held-out split with a placeholder for a label, or one whose labels are mostly absent from train."""
    labels = _labels_in(task, split)
    unknown = labels[~labels.isin(_labels_in(task, "train").unique())]
    placeholders = unknown[unknown.str.casefold().isin(_PLACEHOLDERS)]
    if 2 * len(unknown) <= len(labels):
        unknown = placeholders
    if len(unknown):
        raise InputError(
            f"{task.name} has {counted(unknown.index.nunique(), f'{split} row')} with a label that no training row "
            f"has: {listed(unknown.value_counts().index)}. If that is a placeholder for hidden labels, add it to the "
            "labels to ignore when the task is read. Otherwise spell the labels as the training rows do."
        )


def warn_of_rare_classes(task: Task, scoring: Scoring) -> None:
    """Warn if a class with few test rows weighs as much as any other, as under every metric but accuracy."""
    counts = _labels_in(task, "test").value_counts()
    if scoring.metric not in ("accuracy", *OF_SCORES) and counts.iloc[-1] < _FEW_ROWS_A_CLASS:
        warn(
            f"{task.name} has few test rows of the class '{counts.index[-1]}' ({counts.iloc[-1]}), so its "
            f"{METRICS[scoring.metric]} is rough. Add rows of the rare classes.",
            "few_rows_of_a_class",
            about=task.name,
            cites=f"'{counts.index[-1]}'",
        )


def _labels_in(task: Task, split: str) -> pd.Series:
    return task.each_label[task.in_split(split)[task.each_label.index]]


def label_type_of(task: Task) -> LabelType:
    """Say whether a task has scores, several labels a row, or one class a row."""
    return "scores" if task.is_regression else "multilabel" if task.is_multilabel else "classes"


def output_names(task: Task) -> list[str]:
    """Return the names of a probe's outputs."""
    return ["score"] if task.is_regression else task.classes


def score_scale(task: Task) -> tuple[float, float]:
    """Return the mean and the standard deviation of the training scores."""
    scores = task.rows["label"].to_numpy()[task.in_split("train")]
    return float(scores.mean()), float(scores.std()) or 1.0


def label_codes(task: Task) -> np.ndarray:
    """Return the labels as an array, in the form that `losses` describes."""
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
    """Return the labels as centred numbers, (rows, outputs).

    With `independent`, the first class is left out, since the others imply it.
    """
    codes = label_codes(task)
    is_one_hot = codes.dtype.kind == "i"
    columns = np.eye(len(task.classes))[codes][:, int(independent) :] if is_one_hot else codes.reshape(len(codes), -1)
    return (columns - columns[task.in_split("train")].mean(axis=0)).astype(np.float32)


def unfeatured(task: Task, split: str, scoring: Scoring) -> Features:
    """Return a split's labels and groups without features, which is enough to score logits."""
    mask, groups = task.in_split(split), row_groups(task)
    groups = None if groups is None else groups[mask]
    return Features(np.zeros(0), label_codes(task)[mask], len(output_names(task)), False, groups, *scoring)


def row_groups(task: Task) -> np.ndarray | None:
    """Give rows that are not independent the same number, or return None if all rows are independent.

    Those are repeats, the words of a sentence, and pairs that share a side, within each split. Every interval, test
    and resampling must draw such rows together.
    """
    groups = related_groups(task)
    return groups if groups.max(initial=-1) + 1 < len(groups) else None


def prepare(
    task: Task,
    vectors: np.ndarray,
    *,
    standardize: bool = True,
    pair_model: PairModel = "products",
    scoring: Scoring | None = None,
    unit_width: int = 1,
) -> Splits:
    """Scale a task's vectors on its training rows, and split them.

    Args:
        task: The task, which may come without its test rows.
        vectors: One vector for each row, as (rows, width), or (rows, 2, width) for pairs.
        standardize: Whether each dimension is scaled to unit variance.
        pair_model: How a probe combines the two sides of a pair.
        scoring: The metric and the class weights. The default is plain accuracy.
        unit_width: The number of adjacent dimensions that are selected together, as those of an attention head are.
    """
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
