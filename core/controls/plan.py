"""From a grid to portions of work, and what they cost."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from core.analysis import Frozen, TaskJob
from core.controls.probe import Shape, Training
from core.controls.spec import Grid
from core.controls.training import looks
from core.encoders.encode import width_of

# Portions are cut by these and not by the task at hand, so that they are the same on any machine.
_PORTION_WORK = 5e8
_PORTION_PROBES = 400
_USUAL_FEATURES, _USUAL_CLASSES = 768, 16

# Seconds on one core of a recent server.
_STACK_STEP, _FEED_STEP, _ADAM, _MULTIPLY_ADD, _PREPARE = 1.6e-4, 5e-5, 1e-9, 3.5e-11, 2e-8


class Planned(NamedTuple):
    training: Training
    checkpoints: tuple[int, ...]

    @property
    def stack(self) -> tuple[Shape, int]:
        """Runs that agree in this train together."""
        return self.training.shape, self.checkpoints[-1]


class Portion(Frozen):
    runs: tuple[Planned, ...]

    def stacks(self) -> Iterator[list[Planned]]:
        return (list(runs) for _, runs in groupby(self.runs, key=lambda run: run.stack))


class Size(NamedTuple):
    train: int
    rows: int
    features: int
    classes: int


@lru_cache(maxsize=256)
def size_of(job: TaskJob) -> Size:
    task = job.load()
    features = width_of(task, job.encoder) * (4 if task.is_pair else 1)
    return Size(int(task.in_split("train").sum()), len(task.rows), features, len(task.classes) or 1)


def planned_runs(grid: Grid, *, train_rows: int, seed: int) -> list[Planned]:
    """The runs are sorted, so that a stack's members, and among them those with the same batches, are neighbours."""
    axes = list(grid.axes().values())
    numbers = np.arange(grid.size)
    if grid.size < grid.grid_size:
        numbers = np.random.default_rng(seed).choice(grid.grid_size, grid.size, replace=False)
    steps_of: dict[Training, set[int]] = {}
    for places in zip(*np.unravel_index(numbers, [len(axis) for axis in axes]), strict=True):
        *fields, steps = (axis[place] for axis, place in zip(axes, places, strict=True))
        training = Training(*fields)
        # Sizes beyond the data are all one probe, which must not count several times.
        training = training._replace(train_size=min(training.train_size or train_rows, train_rows))
        steps_of.setdefault(training, set()).add(steps)
    runs = [Planned(training, tuple(sorted(steps))) for training, steps in steps_of.items()]
    return sorted(runs, key=lambda run: (run.stack, run.training))


def portions(runs: list[Planned]) -> list[Portion]:
    """Each portion is some seconds of work: what an interruption can lose, and how often the plots fill."""
    cut: list[list[Planned]] = [[]]
    work = probes = 0
    for run in runs:
        if work > _PORTION_WORK or probes >= _PORTION_PROBES:
            cut.append([])
            work = probes = 0
        cut[-1].append(run)
        work += run.training.shape.parameters(_USUAL_FEATURES, _USUAL_CLASSES) * run.checkpoints[-1]
        probes += len(run.checkpoints)
    return [Portion(runs=tuple(each)) for each in cut]


def training_seconds(portion: Portion, size: Size, *, batch_size: int, fits: int, inputs: int) -> float:
    """Each run is trained `fits` times, in stacks over `inputs` different matrices."""
    seconds = inputs * (0.05 + size.rows * size.features * _PREPARE)
    for runs in portion.stacks():
        shape, steps = runs[0].stack
        feeds = len({(run.training.seed, run.training.train_size, run.training.dropout) for run in runs})
        passes = len(looks(steps)) / 3 + len({step for run in runs for step in run.checkpoints}) * 2 / 3
        each = steps * (_ADAM + 2 * batch_size * _MULTIPLY_ADD) + passes * size.rows * _MULTIPLY_ADD
        seconds += inputs * steps * (_STACK_STEP * (1 + shape.depth / 2) + feeds * _FEED_STEP)
        seconds += fits * len(runs) * shape.parameters(size.features, size.classes) * each
    return seconds
