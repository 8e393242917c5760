"""Greedy forward selection. Each search yields its picks one by one, so the caller decides where to stop.

The default search ranks every candidate at once by the score statistic of Rao (1948), g' H^-1 g. Here g is the loss
gradient against the part of a candidate that the chosen dimensions do not explain, and H is its curvature. One pass
over the matrix at each step replaces one refit for each candidate.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from core.probes import logistic
from core.probes.features import Rows
from core.probes.logistic import class_curvature, residuals_of

SUBSET_C = 1.0
"""Probes on chosen dimensions use this C, as published. They are too small to overfit much."""
# Accuracy is a step function, so the published search compares fully converged probes.
_EXACT = 1e-8
# Added to squared norms, as a share of the typical one: a copy of a chosen column must score 0, not 0/0.
_RIDGE = 1e-4


class Step(NamedTuple):
    dimensions: list[int]
    """They stand in the order in which they were picked."""
    probe: logistic.Probe

    def hits(self, rows: Rows) -> np.ndarray:
        return self.probe.hits(rows, self.dimensions)


def by_score_test(train: Rows, alive: np.ndarray, *, C: float = SUBSET_C) -> Iterator[Step]:
    """Add the dimension with the highest score statistic, then refit once. Only training rows are read."""
    scorer = BilinearScores(train) if train.bilinear else LinearScores(train)
    chosen: list[int] = []
    free = alive.copy()
    probe = logistic.prior_probe(train)
    logits = np.repeat(probe.intercepts[:, None].astype(np.float32), len(train), axis=1)
    while free.any():
        scores = scorer.after(chosen[-1] if chosen else None, logistic.softmax_loss(logits, train.labels)[0])
        chosen = [*chosen, int(np.where(free, scores, -np.inf).argmax())]
        free[chosen[-1]] = False
        design = train.design(chosen)
        probe = logistic.fit(design, train, C=C, start=probe)
        yield Step(chosen, probe)
        logits = probe.logits(design)


def by_accuracy(folds: Sequence[tuple[Rows, Rows]], alive: np.ndarray, *, C: float = SUBSET_C) -> Iterator[int]:
    """The published search: refit for every candidate, and add the one with the best mean held-out accuracy."""
    chosen: list[int] = []
    probes = [logistic.prior_probe(train) for train, _ in folds]
    while len(chosen) < alive.sum():
        best = (-1.0, 0, probes)
        for candidate in np.setdiff1d(np.flatnonzero(alive), chosen).tolist():
            dimensions = [*chosen, candidate]
            refitted = [
                logistic.fit(train.design(dimensions), train, C=C, start=probe, tolerance=_EXACT)
                for probe, (train, _) in zip(probes, folds, strict=True)
            ]
            accuracy = np.mean([p.hits(held, dimensions).mean() for p, (_, held) in zip(refitted, folds, strict=True)])
            if accuracy > best[0] + 1e-12:
                best = (float(accuracy), candidate, refitted)
        _, pick, probes = best
        chosen.append(pick)
        yield pick


def along(train: Rows, order: Iterable[int], *, C: float = SUBSET_C) -> Iterator[Step]:
    """The probes on each prefix of an order that was decided elsewhere."""
    chosen: list[int] = []
    probe = None
    for dimension in order:
        chosen = [*chosen, int(dimension)]
        probe = logistic.fit(train.design(chosen), train, C=C, start=probe)
        yield Step(chosen, probe)


def _whitened_residuals(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Residuals turned so that squared gradients can simply be summed over classes."""
    curvature, basis = class_curvature(probabilities)
    return (basis / np.sqrt(curvature)).T.astype(np.float32) @ residuals_of(probabilities, labels)


def _extend(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`basis`, orthonormal rows, plus what is new in `columns`."""
    for column in columns:
        fresh = column - (basis @ column) @ basis
        if (norm := np.linalg.norm(fresh)) > 1e-3 * np.linalg.norm(column):
            basis = np.vstack([basis, fresh / norm])
    return basis


class LinearScores:
    """The score statistic where a dimension has one feature, or a few that are chosen together."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._basis = np.zeros((0, len(rows)), dtype=np.float32)
        self._unexplained = np.vecdot(rows.values[:, :, None], rows.values[:, None]).astype(np.float64)
        norms = np.diagonal(self._unexplained, axis1=1, axis2=2)
        self._unexplained += _RIDGE * np.median(norms[norms > 0]) * np.eye(norms.shape[1])

    def after(self, added: int | None, probabilities: np.ndarray) -> np.ndarray:
        """The statistic of each dimension, given the refitted probe's probabilities once `added` is in."""
        values, known = self._rows.values, len(self._basis)
        if added is not None:
            self._basis = _extend(self._basis, values[added])
        residuals = _whitened_residuals(probabilities, self._rows.labels)
        residuals -= (residuals @ self._basis.T) @ self._basis
        probes = np.vstack([residuals, self._basis[known:]])
        products = (values.reshape(-1, len(self._rows)) @ probes.T).reshape(*values.shape[:2], -1).astype(np.float64)
        gradients, overlaps = products[:, :, : len(residuals)], products[:, :, len(residuals) :]
        self._unexplained -= overlaps @ overlaps.transpose(0, 2, 1)
        if values.shape[1] == 1:
            return np.square(gradients[:, 0]).sum(axis=1) / np.maximum(self._unexplained[:, 0, 0], 1e-30)
        return (gradients * np.linalg.solve(self._unexplained, gradients)).sum(axis=(1, 2))


class BilinearScores:
    """Dimension j brings the products u_j v_j, u_j v_S and u_S v_j, taken as uncorrelated once S is projected out."""

    def __init__(self, rows: Rows) -> None:
        self._labels = rows.labels
        self._sides = [rows.values[:, side].copy() for side in (0, 1)]
        self._bases = [np.zeros((0, len(rows)), dtype=np.float32)] * 2
        norms = np.square(rows.values).mean(axis=(1, 2))
        self._ridge = _RIDGE * np.median(norms[norms > 0])

    def after(self, added: int | None, probabilities: np.ndarray) -> np.ndarray:
        for side in (0, 1) if added is not None else ():
            known = len(self._bases[side])
            self._bases[side] = _extend(self._bases[side], self._sides[side][added][None])
            fresh = self._bases[side][known:]
            self._sides[side] -= (self._sides[side] @ fresh.T) @ fresh
        residuals = _whitened_residuals(probabilities, self._labels)
        own = self._sides[0] * self._sides[1]
        own -= own.mean(axis=1, keepdims=True)
        scores = np.square(own @ residuals.T).sum(axis=1) / (np.vecdot(own, own) + self._ridge**2 * own.shape[1])
        for candidates, partners in zip(self._sides, reversed(self._bases), strict=True):
            norms = np.square(candidates) @ np.square(partners).T + self._ridge
            for residual in residuals:
                scores += (np.square(candidates @ (partners * residual).T) / norms).sum(axis=1)
        return scores
