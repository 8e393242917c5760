"""Greedy forward selection. Each search yields its picks one by one, so the caller decides where to stop."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from core.density.score_test import BilinearScores, LinearScores
from core.probes import logistic
from core.probes.features import Rows

SUBSET_C = 1.0
"""For probes on chosen dimensions, as published. They are too small to overfit much."""
# Accuracy is a step function, so the published search compares fully converged probes.
_EXACT = 1e-8


class Step(NamedTuple):
    dimensions: list[int]
    """In the order picked."""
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
