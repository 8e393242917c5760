"""Turn a grid into training runs, divide those into portions, and count their work."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from math import ceil
from typing import NamedTuple

import numpy as np

from core.analysis import Frozen, TaskJob
from core.controls.spec import DEFAULT_STEPS, ControlsSpec, Shape
from core.costs import Work
from core.encoders.encode import width_of

_MIN_EPOCHS = 2
_FIRST_VALIDATION_STEP = 16
# A portion is sized for a typical task and not for the one at hand, so that planning needs no encoder.
_PORTION_PARAMETER_UPDATES = 5e8
_PORTION_PROBES = 400
_TYPICAL_FEATURES, _TYPICAL_CLASSES = 768, 16
# One update of a stack takes about a tenth of the Python code that the cost model calls a step.
_PYTHON_STEPS_PER_UPDATE = 0.1
_PASSES_TO_SCALE_INPUTS = 40
# Narrow matrix products reach about half the speed of a transformer's.
_FLOPS_PER_MULTIPLY_ADD = 4


class Hyperparameters(NamedTuple):
    """The settings of one training run. Probes that differ only in their steps are checkpoints of one run."""

    shape: Shape
    seed: int = 0
    train_size: int | None = None
    """The number of training rows. None means all."""
    dropout: float = 0.0
    learning_rate: float = 1e-3
    weight_decay: float = 0.0


class PlannedRun(NamedTuple):
    """A training run, and the steps at which it is scored."""

    settings: Hyperparameters
    checkpoints: tuple[int, ...]

    @property
    def stack_key(self) -> tuple[Shape, int]:
        """The shape and the last step. Runs that share both are trained as one stacked tensor."""
        return self.settings.shape, self.checkpoints[-1]


class Portion(Frozen):
    """The training runs of one cell."""

    runs: tuple[PlannedRun, ...]

    def stacks(self) -> Iterator[list[PlannedRun]]:
        """Yield the runs that can be trained together."""
        return (list(runs) for _, runs in groupby(self.runs, key=lambda run: run.stack_key))


class DataSize(NamedTuple):
    """The size of the matrix that a job's probes read."""

    train_rows: int
    rows: int
    features: int
    outputs: int


@lru_cache(maxsize=256)
def data_size(job: TaskJob) -> DataSize:
    """Return the size of a job's inputs, without encoding them."""
    task = job.load()
    features = width_of(task, job.encoder) * (4 if task.is_pair else 1)
    return DataSize(int(task.in_split("train").sum()), len(task.rows), features, len(task.classes) or 1)


def steps_for(train_rows: int, batch_size: int, *, at_least: int) -> int:
    """Return the number of steps in two epochs, or `at_least` if that is more."""
    return max(at_least, ceil(_MIN_EPOCHS * train_rows / batch_size))


def validation_steps(last_step: int) -> set[int]:
    """Return the steps 16, 32, 64, ...

    at which early stopping checks. They are fixed, so no probe depends on its grid.
    """
    doubling = (_FIRST_VALIDATION_STEP << power for power in range(last_step.bit_length()))
    return {step for step in doubling if step <= last_step}


def planned_runs(spec: ControlsSpec, *, train_rows: int) -> list[PlannedRun]:
    """List the grid's training runs, sorted so that those with the same shape and the same batches are neighbours."""
    axes = list(spec.axes(steps_for(train_rows, spec.batch_size, at_least=DEFAULT_STEPS)).values())
    probes = np.arange(spec.size)
    if spec.size < spec.grid_size:
        probes = np.random.default_rng(spec.seed).choice(spec.grid_size, spec.size, replace=False)
    checkpoints: dict[Hyperparameters, set[int]] = {}
    for indices in zip(*np.unravel_index(probes, [len(axis) for axis in axes]), strict=True):
        *fields, steps = (axis[index] for axis, index in zip(axes, indices, strict=True))
        settings = Hyperparameters(*fields)
        # All sizes beyond the data give the same probe, which must count only once.
        settings = settings._replace(train_size=min(settings.train_size or train_rows, train_rows))
        checkpoints.setdefault(settings, set()).add(steps)
    runs = [PlannedRun(settings, tuple(sorted(steps))) for settings, steps in checkpoints.items()]
    return sorted(runs, key=lambda run: (run.stack_key, run.settings))


def portions(runs: list[PlannedRun]) -> list[Portion]:
    """Divide the runs into portions of a few seconds, which is all that an interruption can then lose."""
    divided: list[list[PlannedRun]] = [[]]
    updates = probes = 0
    for run in runs:
        if updates > _PORTION_PARAMETER_UPDATES or probes >= _PORTION_PROBES:
            divided.append([])
            updates = probes = 0
        divided[-1].append(run)
        updates += run.settings.shape.parameters(_TYPICAL_FEATURES, _TYPICAL_CLASSES) * run.checkpoints[-1]
        probes += len(run.checkpoints)
    return [Portion(runs=tuple(each)) for each in divided]


def training_work(portion: Portion, size: DataSize, *, batch_size: int, fits: int = 1, matrices: int = 1) -> Work:
    """Count the work of training each of a portion's runs `fits` times, over this many different input `matrices`."""
    work = matrices * Work(elements=_PASSES_TO_SCALE_INPUTS * size.rows * size.features)
    for runs in portion.stacks():
        shape, steps = runs[0].stack_key
        parameters = fits * len(runs) * shape.parameters(size.features, size.outputs)
        checkpoints = {step for run in runs for step in run.checkpoints}
        # Early stopping scores one of the three splits, and a checkpoint the other two.
        scored_rows = size.rows * (len(validation_steps(steps)) + 2 * len(checkpoints)) / 3
        work += Work(
            flops=_FLOPS_PER_MULTIPLY_ADD * parameters * (2 * steps * batch_size + scored_rows),
            elements=2 * parameters * steps,
            steps=matrices * steps * _PYTHON_STEPS_PER_UPDATE * (1 + shape.depth / 2),
        )
    return work
