"""The condensed feature set of one task on one layer: the shortest selection that keeps enough of the full probe.

Test rows are never read here.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from core.density import selection
from core.density.spec import SelectionOptions
from core.probes.full_probe import FullProbe, fit_full, has_signal
from core.probes.splits import Splits, prepare
from core.progress import report
from core.tasks import Task

Status = Literal["reached", "not_reached", "no_signal"]


def threshold(base_rate: float, full_accuracy: float, retention: float) -> float:
    """The accuracy to reach is base + retention * (full - base), less a hair so that rounding cannot fail a tie."""
    return base_rate + retention * (full_accuracy - base_rate) - 1e-9


def first_reaching(values: np.ndarray, level: float) -> int | None:
    """The size, from 1, at which `values` first gets to `level`."""
    reached = np.flatnonzero(np.asarray(values) >= level)
    return int(reached[0]) + 1 if len(reached) else None


def status_of(has_signal: bool, size: int | None) -> Status:
    if not has_signal:
        return "no_signal"
    return "not_reached" if size is None else "reached"


@dataclass(frozen=True)
class Condensed:
    full: FullProbe
    has_signal: bool
    path: list[selection.Step]
    dev_hits: np.ndarray
    """The shape is (steps, dev rows)."""
    size: int | None

    @property
    def order(self) -> list[int]:
        return self.path[-1].dimensions


def splits_for(task: Task, vectors: np.ndarray, options: SelectionOptions) -> Splits:
    return prepare(task, vectors, standardize=options.preset != "published", pair_model=options.pair_model)


def select(splits: Splits, options: SelectionOptions) -> Iterator[selection.Step]:
    if options.preset == "published":
        return selection.along(splits.train, selection.by_accuracy([(splits.train, splits.dev)], splits.alive))
    return selection.by_score_test(splits.train, splits.alive)


def condense(splits: Splits, options: SelectionOptions, *, stop_from: int | None = None) -> Condensed:
    """With `stop_from`, stop once the retention ratio is reached and that many dimensions are picked."""
    report(0, "Fitting the full probe")
    full = fit_full(splits.train, splits.dev, C=selection.SUBSET_C if options.preset == "published" else None)
    signal = has_signal(full, splits.train, splits.dev)
    enough = threshold(splits.dev.majority_hits.mean(), full.dev_hits.mean(), options.retention)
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
