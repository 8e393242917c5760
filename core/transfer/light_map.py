"""A light map: a small layer on the frozen vectors, fitted to a source, that stands in for pre-training on it."""

import numpy as np

from core.probes.features import Rows, pair_features
from core.probes.logistic import residuals_of, softmax_loss

WIDTH = 16
STEPS = 120
LEARNING_RATE = 0.02
# Strong enough that units which the source does not need shrink away, and add no random projections of the target.
WEIGHT_DECAY = 0.01
_BETAS, _EPSILON = (0.9, 0.999), 1e-8


def with_pair_features(hidden: np.ndarray) -> np.ndarray:
    """(rows, width) as it is; (rows, 2, width) as the pair features side by side."""
    return hidden if hidden.ndim == 2 else np.hstack(pair_features(hidden[:, 0], hidden[:, 1]))


def fit_map(vectors: np.ndarray, train: Rows, alive: np.ndarray, *, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the offset of `tanh(vectors @ weights + offset)`, trained under a logistic output.

    Adam, in NumPy: at this size PyTorch takes several times as long, and its threads would fight with other cells'.
    """
    flat = vectors.reshape(-1, vectors.shape[-1])
    mean, factor = flat.mean(axis=0), alive / np.where(alive, flat.std(axis=0), 1)
    by_side = vectors if vectors.ndim == 2 else np.concatenate([vectors[:, 0], vectors[:, 1]])
    inputs = ((by_side - mean) * factor).astype(np.float32)
    parameters = random_start(len(mean), train.classes, is_pair=vectors.ndim == 3, seed=seed)
    means, squares = ([np.zeros_like(each) for each in parameters] for _ in _BETAS)
    for step in range(1, STEPS + 1):
        gradients = _gradients(inputs, train.labels, *parameters)
        for parameter, gradient, first, second in zip(parameters, gradients, means, squares, strict=True):
            first += (1 - _BETAS[0]) * (gradient - first)
            second += (1 - _BETAS[1]) * (gradient * gradient - second)
            scale = np.sqrt(second / (1 - _BETAS[1] ** step)) + _EPSILON
            parameter -= LEARNING_RATE / (1 - _BETAS[0] ** step) * first / scale
    weights, _, offset, _ = parameters
    unscaled = (factor[:, None] * weights).astype(np.float32)
    return unscaled, offset - mean @ unscaled


def random_start(width: int, classes: int, *, is_pair: bool, seed: int) -> list[np.ndarray]:
    """The map's weights, the output's weights, the map's offset and the output's intercepts."""
    import torch

    generator = torch.Generator().manual_seed(seed)
    weights = torch.randn(width, WIDTH, generator=generator) / width**0.5
    head = torch.randn(WIDTH * (4 if is_pair else 1), classes, generator=generator) / WIDTH**0.5
    return [weights.numpy(), head.numpy(), np.zeros(WIDTH, np.float32), np.zeros(classes, np.float32)]


def _gradients(
    inputs: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    head: np.ndarray,
    offset: np.ndarray,
    intercepts: np.ndarray,
) -> list[np.ndarray]:
    """Of the mean cross-entropy and the weight decay. The inputs of pairs are all first sides, then all second."""
    hidden = np.tanh(inputs @ weights + offset).T.copy()
    is_pair = len(inputs) > len(labels)
    u, v = hidden[:, : len(labels)], hidden[:, len(labels) :]
    features = np.vstack(pair_features(u, v)) if is_pair else hidden
    residuals = residuals_of(softmax_loss(head.T @ features + intercepts[:, None], labels)[0], labels) / len(labels)
    back = head @ residuals
    if is_pair:
        by_u, by_v, by_gap, by_product = np.split(back, 4)
        by_gap *= np.sign(u - v)
        back = np.hstack([by_u + by_gap + by_product * v, by_v - by_gap + by_product * u])
    back *= 1 - hidden * hidden
    return [
        (back @ inputs).T + WEIGHT_DECAY * weights,
        features @ residuals.T + WEIGHT_DECAY * head,
        back.sum(axis=1),
        residuals.sum(axis=1),
    ]
