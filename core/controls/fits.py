"""Train runs on one matrix of inputs, and keep only what the tables need of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from core.controls.data import Data
from core.controls.plan import Planned
from core.controls.probe import Training
from core.controls.training import Routine, Scores, own_rows_mean, train
from core.probes.statistics import bootstrap_means
from core.progress import step

# A stack beyond these leaves the processor's cache, or holds too many scores.
_STACK_PARAMETERS = 600_000
_STACK_SCORES = 20_000_000


class Fit(NamedTuple):
    figures: dict[str, float]
    diverged: bool
    kept_step: int
    accuracies: np.ndarray
    """On resamples of test, as is `losses`. All fits share the resamples, so their differences are paired."""
    losses: np.ndarray
    parameters: int


def fit_all(
    runs: list[Planned], inputs: np.ndarray, labels: dict[str, np.ndarray], data: Data, routine: Routine
) -> Iterator[tuple[tuple[Training, int, str], Fit]]:
    """Each run with each set of labels, by training, steps and the name of the labels. The runs share a shape."""
    parameters = runs[0].training.shape.parameters(inputs.shape[1], data.layout.classes)
    members = [(run, name) for run in runs for name in labels]
    most = max(1, min(_STACK_PARAMETERS // parameters, _STACK_SCORES // len(inputs)))
    stacks = np.array_split(np.arange(len(members)), -(-len(members) // most))
    for number, places in enumerate(stacks):
        stacked = [members[place] for place in places]
        trainings = [run.training for run, _ in stacked]
        checkpoints = {steps for run, _ in stacked for steps in run.checkpoints}
        targets = np.stack([labels[name] for _, name in stacked])
        with step(number / len(stacks), (number + 1) / len(stacks)):
            scored = [
                (steps, _summaries(scores, trainings, data, parameters))
                for steps, scores in train(trainings, inputs, targets, data.layout, checkpoints, routine)
            ]
        for steps, fits in scored:
            for (run, name), fit in zip(stacked, fits, strict=True):
                if steps in run.checkpoints:
                    yield (run.training, steps, name), fit


def _summaries(scores: Scores, trainings: list[Training], data: Data, parameters: int) -> list[Fit]:
    layout, count = data.layout, len(trainings)
    sizes = [training.train_size or layout.train.stop for training in trainings]
    bits = np.where(scores.diverged[:, None], 0, scores.bits)
    figures = {"last_train_accuracy": scores.last_train_accuracy}
    for name, values in ("accuracy", scores.hits), ("cross_entropy", bits):
        figures[f"train_{name}"] = own_rows_mean(values, sizes)
        figures[f"dev_{name}"] = values[:, layout.dev].mean(axis=1, dtype=np.float64)
        figures[f"test_{name}"] = values[:, layout.test].mean(axis=1, dtype=np.float64)
    on_test = np.vstack([scores.hits[:, layout.test], bits[:, layout.test]])
    resampled = bootstrap_means(on_test, data.groups(layout.test), seed=data.job.seed).T.astype(np.float32)
    # A diverged probe has no figures: what it scores is an accident of overflow.
    blank = np.where(scores.diverged, np.nan, 1)
    return [
        Fit(
            {name: float(values[i] * blank[i]) for name, values in figures.items()},
            bool(scores.diverged[i]),
            int(scores.kept_step[i]),
            resampled[i] * blank[i],
            resampled[count + i] * blank[i],
            parameters,
        )
        for i in range(count)
    ]
