"""Description length by the online code (Voita and Titov 2020, arXiv:2003.12298).

The first block of training labels is sent with a uniform code. Each later block is sent with a probe trained on all
the blocks before it. The probe is the same for every layer and every sweep, so that lengths can be compared.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from core.analysis import Tables, TaskJob
from core.controls import codes
from core.controls.data import Data
from core.controls.plan import Planned, Portion, size_of, training_seconds
from core.controls.probe import Shape, Training
from core.controls.training import Routine, train
from core.probes.splits import require_rows
from core.probes.statistics import bootstrap_means, with_interval

_SHARES = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.0625, 0.125, 0.25, 0.5, 1)
# Learning rate and weight decay; dev picks one for each block. The long steps are for signal in a few dimensions.
_SETTINGS = ((0.001, 0.001), (0.001, 0.03), (0.001, 1.0), (0.01, 0.001), (0.01, 0.03))
_ROUTINE = Routine(batch_size=64, early_stopping=True, start_at_base_rate=True)
_LEAST_STEPS, _PASSES = 512, 4


def block_ends(rows: int) -> list[int]:
    return sorted({min(rows, max(2, round(share * rows))) for share in _SHARES})


def _runs(rows: int) -> tuple[Planned, ...]:
    ends = block_ends(rows)
    steps = max(_LEAST_STEPS, _PASSES * rows // 2 // _ROUTINE.batch_size)
    return tuple(
        Planned(Training(Shape("linear"), train_size=end, learning_rate=rate, weight_decay=decay), (steps,))
        for end in ends[:-1]
        for rate, decay in _SETTINGS
    )


def seconds(job: TaskJob) -> float:
    size = size_of(job)
    return training_seconds(Portion(runs=_runs(size.train)), size, batch_size=_ROUTINE.batch_size, fits=1, inputs=1)


def compute(job: TaskJob) -> Tables:
    require_rows(job.load())
    data = Data(job)
    layout, labels = data.layout, data.labels()
    rows, ends, runs = layout.train.stop, block_ends(layout.train.stop), _runs(layout.train.stop)
    trainings, targets = [run.training for run in runs], np.stack([labels] * len(runs))
    ((_, scores),) = train(trainings, data.inputs(), targets, layout, runs[0].checkpoints, _ROUTINE)
    best = scores.bits[:, layout.dev].mean(axis=1).reshape(-1, len(_SETTINGS)).argmin(axis=1)

    with_probe, with_frequencies = np.full((2, rows), uniform := float(codes.uniform_bits(labels, layout.classes)))
    for block, (start, end) in enumerate(pairwise(ends)):
        with_probe[start:end] = scores.bits[block * len(_SETTINGS) + best[block], start:end]
        with_frequencies[start:end] = codes.blind_bits(labels[start:end], labels[:start], layout.classes)
    resampled = rows * bootstrap_means(with_probe, data.groups(layout.train), seed=job.seed)[:, 0]
    line = {
        **job.names(job.encoder.layers[0]),
        **with_interval("description_length", with_probe.sum(), resampled),
        "frequency_length": with_frequencies.sum(),
        "uniform_length": rows * uniform,
    }
    return {"codes": pd.DataFrame([line])}
