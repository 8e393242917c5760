"""Accuracy, balanced accuracy, macro F1, AUROC, R² and Spearman's correlation, each as a value for every row.

A row's value is the score plus the row's influence on it (the delta method; for AUROC that of DeLong et al. 1988).
Their mean is the score, and they vary as the score does. So every metric is resampled, paired and averaged as hits are.
Means over classes take the classes that the rows have. With several labels a row, accuracy asks for all of them
to be right, and the others are means over the labels that some rows have and some lack.
"""

import numpy as np

from core.probes.losses import loss_for
from core.probes.names import OF_SCORES, Metric
from core.probes.statistics import accuracy_interval, bootstrap_means, interval, wilson

PERMUTATIONS = 1999


def row_scores(metric: Metric, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a value for each row, whose mean is the metric. For accuracy the values are the hits.

    Args:
        metric: The name of the metric.
        logits: A probe's outputs, as (outputs, rows).
        labels: The true labels, in the form that `losses` describes.
    """
    if metric in OF_SCORES:
        return (_r2 if metric == "r2" else _spearman)(logits[0].astype(float), labels.astype(float))
    if labels.ndim == 2:
        return _over_labels(metric, logits, labels)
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


def _varying(labels: np.ndarray) -> np.ndarray:
    """Return a mask of the labels that some rows have and some lack."""
    return labels.sum(axis=0) % len(labels) > 0


def _over_labels(metric: Metric, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return `row_scores` for a task with several labels a row."""
    used = _varying(labels)
    if metric == "accuracy" or not used.any():
        return loss_for(labels).hits(logits, labels).astype(float)
    if metric != "macro_f1":
        pairs = zip(logits[used], labels.T[used].astype(int), strict=True)
        return np.mean(
            [row_scores(metric, np.array([np.zeros_like(logit), logit]), true) for logit, true in pairs], axis=0
        )
    true, answered = labels.T[used].astype(float), logits[used] > 0
    right, both = 2 * true * answered, true + answered
    f1 = right.sum(axis=1, keepdims=True) / both.sum(axis=1, keepdims=True)
    return (f1 + (right - f1 * both) / both.mean(axis=1, keepdims=True)).mean(axis=0)


def _r2(predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Return row values for R² = 1 - mean squared error / variance of the true scores."""
    errors, spread = np.square(true - predicted), np.square(true - true.mean())
    if not spread.any():
        return np.zeros(len(true))
    unexplained = errors.mean() / spread.mean()
    return 1 - unexplained - (errors - unexplained * spread) / spread.mean()


def _spearman(predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Return row values for Spearman's correlation.

    A row counts through its own ranks, and through the ranks of the rows above it (Borkowf 2002).
    """
    if not (np.ptp(predicted) and np.ptp(true)):
        return np.zeros(len(true))
    places = [np.unique(each, return_inverse=True)[1] for each in (predicted, true)]
    ranks = [_sums_above(place, np.ones(len(place))) / -len(place) for place in places]
    u, v = ((each - each.mean()) / each.std() for each in ranks)
    rho = (u * v).mean()
    values = u * v - rho * (u**2 + v**2) / 2
    for place, rank, slope in zip(places, ranks, (v - rho * u, u - rho * v), strict=True):
        values += _sums_above(place, slope) / len(place) / rank.std()
    return rho + values - values.mean()


def _sums_above(places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sum `values`, for each row, over the rows in later places, plus half of those in the same place."""
    sums = np.bincount(places, values)
    return (sums.sum() - sums.cumsum() + sums / 2)[places]


def _auroc(margins: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Return row values for AUROC, from each row's placement among the rows of the other class."""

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
    """Return the row values of the best answer that ignores the texts. Their mean is the base rate.

    For macro F1 that is guessing each class at its own rate, which beats any constant answer. With several labels a
    row it is to give every row every label.
    """
    if metric in OF_SCORES:
        return np.zeros(len(labels))
    if metric == "accuracy":
        return loss_for(labels).constant_hits(labels).astype(float)
    if labels.ndim == 2:
        return row_scores(metric, np.ones(labels.T.shape), labels)
    return np.full(len(labels), 0.5 if metric == "auroc" else 1 / len(np.unique(labels)))


def unseen_variance(metric: Metric, labels: np.ndarray, groups: np.ndarray | None = None) -> float:
    """Return what one more row or group in each class would add to the variance, if two probes differed on it.

    Resampling cannot show a difference that no row happened to have, so it is added (Agresti and Min 2005).
    """
    counts = _independent_counts(metric, labels, groups)
    return float(np.square(1 / (len(counts) * counts)).sum())


def _independent_counts(metric: Metric, labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Count the rows, or the groups, behind each of the proportions that the metric averages."""
    if metric == "accuracy" or metric in OF_SCORES or (labels.ndim == 2 and not _varying(labels).any()):
        members = [np.ones(len(labels), dtype=bool)]
    elif labels.ndim == 1:
        members = [labels == label for label in np.unique(labels)]
    else:
        members = list(labels.T[_varying(labels)])
        if metric != "macro_f1":
            members += [~has_label for has_label in members]
    return np.array([mask.sum() if groups is None else len(np.unique(groups[mask])) for mask in members])


def lowest(metric: Metric) -> float:
    """Return the lowest value that a metric can have."""
    return {"r2": -np.inf, "spearman": -1.0}.get(metric, 0.0)


def score_interval(
    metric: Metric, scores: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float]:
    """Return a metric's interval from its row values `scores`. The rows of each of `groups` are resampled together.

    Resampling shows no doubt about a rare class without a mistake, so the interval is at least as wide as Wilson's.
    """
    if metric == "accuracy":
        return accuracy_interval(scores, groups)
    resampled = interval(bootstrap_means(scores, groups))[:, 0].clip(lowest(metric), 1)
    if metric in OF_SCORES:
        return float(resampled[0]), float(resampled[1])
    counts = _independent_counts(metric, labels, groups)
    # One row can carry many labels, so they never count for more rows than there are.
    rows = min(round(len(counts) ** 2 / (1 / counts).sum()), len(labels if groups is None else np.unique(groups)))
    low, high = wilson(float(np.clip(scores.mean(), 0, 1)), rows)
    return min(low, float(resampled[0])), max(high, float(resampled[1]))


def permutation_p(metric: Metric, logits: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None) -> float:
    """Return the chance of so high a score if the answers had nothing to do with the labels.

    The test holds for rare classes too. Shuffling keeps the count of each label and each answer, so the score is a sum
    of one credit for each row. For scores and for several labels, the test is of the covariance of logits and labels.
    Rows with the same number in `groups` and the same label count once.
    """
    rng = np.random.default_rng(0)
    if groups is not None:
        distinct = np.unique(np.column_stack([groups, labels]), axis=0, return_index=True)[1]
        logits, labels = logits[:, distinct], labels[distinct]
    if metric in OF_SCORES or labels.ndim == 2:
        centred, truth = (logits - logits.mean(axis=1, keepdims=True)).T.copy(), labels.astype(np.float32)
        sums = [np.vdot(centred, truth), *(np.vdot(centred, rng.permutation(truth)) for _ in range(PERMUTATIONS))]
        return float(np.mean(np.array(sums) >= sums[0]))
    true = np.bincount(labels, minlength=len(logits))
    if metric == "auroc":
        margins = logits[1] - logits[0]
        ordered = np.sort(margins)
        answers, credit = np.ones_like(labels), ordered.searchsorted(margins) + ordered.searchsorted(margins, "right")
    else:
        answers = logits.argmax(axis=0)
        sizes = true + np.bincount(answers, minlength=len(logits)) if metric == "macro_f1" else true
        credit = 1 / np.maximum(sizes, 1)[answers]
    seen = credit[labels == answers].sum()
    as_high = sum(credit[rng.permutation(labels) == answers].sum() >= seen - 1e-9 for _ in range(PERMUTATIONS))
    return float((1 + as_high) / (1 + PERMUTATIONS))
