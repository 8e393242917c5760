"""L2 logistic regression, with scikit-learn's objective, built for thousands of warm-started fits.

Newton's method with conjugate gradients. The Hessian is nearly the Kronecker product of the classes' mean
curvature and the features' Gram matrix; inverting that product as a preconditioner keeps the iterations few, and
their cost linear in the number of classes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.probes.designs import Design
from core.probes.features import Rows

TOLERANCE = 1e-5
"""Stop after a step that promised less than this many nats a row."""
_MAX_STEPS = 100
_MAX_INNER_STEPS = 200
_INNER_REDUCTION = 0.01
# Keeps the intercept of a class without training rows finite, and is too small to matter otherwise.
_INTERCEPT_PENALTY = 1e-3


@dataclass(frozen=True)
class Probe:
    weights: np.ndarray
    """The shape is (classes, *design.shape)."""
    intercepts: np.ndarray

    def logits(self, design: Design) -> np.ndarray:
        """The logits are (classes, rows)."""
        return design.forward(self.weights.reshape(len(self.weights), -1)) + self.intercepts[:, None].astype(np.float32)

    def hits(self, rows: Rows, dimensions: list[int] | np.ndarray | None = None) -> np.ndarray:
        """Say for each row whether the probe is right."""
        return self.logits(rows.design(dimensions)).argmax(axis=0) == rows.labels

    def scores(self, rows: Rows, dimensions: list[int] | np.ndarray | None = None) -> np.ndarray:
        return rows.scores(self.logits(rows.design(dimensions)))


def softmax_loss(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, float]:
    """Probabilities of (classes, rows), and the summed cross-entropy in nats."""
    shifted = logits - logits.max(axis=0)
    # Denormal numbers would slow every later product a hundredfold.
    probabilities = np.exp(np.maximum(shifted, -40))
    totals = probabilities.sum(axis=0)
    probabilities /= totals
    right = shifted.ravel()[labels * len(labels) + np.arange(len(labels))]
    return probabilities, float(_weighted(np.log(totals) - right, weights).sum(dtype=np.float64))


def _weighted(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return values if weights is None else values * weights


def residuals_of(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The gradient of the loss by the logits."""
    return _weighted(probabilities - (labels == np.arange(len(probabilities))[:, None]), weights)


def class_curvature(probabilities: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues and eigenvectors of the mean of diag(p) - p p'."""
    weighted = _weighted(probabilities, weights)
    mean = np.diag(weighted.sum(axis=1)) - weighted @ probabilities.T
    values, vectors = np.linalg.eigh(mean.astype(np.float64) / probabilities.shape[1])
    # The first direction raises all logits alike. It changes no probability, so nothing should move along it.
    level = np.abs(vectors.sum(axis=0)).argmax()
    values = np.maximum(values, 1e-7)
    values[level] = 1
    return values, vectors


def prior_probe(rows: Rows) -> Probe:
    """The probe on no dimensions."""
    logs = np.log(np.bincount(rows.labels, rows.weights, minlength=rows.classes) + 1e-3)
    return Probe(np.zeros((rows.classes, 0, 0)), logs - logs.mean())


def fit(design: Design, rows: Rows, *, C: float, start: Probe | None = None, tolerance: float = TOLERANCE) -> Probe:
    """Minimise the summed cross-entropy + |weights|^2 / 2C. `start` may cover only the first dimensions."""
    start = start or prior_probe(rows)
    weights = np.zeros((rows.classes, *design.shape))
    weights[tuple(map(slice, start.weights.shape))] = start.weights
    point = np.column_stack([weights.reshape(rows.classes, -1), start.intercepts])
    # Two softmax rows are w/2 and -w/2, where scikit-learn's binary model penalises w.
    penalty = np.full(point.shape[1], (2 if rows.classes == 2 else 1) / C)
    penalty[-1] = _INTERCEPT_PENALTY

    logits = _forward(design, point)
    probabilities, loss = softmax_loss(logits, rows.labels, rows.weights)
    loss += np.vdot(point, point * penalty) / 2
    for _ in range(_MAX_STEPS):
        gradient = _backward(design, residuals_of(probabilities, rows.labels, rows.weights)) + point * penalty
        direction, change = _newton_direction(design, probabilities, gradient, penalty, rows.weights)
        promised = -np.vdot(gradient, direction)
        if promised < tolerance * len(rows):
            point = point + direction
            break
        for size in 0.5 ** np.arange(20, dtype=np.float32):
            moved, moved_logits = point + size * direction, logits + size * change
            moved_probabilities, moved_loss = softmax_loss(moved_logits, rows.labels, rows.weights)
            moved_loss += np.vdot(moved, moved * penalty) / 2
            if moved_loss <= loss - 1e-4 * size * promised:
                break
        else:
            break  # float32 can tell no better point apart
        point, logits, probabilities, loss = moved, moved_logits, moved_probabilities, moved_loss
    return Probe(point[:, :-1].reshape(weights.shape), point[:, -1])


def _forward(design: Design, point: np.ndarray) -> np.ndarray:
    logits = design.forward(point[:, :-1])
    logits += point[:, -1:].astype(np.float32)
    return logits


def _backward(design: Design, residuals: np.ndarray) -> np.ndarray:
    return np.concatenate([design.backward(residuals), residuals.sum(axis=1, keepdims=True)], axis=1, dtype=np.float64)


def _preconditioner(
    design: Design, probabilities: np.ndarray, penalty: np.ndarray, weights: np.ndarray | None
) -> Callable:
    curvature, basis = class_curvature(probabilities, weights)
    diagonal = np.outer(curvature, np.append(design.eigenvalues, probabilities.shape[1])) + penalty

    def solve(target: np.ndarray) -> np.ndarray:
        rotated = basis.T @ target
        rotated[:, :-1] = design.rotate(rotated[:, :-1])
        rotated /= diagonal
        rotated[:, :-1] = design.rotate(rotated[:, :-1], back=True)
        return basis @ rotated

    return solve


def _newton_direction(
    design: Design, probabilities: np.ndarray, gradient: np.ndarray, penalty: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The step, and what it adds to the logits."""
    solve = _preconditioner(design, probabilities, penalty, weights)
    direction, change = np.zeros_like(gradient), np.zeros_like(probabilities)
    remainder = -gradient
    search = solve(remainder)
    size = first_size = np.vdot(remainder, search)
    for _ in range(_MAX_INNER_STEPS):
        if size <= _INNER_REDUCTION * first_size:
            break
        moved = _forward(design, search)
        bent = probabilities * moved
        bent -= probabilities * bent.sum(axis=0)
        product = _backward(design, _weighted(bent, weights)) + search * penalty
        if (bend := np.vdot(search, product)) <= 0:
            break
        length = size / bend
        direction += length * search
        moved *= np.float32(length)
        change += moved
        remainder -= length * product
        solved = solve(remainder)
        size, previous = np.vdot(remainder, solved), size
        search = solved + size / previous * search
    return direction, change
