"""The condensed feature set of one task on one layer: the shortest selection that retains enough of the full probe.

Test rows are never read here.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

import numpy as np

from core.density import selection
from core.density.spec import EVERY_SIZE_UP_TO, DensityOptions, SelectionOptions
from core.probes.full_probe import FullProbe, fit_full, signal_level, signal_p
from core.probes.splits import Splits, prepare
from core.progress import report
from core.tasks import Task

Status = Literal["reached", "not_reached", "no_signal"]
_GROWTH, _GROWTH_ONCE_REACHED = 1.15, 1.5


def threshold(base_rate: float, full_score: float, retention: float) -> float:
    """Return the score to reach, base + retention * (full - base), less a hair so that rounding cannot fail a tie."""
    return base_rate + retention * (full_score - base_rate) - 1e-9


def first_reaching(values: np.ndarray, level: float) -> int | None:
    """Return the position, counted from 1, of the first value that reaches `level`, or None."""
    reached = np.flatnonzero(np.asarray(values) >= level)
    return int(reached[0]) + 1 if len(reached) else None


def status_of(has_signal: bool, size: int | None) -> Status:
    """Say whether a condensed set was found, and if not, why."""
    if not has_signal:
        return "no_signal"
    return "not_reached" if size is None else "reached"


@dataclass(frozen=True)
class Condensed:
    """The result of a search for a condensed set: the full probe, and the probe at each step."""

    full: FullProbe
    signal_p: float
    """The p-value of the test that the full probe beats the base rate."""
    path: list[selection.Step]
    dev_outcomes: np.ndarray
    """Each step's hits and row values on the validation set, as (steps, 2, rows)."""
    size: int | None
    """The size of the condensed set, or None if there is no signal or the search stopped first."""
    ends_in_full: bool = False
    """Whether the last step is the full probe itself."""

    @property
    def has_signal(self) -> bool:
        """Whether the full probe clearly beats the base rate, if it is the only one tried."""
        return self.signal_p < signal_level(1)

    @property
    def order(self) -> list[int]:
        """The selected dimensions, in the order of their selection."""
        return self.path[-1].dimensions

    @property
    def sizes(self) -> list[int]:
        """The number of dimensions at each step."""
        return [len(step.dimensions) for step in self.path]

    def step_at(self, size: int) -> selection.Step:
        """Return the step with this many dimensions."""
        return self.path[self.sizes.index(size)]


def splits_for(task: Task, vectors: np.ndarray, options: DensityOptions, unit_width: int = 1) -> Splits:
    """Scale and split a task's vectors as the options ask. The arguments are those of `prepare`."""
    standardize, scoring = options.preset != "published", options.scoring(task)
    return prepare(
        task, vectors, standardize=standardize, pair_model=options.pair_model, scoring=scoring, unit_width=unit_width
    )


def refitter_for(splits: Splits, options: SelectionOptions) -> selection.Refitter:
    """Return a refitter that chooses C on the validation set if the options ask for that."""
    return selection.Refitter(splits.train, dev=splits.dev if options.chooses_c() else None)


def select(
    splits: Splits, options: SelectionOptions, sizes: Iterable[int], refitter: selection.Refitter | None = None
) -> Iterator[selection.Step]:
    """Yield the selected dimensions and their probe for each of the growing `sizes`, as far as there are dimensions."""
    refitter, width = refitter or refitter_for(splits, options), splits.alive.sum()
    sizes = takewhile(lambda size: size <= width, sizes)
    if options.preset == "published":
        return selection.fit_prefixes(
            refitter, selection.by_accuracy([(splits.train, splits.dev)], splits.alive), sizes
        )
    return selection.by_score_test(refitter, splits.alive, sizes)


def condense(
    splits: Splits, options: SelectionOptions, *, stop_from: int | None = None, full: FullProbe | None = None
) -> Condensed:
    """Add dimensions step by step, and find the first set that retains enough of the full probe's gain.

    The gain is measured on the validation set. Without `max_dims` the path ends in the full probe, so that every
    retention ratio is reached.

    Args:
        splits: The features. The test rows are not read.
        options: The method, the retention ratio and the largest size.
        stop_from: Stop once the ratio is reached and this many steps are taken. With None the search goes on.
        full: The probe on all dimensions, if it is fitted already.
    """
    report(0, "Fitting the full probe")
    full = full or fit_full(splits.train, splits.dev, C=None if options.tunes_full_probe() else selection.SUBSET_C)
    p = signal_p(full, splits.train, splits.dev)
    signal, width = p < signal_level(1), int(splits.alive.sum())
    enough = threshold(splits.dev.base_scores.mean(), full.dev_scores.mean(), options.retention)
    last = min(options.max_dims or (width if signal else EVERY_SIZE_UP_TO), width)
    ends_in_full = last == width and (options.chooses_c() or not options.max_dims)
    path, outcomes, size = list[selection.Step](), [], None

    def sizes() -> Iterator[int]:
        tried = 0
        while tried < last:
            if tried < EVERY_SIZE_UP_TO or options.max_dims:
                tried += 1
            else:
                tried = min(round(tried * (_GROWTH_ONCE_REACHED if size else _GROWTH)), last)
            if not (ends_in_full and tried == width):
                yield tried

    def steps() -> Iterator[selection.Step]:
        yield from select(splits, options, sizes())
        if ends_in_full:
            yield _full_probe_as_step(full, path[-1].dimensions if path else [], splits)

    for step in steps():
        path.append(step)
        outcomes.append(step.outcomes(splits.dev))
        if signal and size is None and outcomes[-1][1].mean() >= enough:
            size = len(step.dimensions)
        if stop_from is not None and (size or not signal) and len(path) >= stop_from:
            break
        report(0.3 + 0.7 * math.sqrt(len(step.dimensions) / last), "Selecting dimensions")
    return Condensed(full, p, path, np.array(outcomes), size, ends_in_full and len(path[-1].dimensions) == width)


def _full_probe_as_step(full: FullProbe, picked: list[int], splits: Splits) -> selection.Step:
    """Return the full probe as the last step of a selection, with the remaining dimensions added."""
    order = [*picked, *np.setdiff1d(np.flatnonzero(splits.alive), picked).tolist()]
    weights = full.probe.weights[:, order]
    return selection.Step(
        order, replace(full.probe, weights=weights[:, :, order] if splits.train.bilinear else weights), full.C
    )
