"""What labels cost in bits without any vector, for each form of labels in `core.probes.losses`.

Several labels a row are sent one by one. A score is sent with a normal distribution, so its bits have no natural zero.
"""

import numpy as np

from core.probes.metrics import base_scores
from core.probes.names import Metric

_LEAST_VARIANCE = 1e-6


def blind_logits(labels: np.ndarray, outputs: int) -> np.ndarray:
    """The answer from these labels alone. Half a row is added to each class, so that none costs infinitely."""
    if labels.dtype.kind == "f":
        return labels.mean(keepdims=True)
    if labels.ndim == 2:
        return np.log((labels.sum(axis=0) + 0.5) / ((~labels).sum(axis=0) + 0.5)).astype(np.float32)
    return np.log((np.bincount(labels, minlength=outputs) + 0.5) / (len(labels) + outputs / 2)).astype(np.float32)


def blind_bits(labels: np.ndarray, known: np.ndarray, outputs: int) -> np.ndarray:
    """The cost of each row of classes or several labels, by the frequencies in `known`."""
    logits = blind_logits(known, outputs)
    nats = np.logaddexp(0, np.where(labels, -logits, logits)).sum(axis=1) if labels.ndim == 2 else -logits[labels]
    return nats / np.log(2)


def uniform_bits(labels: np.ndarray, outputs: int) -> float:
    """The cost of a row to someone who knows nothing. For standardised scores it stands in for half a squared error."""
    return 1.0 if labels.dtype.kind == "f" else outputs if labels.ndim == 2 else float(np.log2(outputs))


def normal_bits(squared_errors: np.ndarray, variance: np.ndarray) -> np.ndarray:
    variance = np.maximum(variance, _LEAST_VARIANCE)
    return (np.log(2 * np.pi * variance) + squared_errors / variance) / (2 * np.log(2))


def surprisal(labels: np.ndarray) -> np.ndarray:
    """Bits for each row under the frequencies of these very rows. For classes its mean is their entropy, H(T)."""
    if labels.dtype.kind == "f":
        return normal_bits(squares := np.square(labels - labels.mean(), dtype=float), squares.mean())
    if labels.ndim == 2:
        return -np.log2(np.where(labels, labels.mean(axis=0), 1 - labels.mean(axis=0))).sum(axis=1)
    return -np.log2(np.bincount(labels)[labels] / len(labels))


def base_rate(labels: np.ndarray) -> float:
    metric: Metric = "r2" if labels.dtype.kind == "f" else "balanced_accuracy" if labels.ndim == 2 else "accuracy"
    return float(base_scores(metric, labels).mean())
