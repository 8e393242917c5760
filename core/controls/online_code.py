"""Description length by the online code (Voita and Titov 2020, arXiv:2003.12298).

The training labels are sent in blocks. The first is sent with a uniform code, and each later one with a probe that
was trained on all the blocks before it. The length is the sum of -log2 q(label | vector) over the rows. The probe is
the same for every layer and every sweep, so that lengths can be compared.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from core.analysis import Tables, TaskJob
from core.controls import baselines
from core.controls.data import ProbeData
from core.controls.plan import Hyperparameters, PlannedRun, Portion, data_size, steps_for, training_work
from core.controls.spec import Shape
from core.controls.training import Routine, train
from core.costs import Work
from core.errors import InputError
from core.probes.splits import require_rows
from core.probes.statistics import bootstrap_means, with_interval

_BLOCK_SHARES = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.0625, 0.125, 0.25, 0.5, 1)
# One pair is chosen on the validation set for each block. The high rate is for a signal in a few dimensions.
_RATES_AND_DECAYS = ((0.001, 0.001), (0.001, 0.03), (0.001, 1.0), (0.01, 0.001), (0.01, 0.03))
_ROUTINE = Routine(batch_size=64, early_stopping=True, start_at_base_rate=True)
_MIN_STEPS = 512


def block_ends(rows: int, groups: np.ndarray | None = None) -> list[int]:
    """Return the row at which each block ends, exclusively.

    A block takes whole `groups`, whose rows must be adjacent. Otherwise a probe would be rewarded for remembering a
    row whose repeats lie in the next block.
    """
    ends = np.array([min(rows, max(2, round(share * rows))) for share in _BLOCK_SHARES])
    if groups is not None:
        boundaries = np.append(np.flatnonzero(np.diff(groups)) + 1, rows)
        ends = boundaries[boundaries.searchsorted(ends)]
    return np.unique(ends).tolist()


def _planned_runs(ends: list[int]) -> tuple[PlannedRun, ...]:
    """List a run for each prefix of blocks and each pair of learning rate and weight decay."""
    steps = steps_for(ends[-1], _ROUTINE.batch_size, at_least=_MIN_STEPS)
    return tuple(
        PlannedRun(Hyperparameters(Shape("linear"), train_size=end, learning_rate=rate, weight_decay=decay), (steps,))
        for end in ends[:-1]
        for rate, decay in _RATES_AND_DECAYS
    )


def work(job: TaskJob) -> Work:
    """Count the work of `compute`."""
    size = data_size(job)
    return training_work(Portion(runs=_planned_runs(block_ends(size.train_rows))), size, batch_size=_ROUTINE.batch_size)


def compute(job: TaskJob) -> Tables:
    """Return one layer's description length, beside those of a uniform code and of a code from label frequencies."""
    require_rows(job.load())
    data = ProbeData(job)
    layout, labels = data.layout, data.labels()
    rows, groups = layout.train.stop, data.groups(layout.train)
    ends = block_ends(rows, groups)
    runs = _planned_runs(ends)
    if not runs:
        raise InputError(
            f"The training rows of {job.task.name} all depend on one another, so they have no online code. "
            "Add other rows, or switch the description length off."
        )
    settings, targets = [run.settings for run in runs], np.stack([labels] * len(runs))
    ((_, scores),) = train(settings, data.inputs(), targets, layout, runs[0].checkpoints, _ROUTINE)
    bits = scores.bits.reshape(len(ends) - 1, len(_RATES_AND_DECAYS), -1)
    best_of_block = bits[:, :, layout.dev].mean(axis=2).argmin(axis=1)

    uniform = baselines.uniform_bits(labels, layout.outputs)
    with_probe, with_frequencies = np.full((2, rows), uniform)
    for block, (start, end) in enumerate(pairwise(ends)):
        with_probe[start:end] = bits[block, best_of_block[block], start:end]
        with_frequencies[start:end] = baselines.prior_bits(labels[start:end], labels[:start], layout.outputs)
    resampled = rows * bootstrap_means(with_probe, groups, seed=job.seed)[:, 0]
    row = {
        **job.names(job.encoder.layers[0]),
        **with_interval("description_length", with_probe.sum(), resampled),
        "frequency_length": with_frequencies.sum(),
        "uniform_length": rows * uniform,
    }
    return {"codes": pd.DataFrame([row])}
