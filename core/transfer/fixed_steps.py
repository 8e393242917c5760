"""Tuning a pretrained encoder for a fixed number of steps.

There is no dropout and the output layer starts at zero, so the rows and their order are all that is left to chance.
"""

import json
from dataclasses import replace
from itertools import count, islice
from math import ceil
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from core.devices import best_device
from core.encoders.loading import seeded
from core.progress import step
from core.tasks import Task
from core.training.checkpoint import copy_of_weights
from core.training.loop import Budget, DivergedError, shuffled_batches, train
from core.transfer.check import Trained
from core.transfer.training import Classification, HubClassifier, outputs
from core.transfer.tuning_jobs import SOURCE_BATCH, TARGET_BATCH, DrawsJob, PredictionJob, SourceJob

# These suit a width of 128. A wider model takes smaller steps, in proportion.
_WIDTH, _BODY_RATE, _HEAD_RATE = 128, 3e-4, 3e-3
_SHARPNESSES = np.geomspace(0.01, 10, 150)


class _WithoutDropout(Classification):
    def losses(self, step: int) -> dict[str, torch.Tensor]:
        self.module.eval()
        return super().losses(step)

    def calibrate(self) -> None:
        """Scale the output layer to the least log-loss on dev (Guo et al. 2017). No answer changes.

        A model that has learnt a few rows by heart is too sure, and its plain log-loss would mostly measure that.
        """
        logits, truth = self.latest
        best = min(_SHARPNESSES, key=lambda factor: torch.nn.functional.cross_entropy(factor * logits, truth).item())
        for weights in self.module.head.parameters():
            weights.data *= best


def _model(job: SourceJob | PredictionJob | DrawsJob, task: Task, pretrained: Path | None) -> HubClassifier:
    with seeded(0):  # for parts that the checkpoint lacks, such as an unused pooler
        model = HubClassifier(task, job.max_length, pretrained, job.model)
    for weights in model.head.parameters():
        torch.nn.init.zeros_(weights)
    return model.to(best_device()).eval()


def _fit(
    job: SourceJob | DrawsJob, model: HubClassifier, task: Task, rows: np.ndarray, seed: list[int]
) -> tuple[_WithoutDropout, float]:
    """Train on `rows`, and return the objective with its dev accuracy."""
    size = SOURCE_BATCH if isinstance(job, SourceJob) else TARGET_BATCH
    rng, scale = np.random.default_rng(seed), _WIDTH / model.head.in_features
    passes = (batch for _ in count() for batch in shuffled_batches(rows, model.lengths, size, rng))
    groups = [
        {"params": model.body.parameters(), "lr": job.learning_rate or _BODY_RATE * scale},
        {"params": model.head.parameters(), "lr": _HEAD_RATE * scale**0.5},
    ]
    objective = _WithoutDropout(model, task, list(islice(passes, job.steps())), groups)
    history = train(objective, Budget(steps=job.steps(), evaluations=1), seed=job.seed)
    return objective, history.log[-1]["held_out"]["score"]


def tune_on_source(job: SourceJob) -> HubClassifier | None:
    """There is no model if the training diverges."""
    model = _model(job, task := job.load(), None)
    try:
        _fit(job, model, task, np.flatnonzero(task.in_split("train")), [job.seed])
    except DivergedError:
        return None
    return model


def vectors_of(job: PredictionJob, task: Task, pretrained: Path | None) -> np.ndarray:
    model = _model(job, task, pretrained)
    return outputs(model.vectors, np.arange(len(task.rows)), model.lengths).double().numpy()


def tune_on_draws(job: DrawsJob, pretrained: Path | None) -> list[Trained]:
    """All draws use one model in turn, which ends with the weights of the last."""
    task = replace(job.whole(), rows=job.whole().rows.loc[job.rows()])
    model = _model(job, task, pretrained)
    # A few hundred rows meet few of the words, and updating the whole table would take most of the time.
    model.body.get_input_embeddings().requires_grad_(False)
    start, trainings = copy_of_weights(model), []
    for place, number in enumerate(job.draws):
        model.load_state_dict(start)
        rows = np.flatnonzero(task.rows.index.isin(job.draw(number).rows.index) & task.in_split("train"))
        try:
            with step(place / len(job.draws), (place + 1) / len(job.draws), f"draw {number + 1}"):
                objective, dev_accuracy = _fit(job, model, task, rows, [job.rows_seed, number])
            objective.calibrate()
            trainings.append(Trained(model, ceil(job.steps() / job.batches()), dev_accuracy, *objective.scored("test")))
        except DivergedError:
            trainings.append(Trained(model))
    return trainings


def save_classifier(model: HubClassifier, classes: list[str], folder: Path) -> None:
    """The encoder is saved as transformers reads it, and the output layer beside it."""
    model.save_encoder(folder)
    save_file(copy_of_weights(model.head), folder / "head.safetensors")
    (folder / "classes.json").write_text(json.dumps(classes), encoding="utf-8")
