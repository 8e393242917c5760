"""Greedy forward selection. Each search yields its picks one by one, so the caller decides where to stop.

The default search ranks every candidate at once by the score statistic of Rao (1948), g' H^-1 g. Here g is the loss
gradient against the part of a candidate that the chosen dimensions do not explain, and H is its curvature. One pass
over the matrix at each step replaces one refit for each candidate.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from core.probes import logistic
from core.probes.features import Rows
from core.probes.full_probe import C_GRID

SUBSET_C = 1.0
"""Probes on chosen dimensions use this C, as published, unless dev rows choose one."""
# Accuracy is a step function, so the published search compares fully converged probes.
_EXACT = 1e-8
# Added to squared norms, as a share of the typical one: a copy of a chosen column must score 0, not 0/0.
_RIDGE = 1e-4
_GROWTH_BETWEEN_CHOICES_OF_C = 1.3


class Step(NamedTuple):
    dimensions: list[int]
    """They stand in the order in which they were picked."""
    probe: logistic.Probe
    C: float

    def hits(self, rows: Rows) -> np.ndarray:
        return self.probe.hits(rows, self.dimensions)

    def outcomes(self, rows: Rows) -> np.ndarray:
        """The shape is (2, rows): the hits, and the rows' values under their metric."""
        logits = self.probe.logits(rows.design(self.dimensions))
        return np.array([rows.hits(logits), rows.scores(logits)])


class Refitter:
    """Fits the probe on each set of a growing selection, starting from the one before.

    With `dev`, C moves along its grid for as long as the dev loss falls. The loss is far steadier than a score, so
    the choice hardly flatters the dev scores that decide the set's size.
    """

    def __init__(self, train: Rows, C: float = SUBSET_C, dev: Rows | None = None) -> None:
        self.train, self._dev, self._chosen_at = train, dev, 0
        self.last = Step([], logistic.prior_probe(train), C)

    def fit(self, dimensions: list[int]) -> Step:
        design = self.train.design(dimensions)

        def fitted(C: float, start: Step) -> Step:
            return Step(dimensions, logistic.fit(design, self.train, C=C, start=start.probe), C)

        self.last = fitted(self.last.C, self.last)
        if (dev := self._dev) is not None and len(dimensions) >= _GROWTH_BETWEEN_CHOICES_OF_C * self._chosen_at:
            self._chosen_at, dev_design = len(dimensions), dev.design(dimensions)

            def loss_of(step: Step) -> float:
                return dev.means_and_loss(step.probe.logits(dev_design))[1]

            first, least = self.last, loss_of(self.last)
            for values in [C for C in reversed(C_GRID) if first.C > C], [C for C in C_GRID if first.C < C]:
                for C in values if self.last is first else ():
                    if (loss := loss_of(other := fitted(C, self.last))) >= least:
                        break
                    self.last, least = other, loss
        return self.last


def by_score_test(refitter: Refitter, alive: np.ndarray, sizes: Iterable[int] | None = None) -> Iterator[Step]:
    """Add the dimensions with the highest score statistics up to the next size, then refit once.

    The statistics read only training rows. By default every size is tried.
    """
    train, free, added = refitter.train, alive.copy(), list[int]()
    scorer = BilinearScores(train) if train.bilinear else LinearScores(train)
    logits = np.repeat(refitter.last.probe.intercepts[:, None].astype(np.float32), len(train), axis=1)
    for size in sizes or range(1, alive.sum() + 1):
        scores, chosen = scorer.after(added, train.loss.means(logits)), refitter.last.dimensions
        added = np.argsort(np.where(free, -scores, np.inf), kind="stable")[: size - len(chosen)].tolist()
        free[added] = False
        yield (step := refitter.fit(chosen + added))
        logits = step.probe.logits(train.design(step.dimensions))


def first_statistics(train: Rows) -> np.ndarray:
    """Each dimension's score statistic with no other chosen."""
    logits = np.repeat(logistic.prior_probe(train).intercepts[:, None].astype(np.float32), len(train), axis=1)
    return (BilinearScores(train) if train.bilinear else LinearScores(train)).after([], train.loss.means(logits))


def by_accuracy(folds: Sequence[tuple[Rows, Rows]], alive: np.ndarray, *, C: float = SUBSET_C) -> Iterator[int]:
    """The published search: refit for every candidate, and add the one with the best mean held-out score."""
    chosen: list[int] = []
    probes = [logistic.prior_probe(train) for train, _ in folds]
    while len(chosen) < alive.sum():
        best = (-np.inf, 0, probes)
        for candidate in np.setdiff1d(np.flatnonzero(alive), chosen).tolist():
            dimensions = [*chosen, candidate]
            refitted = [
                logistic.fit(train.design(dimensions), train, C=C, start=probe, tolerance=_EXACT)
                for probe, (train, _) in zip(probes, folds, strict=True)
            ]
            accuracy = np.mean(
                [p.scores(held, dimensions).mean() for p, (_, held) in zip(refitted, folds, strict=True)]
            )
            if accuracy > best[0] + 1e-12:
                best = (float(accuracy), candidate, refitted)
        _, pick, probes = best
        chosen.append(pick)
        yield pick


def along(refitter: Refitter, order: Iterable[int], sizes: Iterable[int] | None = None) -> Iterator[Step]:
    """The probes on the prefixes of an order that was decided elsewhere."""
    picks = map(int, order)
    for size in sizes or count(1):
        chosen = refitter.last.dimensions
        if len(grown := [*chosen, *islice(picks, size - len(chosen))]) < size:
            return
        yield refitter.fit(grown)


def _whitened_residuals(probabilities: np.ndarray, rows: Rows) -> np.ndarray:
    """Residuals turned so that squared gradients can simply be summed over classes."""
    curvature, basis = rows.loss.curvature(probabilities, rows.weights)
    return (basis / np.sqrt(curvature)).T.astype(np.float32) @ rows.residuals(probabilities)


def _extend(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`basis`, orthonormal rows, plus what is new in `columns`."""
    new, found = columns - (columns @ basis.T) @ basis, 0
    for place, length in enumerate(np.linalg.norm(columns, axis=1)):
        fresh = new[place] - (new[:found] @ new[place]) @ new[:found]
        if (norm := np.linalg.norm(fresh)) > 1e-3 * length and len(basis) + found < basis.shape[1]:
            new[found], found = fresh / norm, found + 1
    return np.vstack([basis, new[:found]])


class LinearScores:
    """The score statistic where a dimension has one feature, or a few that are chosen together."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._basis = np.zeros((0, len(rows)), dtype=np.float32)
        self._unexplained = np.vecdot(rows.values[:, :, None], rows.values[:, None]).astype(np.float64)
        norms = np.diagonal(self._unexplained, axis1=1, axis2=2)
        self._unexplained += _RIDGE * np.median(norms[norms > 0]) * np.eye(norms.shape[1])

    def after(self, added: list[int], probabilities: np.ndarray) -> np.ndarray:
        """The statistic of each dimension, given the refitted probe's probabilities once those `added` are in."""
        values, known = self._rows.values, len(self._basis)
        self._basis = _extend(self._basis, values[added].reshape(-1, len(self._rows)))
        residuals = _whitened_residuals(probabilities, self._rows)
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
        self._rows = rows
        self._sides = [rows.values[:, side].copy() for side in (0, 1)]
        self._bases = [np.zeros((0, len(rows)), dtype=np.float32)] * 2
        norms = np.square(rows.values).mean(axis=(1, 2))
        self._ridge = _RIDGE * np.median(norms[norms > 0])

    def after(self, added: list[int], probabilities: np.ndarray) -> np.ndarray:
        for side in 0, 1:
            known = len(self._bases[side])
            self._bases[side] = _extend(self._bases[side], self._sides[side][added])
            fresh = self._bases[side][known:]
            self._sides[side] -= (self._sides[side] @ fresh.T) @ fresh
        residuals = _whitened_residuals(probabilities, self._rows)
        own = self._sides[0] * self._sides[1]
        own -= own.mean(axis=1, keepdims=True)
        scores = np.square(own @ residuals.T).sum(axis=1) / (np.vecdot(own, own) + self._ridge**2 * own.shape[1])
        for candidates, partners in zip(self._sides, reversed(self._bases), strict=True):
            norms = np.square(candidates) @ np.square(partners).T + self._ridge
            for residual in residuals:
                scores += (np.square(candidates @ (partners * residual).T) / norms).sum(axis=1)
        return scores
