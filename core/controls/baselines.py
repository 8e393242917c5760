"""What labels cost in bits, and how well they can be guessed, without reading any vector.

Labels come in the three forms of `core.probes.losses`. Several labels a row are coded one by one. A score is coded
with a normal distribution, so its bits have no natural zero.
"""

import numpy as np

from core.probes.metrics import base_scores
from core.probes.names import Metric

_MIN_VARIANCE = 1e-6


def prior_logits(labels: np.ndarray, outputs: int) -> np.ndarray:
    """Return the logits of the labels' frequencies, or the mean of scores.

    Half a row is added to each class, so that an unseen one has a finite cost.
    """
    if labels.dtype.kind == "f":
        return labels.mean(keepdims=True)
    if labels.ndim == 2:
        return np.log((labels.sum(axis=0) + 0.5) / ((~labels).sum(axis=0) + 0.5)).astype(np.float32)
    return np.log((np.bincount(labels, minlength=outputs) + 0.5) / (len(labels) + outputs / 2)).astype(np.float32)


def prior_bits(labels: np.ndarray, known: np.ndarray, outputs: int) -> np.ndarray:
    """Return the cost of each row of `labels` under the frequencies of the labels in `known`. Scores have none."""
    logits = prior_logits(known, outputs)
    nats = np.logaddexp(0, np.where(labels, -logits, logits)).sum(axis=1) if labels.ndim == 2 else -logits[labels]
    return nats / np.log(2)


def uniform_bits(labels: np.ndarray, outputs: int) -> float:
    """Return the cost of a row under a uniform code. For standardised scores, 1 stands in for it."""
    if labels.dtype.kind == "f":
        return 1.0
    return float(outputs if labels.ndim == 2 else np.log2(outputs))


def normal_bits(squared_errors: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return -log2 of the normal density with this variance at each error."""
    variance = np.maximum(variance, _MIN_VARIANCE)
    return (np.log(2 * np.pi * variance) + squared_errors / variance) / (2 * np.log(2))


def surprisal(labels: np.ndarray) -> np.ndarray:
    """Return each row's bits under the frequencies of these same rows. For classes the mean is their entropy, H(T)."""
    if labels.dtype.kind == "f":
        squares = np.square(labels - labels.mean(), dtype=float)
        return normal_bits(squares, squares.mean())
    if labels.ndim == 2:
        return -np.log2(np.where(labels, labels.mean(axis=0), 1 - labels.mean(axis=0))).sum(axis=1)
    return -np.log2(np.bincount(labels)[labels] / len(labels))


def metric_for(labels: np.ndarray) -> Metric:
    """Return the metric that the columns of accuracy hold for labels of this form."""
    if labels.dtype.kind == "f":
        return "r2"
    return "balanced_accuracy" if labels.ndim == 2 else "accuracy"


def base_rate(labels: np.ndarray) -> float:
    """Return the best score of a constant prediction."""
    return float(base_scores(metric_for(labels), labels).mean())
