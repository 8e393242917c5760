"""What the training loop trains: a classifier on the task's labels, or a student on its teacher."""

from typing import Any

import numpy as np
import torch
from torch import nn

from core.emd.distil.classifier import Classifier, head_of
from core.emd.distil.jobs import StudentJob
from core.emd.distil.loss import Maps, flow_for, layer_losses, prediction_loss
from core.emd.distil.metrics import compute_metrics
from core.emd.distil.spec import Fitting
from core.emd.distil.states import StateReader, States
from core.emd.distil.teacher_cache import TeacherCache
from core.emd.transport import Weights
from core.encoders.loading import seeded
from core.progress import warn
from core.training.loop import Budget, Line, Objective, diverged, shuffled_batches

_RATE_TIMES_WIDTH = 0.04
# New parts at the body's step size would still be random when a small task runs out.
_NEW_PARTS_FASTER = 10
_SCORING_SHARE_OF_TIME = 0.1
_TOKENS_FOR_THE_MAPS = 4096


class FromLabels(Objective):
    """One seed gives the same head, batches and dropout whatever the method, so methods are compared in pairs."""

    def __init__(self, classifier: Classifier, fitting: Fitting, measure: str, seed: int) -> None:
        self.classifier, self.fitting, self.measure = classifier, fitting, measure
        self.module = nn.ModuleDict({"model": classifier.model})
        self.notes = {}
        rng, rows = np.random.default_rng(seed), classifier.rows_of("train")
        epochs = (shuffled_batches(rows, classifier.lengths, fitting.batch_size, rng) for _ in range(fitting.epochs))
        self.batches = [batch for epoch in epochs for batch in epoch]

    def budget(self) -> Budget:
        """Dev is scored as often as a tenth of the time allows. A training row costs three times a dev row."""
        work = 3 * sum(map(len, self.batches)) / len(self.classifier.rows_of("dev"))
        return Budget(steps=len(self.batches), evaluations=int(np.clip(_SCORING_SHARE_OF_TIME * work, 2, 15)))

    def parameter_groups(self) -> list[dict[str, Any]]:
        model = self.classifier.model
        rate = self.fitting.learning_rate or _RATE_TIMES_WIDTH / model.config.hidden_size
        body = set(model.parameters()) - set(head_of(model).parameters())
        return [
            {"params": [each for each in self.module.parameters() if each in body], "lr": rate},
            {"params": [each for each in self.module.parameters() if each not in body], "lr": _NEW_PARTS_FASTER * rate},
        ]

    def losses(self, step: int) -> dict[str, torch.Tensor]:
        logits, truth = self._logits(step), torch.from_numpy(self.classifier.truth[self.batches[step]])
        if self.classifier.task.is_regression:
            return {"total": nn.functional.mse_loss(logits[:, 0], truth.float().to(logits.device))}
        return {"total": nn.functional.cross_entropy(logits, truth.to(logits.device))}

    def evaluate(self) -> dict[str, float]:
        rows = self.classifier.rows_of("dev")
        found = compute_metrics(
            self.classifier.outputs(rows), self.classifier.truth[rows], self.classifier.task.classes
        )
        return {"score": found[self.measure]}

    def _logits(self, step: int) -> torch.Tensor:
        with self.classifier.training_precision():
            return self.classifier.model(**self.classifier.inputs(self.batches[step])).logits.float()


class FromPredictions(FromLabels):
    def __init__(self, student: Classifier, job: StudentJob, cache: TeacherCache) -> None:
        super().__init__(student, job.fitting, job.teacher.rows.measure, job.seed)
        self.job, self.cache = job, cache

    def losses(self, step: int) -> dict[str, torch.Tensor]:
        loss = self._prediction_loss(self._logits(step), step)
        return {"total": loss, "prediction": loss}

    def _prediction_loss(self, logits: torch.Tensor, step: int) -> torch.Tensor:
        taught = torch.from_numpy(self.cache.logits[self.batches[step]]).to(logits.device)
        return prediction_loss(logits, taught, self.job.loss.temperature)


class FromLayers(FromPredictions):
    """`notes` holds the layer weights, and the sums of the distances since the last line of the log."""

    def __init__(self, reader: StateReader, job: StudentJob, cache: TeacherCache) -> None:
        super().__init__(reader.classifier, job, cache)
        self.reader = reader
        rows = np.concatenate(self.batches)
        rows = rows[: 1 + np.searchsorted(reader.sizes[rows].cumsum(), _TOKENS_FOR_THE_MAPS)]
        with torch.no_grad(), seeded(job.seed):
            teacher, student = cache.states(rows), reader.read(rows)[1]
            self.maps = Maps(student.hidden.shape[2], teacher.hidden.shape[2]).to(student.hidden.device)
        if job.loss.fit_maps and job.model:
            self.maps.fit(teacher, student)
        elif job.loss.fit_maps:
            self.maps.keep_axes()
        _warn_of_attention(teacher, student)
        self.module.add_module("maps", self.maps)
        weights = Weights.uniform(len(teacher.hidden) - 1, job.layers)
        self.notes = {"weights": [each.tolist() for each in weights], "sums": {}, "steps": 0}

    def losses(self, step: int) -> dict[str, torch.Tensor]:
        logits, student = self.reader.read(self.batches[step])
        distances = self.maps.distances(self.cache.states(self.batches[step]), student)
        if not all(each.isfinite().all() for each in distances.values()):
            raise diverged(step)
        terms, weights = layer_losses(distances, self._weights(), self.job.method, self.job.loss.tau)
        sums = {
            kind: np.add(self.notes["sums"].get(kind, 0), each.tolist()).tolist()
            for kind, each in distances.items()
            if each.ndim
        }
        self.notes = {"weights": [each.tolist() for each in weights], "sums": sums, "steps": self.notes["steps"] + 1}
        prediction = self._prediction_loss(logits, step)
        return {"total": self.job.loss.beta * sum(terms.values()) + prediction, "prediction": prediction, **terms}

    def remarks(self) -> Line:
        """The mean distances since the last line, and the flow for them under the present weights."""
        distances = {kind: np.array(sums) / self.notes["steps"] for kind, sums in self.notes["sums"].items()}
        flows = {kind: flow_for(self.job.method, each, self._weights()) for kind, each in distances.items()}
        self.notes |= {"sums": {}, "steps": 0}
        weights = self.notes["weights"]
        if self.job.method in ("skip", "last"):
            weights = [flows["hidden"].sum(axis=axis).tolist() for axis in (1, 0)]
        matrices = {kind: [distances[kind].tolist(), flows[kind].tolist()] for kind in distances}
        return {"weights": weights, "matrices": matrices}

    def _weights(self) -> Weights:
        return Weights(*map(np.array, self.notes["weights"]))


def _warn_of_attention(teacher: States, student: States) -> None:
    if not (len(teacher.scores) and len(student.scores)):
        warn("One of the two models has no attention maps, so the loss has no attention term.")
    elif (heads := teacher.scores.shape[2]) != (own := student.scores.shape[2]):
        warn(f"The teacher has {heads} heads and the student {own}, so the means of the heads are compared.")
