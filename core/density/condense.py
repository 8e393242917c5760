"""The full probe and the selection path of one task on one layer. Test rows are never read here."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from core.density import retention, search
from core.density.spec import SelectionOptions
from core.probes.full import FullProbe, fit_full, has_signal
from core.probes.splits import Splits, prepare
from core.progress import report
from core.tasks import Task


@dataclass(frozen=True)
class Condensed:
    full: FullProbe
    has_signal: bool
    path: list[search.Step]
    dev_hits: np.ndarray
    """(steps, dev rows)"""
    size: int | None

    @property
    def status(self) -> retention.Status:
        return retention.status_of(self.has_signal, self.size)

    @property
    def order(self) -> list[int]:
        return self.path[-1].dimensions


def splits_for(task: Task, vectors: np.ndarray, options: SelectionOptions) -> Splits:
    return prepare(task, vectors, standardize=options.preset != "published", pair_model=options.pair_model)


def select(splits: Splits, options: SelectionOptions) -> Iterator[search.Step]:
    if options.preset == "published":
        return search.along(splits.train, search.by_accuracy([(splits.train, splits.dev)], splits.alive))
    return search.by_score_test(splits.train, splits.alive)


def condense(splits: Splits, options: SelectionOptions, *, stop_from: int | None = None) -> Condensed:
    """With `stop_from`, stop once the retention ratio is reached and that many dimensions are picked."""
    report(0, "Fitting the full probe")
    full = fit_full(splits.train, splits.dev, C=search.SUBSET_C if options.preset == "published" else None)
    signal = has_signal(full, splits.train, splits.dev)
    enough = retention.threshold(splits.dev.majority_hits.mean(), full.dev_hits.mean(), options.retention)
    path, dev_hits, size = [], [], None
    for step in islice(select(splits, options), options.max_dims):
        path.append(step)
        dev_hits.append(step.hits(splits.dev))
        if signal and size is None and dev_hits[-1].mean() >= enough:
            size = len(path)
        if stop_from is not None and (size or not signal) and len(path) >= stop_from:
            break
        report(0.3 + 0.7 * len(path) / options.max_dims, "Selecting dimensions")
    return Condensed(full, signal, path, np.array(dev_hits), size)
