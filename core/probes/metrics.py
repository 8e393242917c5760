"""Accuracy, balanced accuracy, macro F1 and AUROC, each as a value for every row.

A row's value is the score plus the row's influence on it (the delta method; for AUROC that of DeLong et al. 1988).
Their mean is the score, and they vary as the score does. So every metric is resampled, paired and averaged as hits are.
Means over classes take the classes that the rows have.
"""

import numpy as np

from core.probes import Metric
from core.probes.statistics import accuracy_interval, bootstrap_means, interval, wilson

_PERMUTATIONS = 1999


def row_scores(metric: Metric, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`logits` is (classes, rows). For accuracy the values are the hits."""
    if metric == "auroc":
        return _auroc(logits[1] - logits[0], labels == 1)
    predicted = logits.argmax(axis=0)
    hits = (predicted == labels).astype(float)
    if metric == "accuracy":
        return hits
    true, answered = (np.bincount(each, minlength=len(logits)) for each in (labels, predicted))
    right = np.bincount(labels, hits, len(logits))
    present = true > 0
    scale = len(labels) / present.sum()
    if metric == "balanced_accuracy":
        recall = right / np.maximum(true, 1)
        return recall[present].mean() + scale * (hits - recall[labels]) / true[labels]
    both = np.maximum(true + answered, 1)
    f1 = 2 * right / both
    return f1[present].mean() + scale * ((2 * hits - f1[labels]) / both[labels] - (f1 / both)[predicted])


def _auroc(margins: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    def share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
        ordered = np.sort(others)
        return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(others))

    positive, negative, placed = margins[is_positive], margins[~is_positive], np.empty(len(margins))
    if not (len(positive) and len(negative)):
        return np.full(len(margins), 0.5)
    placed[is_positive], placed[~is_positive] = share_below(positive, negative), 1 - share_below(negative, positive)
    area = placed[is_positive].mean()
    return area + (placed - area) * len(margins) / np.where(is_positive, len(positive), len(negative))


def base_scores(metric: Metric, labels: np.ndarray) -> np.ndarray:
    """The best that can be done without reading the texts.

    For macro F1 that is guessing each class at its own rate, which beats any constant answer.
    """
    if metric == "accuracy":
        return (labels == np.bincount(labels).argmax()).astype(float)
    return np.full(len(labels), 0.5 if metric == "auroc" else 1 / len(np.unique(labels)))


def unseen_variance(metric: Metric, labels: np.ndarray) -> float:
    """What one more row in each class would add to the variance, if two probes differed on it.

    Resampling cannot show a difference that no row happened to have, so it is added (Agresti and Min 2005).
    """
    counts = np.array([len(labels)]) if metric == "accuracy" else np.unique(labels, return_counts=True)[1]
    return float(np.square(1 / (len(counts) * counts)).sum())


def score_interval(
    metric: Metric, scores: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float]:
    """Resampling shows no doubt about a rare class without a mistake, so the interval is at least Wilson's."""
    if metric == "accuracy":
        return accuracy_interval(scores, groups)
    counts = np.unique(labels, return_counts=True)[1]
    low, high = wilson(float(np.clip(scores.mean(), 0, 1)), round(len(counts) ** 2 / (1 / counts).sum()))
    resampled = interval(bootstrap_means(scores, groups))[:, 0].clip(0, 1)
    return min(low, float(resampled[0])), max(high, float(resampled[1]))


def permutation_p(metric: Metric, logits: np.ndarray, labels: np.ndarray) -> float:
    """The chance of so high a score if the answers had nothing to do with the labels. It holds for rare classes too.

    Shuffling keeps the count of each label and each answer, so the score is a sum of one credit for each row.
    """
    true = np.bincount(labels, minlength=len(logits))
    if metric == "auroc":
        margins = logits[1] - logits[0]
        ordered = np.sort(margins)
        answers, credit = np.ones_like(labels), ordered.searchsorted(margins) + ordered.searchsorted(margins, "right")
    else:
        answers = logits.argmax(axis=0)
        sizes = true + np.bincount(answers, minlength=len(logits)) * (metric == "macro_f1")
        credit = 1 / np.maximum(sizes, 1)[answers]
    rng, seen = np.random.default_rng(0), credit[labels == answers].sum()
    as_high = sum(credit[rng.permutation(labels) == answers].sum() >= seen - 1e-9 for _ in range(_PERMUTATIONS))
    return float((1 + as_high) / (1 + _PERMUTATIONS))
