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
from core.probes.designs import Design
from core.probes.features import Features
from core.probes.full_probe import C_GRID
from core.probes.losses import MOST_CLASSES_FACTORED

SUBSET_C = 1.0
"""Probes on chosen dimensions use this C, as published, unless one is chosen on the validation set."""
# Accuracy is a step function, so the published search compares fully converged probes.
_EXACT = 1e-8
# Added to squared norms, as a share of the typical one: a copy of a chosen column must score 0, not 0/0.
_RIDGE = 1e-4
_GROWTH_BETWEEN_CHOICES_OF_C = 1.3


class Step(NamedTuple):
    """One step of a selection: the dimensions so far, and the probe on them with its inverse penalty."""

    dimensions: list[int]
    """In the order of their selection."""
    probe: logistic.Probe
    C: float

    def hits(self, rows: Features) -> np.ndarray:
        """Return for each row whether the probe is right."""
        return self.probe.hits(rows, self.dimensions)

    def outcomes(self, rows: Features) -> np.ndarray:
        """Return the probe's results on each row, as (2, rows).

        The first line says whether the probe is right. The second is the row's part in the task's metric, whose
        mean over the rows is the score. For accuracy the two are the same.
        """
        logits = self.probe.logits(rows.design(self.dimensions))
        return np.array([rows.hits(logits), rows.scores(logits)])


class Refitter:
    """Fits the probe on each set of a growing selection, starting from the probe before.

    With a validation set `dev`, C moves along its grid for as long as the loss there falls. The loss is far steadier
    than a score, so the choice hardly flatters the validation scores that decide the set's size.
    """

    def __init__(self, train: Features, C: float = SUBSET_C, dev: Features | None = None) -> None:
        self.train, self._dev, self._chosen_at = train, dev, 0
        self.last = Step([], logistic.prior_probe(train), C)

    def fit(self, dimensions: list[int]) -> Step:
        """Fit the probe on `dimensions`, which extend those of the last step, and return the new step."""
        design = self.train.design(dimensions)
        self.last = self._refitted(self.last._replace(dimensions=dimensions), design, self.last.C)
        if self._dev is not None and len(dimensions) >= _GROWTH_BETWEEN_CHOICES_OF_C * self._chosen_at:
            self._chosen_at = len(dimensions)
            self.last = self._with_best_c(self.last, design, self._dev)
        return self.last

    def _refitted(self, start: Step, design: Design, C: float) -> Step:
        return Step(start.dimensions, logistic.fit(design, self.train, C=C, start=start.probe), C)

    def _with_best_c(self, first: Step, design: Design, dev: Features) -> Step:
        """Move C down its grid, or else up, for as long as the validation loss falls."""
        dev_design = dev.design(first.dimensions)

        def loss_of(step: Step) -> float:
            return dev.means_and_loss(step.probe.logits(dev_design))[1]

        best, least_loss = first, loss_of(first)
        smaller = [C for C in reversed(C_GRID) if first.C > C]
        larger = [C for C in C_GRID if first.C < C]
        for nearest_first in smaller, larger:
            for C in nearest_first:
                other = self._refitted(best, design, C)
                loss = loss_of(other)
                if loss >= least_loss:
                    break
                best, least_loss = other, loss
            if best is not first:  # A smaller C was better, so no larger one is tried.
                break
        return best


def by_score_test(refitter: Refitter, alive: np.ndarray, sizes: Iterable[int] | None = None) -> Iterator[Step]:
    """Yield a step for each size: add the dimensions with the highest score statistics, then refit once.

    Args:
        refitter: Fits the probes. The statistics read only its training rows.
        alive: A mask of the dimensions that may be selected.
        sizes: The growing sizes to stop at. By default every size is tried.
    """
    train, free, added = refitter.train, alive.copy(), list[int]()
    scorer = BilinearScores(train) if train.bilinear else LinearScores(train)
    logits = np.repeat(refitter.last.probe.intercepts[:, None].astype(np.float32), len(train), axis=1)
    for size in sizes or range(1, alive.sum() + 1):
        scores = scorer.add_and_score(added, train.loss.means(logits))
        chosen = refitter.last.dimensions
        added = np.argsort(np.where(free, -scores, np.inf), kind="stable")[: size - len(chosen)].tolist()
        free[added] = False
        step = refitter.fit(chosen + added)
        yield step
        logits = step.probe.logits(train.design(step.dimensions))


def marginal_score_statistics(train: Features) -> np.ndarray:
    """Return each dimension's score statistic while no other is selected."""
    logits = np.repeat(logistic.prior_probe(train).intercepts[:, None].astype(np.float32), len(train), axis=1)
    scorer = BilinearScores(train) if train.bilinear else LinearScores(train)
    return scorer.add_and_score([], train.loss.means(logits))


def by_accuracy(folds: Sequence[tuple[Features, Features]], alive: np.ndarray, *, C: float = SUBSET_C) -> Iterator[int]:
    """Yield dimensions by the published search: refit for every candidate, and add the best on held-out rows.

    Args:
        folds: Pairs of training rows and held-out rows, whose scores are averaged.
        alive: A mask of the dimensions that may be selected.
        C: The inverse penalty of the probes.
    """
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


def fit_prefixes(refitter: Refitter, order: Iterable[int], sizes: Iterable[int] | None = None) -> Iterator[Step]:
    """Fit and yield a probe on the first k dimensions of `order`, for each k of `sizes` or else for every k."""
    picks = map(int, order)
    for size in sizes or count(1):
        chosen = refitter.last.dimensions
        grown = [*chosen, *islice(picks, size - len(chosen))]
        if len(grown) < size:
            return
        yield refitter.fit(grown)


def _whitened_residuals(probabilities: np.ndarray, rows: Features) -> np.ndarray:
    """Return the residuals, transformed so that squared gradients can simply be summed over the classes."""
    if rows.classes > MOST_CLASSES_FACTORED:
        spreads = np.sqrt(rows.loss.diagonal_curvature(probabilities, rows.weights)).astype(np.float32)
        return rows.residuals(probabilities) / spreads[:, None]
    curvature, basis = rows.loss.curvature(probabilities, rows.weights)
    return (basis / np.sqrt(curvature)).T.astype(np.float32) @ rows.residuals(probabilities)


def _extend(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Extend the orthonormal rows of `basis` by what is new in `columns` (Gram-Schmidt)."""
    new, found = columns - (columns @ basis.T) @ basis, 0
    for place, length in enumerate(np.linalg.norm(columns, axis=1)):
        fresh = new[place] - (new[:found] @ new[place]) @ new[:found]
        norm = np.linalg.norm(fresh)
        if norm > 1e-3 * length and len(basis) + found < basis.shape[1]:
            new[found], found = fresh / norm, found + 1
    return np.vstack([basis, new[:found]])


class LinearScores:
    """The score statistics for a linear probe, in which a dimension has one feature or a few that go together."""

    def __init__(self, rows: Features) -> None:
        self._rows = rows
        self._basis = np.zeros((0, len(rows)), dtype=np.float32)
        self._unexplained = np.vecdot(rows.values[:, :, None], rows.values[:, None]).astype(np.float64)
        norms = np.diagonal(self._unexplained, axis1=1, axis2=2)
        self._unexplained += _RIDGE * np.median(norms[norms > 0]) * np.eye(norms.shape[1])

    def add_and_score(self, added: list[int], probabilities: np.ndarray) -> np.ndarray:
        """Add dimensions to the selected ones, and return every dimension's statistic given all that are selected.

        Args:
            added: The dimensions that were selected since the last call.
            probabilities: The outputs of the probe that was refitted with them, on the training rows.
        """
        values, known = self._rows.values, len(self._basis)
        self._basis = _extend(self._basis, values[added].reshape(-1, len(self._rows)))
        residuals = _whitened_residuals(probabilities, self._rows)
        residuals -= (residuals @ self._basis.T) @ self._basis
        # One product gives each feature's gradient, and its overlap with what the added dimensions newly explain.
        directions = np.vstack([residuals, self._basis[known:]])
        products = values.reshape(-1, len(self._rows)) @ directions.T
        products = products.reshape(*values.shape[:2], -1).astype(np.float64)
        gradients, overlaps = products[:, :, : len(residuals)], products[:, :, len(residuals) :]
        self._unexplained -= overlaps @ overlaps.transpose(0, 2, 1)
        if values.shape[1] == 1:
            return np.square(gradients[:, 0]).sum(axis=1) / np.maximum(self._unexplained[:, 0, 0], 1e-30)
        return (gradients * np.linalg.solve(self._unexplained, gradients)).sum(axis=(1, 2))


class BilinearScores:
    """The score statistics for a bilinear probe.

    With S selected, dimension j adds the products u_j v_j, u_j v_S and u_S v_j. They are taken as uncorrelated once S
    is projected out.
    """

    def __init__(self, rows: Features) -> None:
        self._rows = rows
        self._sides = [rows.values[:, side].copy() for side in (0, 1)]
        self._bases = [np.zeros((0, len(rows)), dtype=np.float32)] * 2
        norms = np.square(rows.values).mean(axis=(1, 2))
        self._ridge = _RIDGE * np.median(norms[norms > 0])

    def add_and_score(self, added: list[int], probabilities: np.ndarray) -> np.ndarray:
        """Add dimensions to the selected ones and return the statistics, as `LinearScores.add_and_score` does."""
        for side in 0, 1:
            known = len(self._bases[side])
            self._bases[side] = _extend(self._bases[side], self._sides[side][added])
            fresh = self._bases[side][known:]
            self._sides[side] -= (self._sides[side] @ fresh.T) @ fresh
        residuals = _whitened_residuals(probabilities, self._rows)
        diagonal = self._sides[0] * self._sides[1]
        diagonal -= diagonal.mean(axis=1, keepdims=True)
        scores = np.square(diagonal @ residuals.T).sum(axis=1) / (
            np.vecdot(diagonal, diagonal) + self._ridge**2 * diagonal.shape[1]
        )
        for candidates, partners in zip(self._sides, reversed(self._bases), strict=True):
            norms = np.square(candidates) @ np.square(partners).T + self._ridge
            for residual in residuals:
                scores += (np.square(candidates @ (partners * residual).T) / norms).sum(axis=1)
        return scores
