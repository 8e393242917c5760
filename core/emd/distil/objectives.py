"""What the training loop trains: a classifier on the task's labels, or a student on its teacher."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from core.emd.distil.classifier import Classifier, head_of
from core.emd.distil.jobs import Fitting, StudentJob
from core.emd.distil.loss import Maps, flow_for, layer_losses, prediction_loss, variances
from core.emd.distil.metrics import compute_metrics
from core.emd.distil.states import StateReader, States
from core.emd.distil.teacher_cache import TeacherCache
from core.emd.transport import Weights
from core.encoders.loading import seeded
from core.training.loop import Budget, Line, Objective, diverged, shuffled_batches
from core.warnings import warn

# New parts at the body's step size would still be random when a small task runs out.
_NEW_PARTS_FASTER = 10
_SCORING_SHARE_OF_TIME = 0.1
_TOKENS_FOR_THE_MAPS = 4096
_LOGIT_SPREAD = 1.5
_PUBLISHED_WARM_UP = 0.1
_SORTED_BATCHES = 64
TAUGHT_EVALUATIONS = 5


class FromLabels(Objective):
    """One seed gives the same head, batches and dropout whatever the method, so methods are compared in pairs."""

    def __init__(
        self, classifier: Classifier, fitting: Fitting, measure: str, seed: int, *, has_dropout: bool = True
    ) -> None:
        self.classifier, self.fitting, self.measure, self.has_dropout = classifier, fitting, measure, has_dropout
        self.module = nn.ModuleDict({"model": classifier.model})
        self.notes = {}
        rng, rows = np.random.default_rng(seed), classifier.taught_rows()
        # Variations differ far more in length than a task's rows, so more of them are sorted to keep padding low.
        more = {"sorted_together": _SORTED_BATCHES} if len(classifier.extra_rows()) else {}
        epochs = (
            shuffled_batches(rows, classifier.lengths, fitting.batch_size, rng, **more) for _ in range(fitting.epochs)
        )
        self.batches = [batch for epoch in epochs for batch in epoch]

    def budget(self) -> Budget:
        """Dev is scored as often as a tenth of the time allows. A training row costs three times a dev row."""
        work = 3 * sum(map(len, self.batches)) / len(self.classifier.rows_of("dev"))
        most = TAUGHT_EVALUATIONS if len(self.classifier.extra_rows()) else 15
        budget = Budget(steps=len(self.batches), evaluations=int(np.clip(_SCORING_SHARE_OF_TIME * work, 2, most)))
        return replace(budget, warm_up=_PUBLISHED_WARM_UP) if self.fitting.recipe == "published" else budget

    def parameter_groups(self) -> list[dict[str, Any]]:
        model = self.classifier.model
        rate = self.fitting.rate_at(model.config.hidden_size)
        faster = 1 if self.fitting.recipe == "published" else _NEW_PARTS_FASTER
        body = set(model.parameters()) - set(head_of(model).parameters())
        return [
            {"params": [each for each in self.module.parameters() if each in body], "lr": rate},
            {"params": [each for each in self.module.parameters() if each not in body], "lr": faster * rate},
        ]

    def losses(self, step: int) -> dict[str, torch.Tensor]:
        self._set_dropout()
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

    def _set_dropout(self) -> None:
        self.classifier.model.train(self.has_dropout)

    def _logits(self, step: int) -> torch.Tensor:
        with self.classifier.training_precision():
            return self.classifier.model(**self.classifier.inputs(self.batches[step])).logits.float()


class FromPredictions(FromLabels):
    def __init__(self, student: Classifier, job: StudentJob, cache: TeacherCache) -> None:
        self.job, self.cache, self.is_scaled = job, cache, job.fitting.recipe == "scaled"
        # The scaled recipe's targets were made without dropout, and new text keeps it from overfitting.
        super().__init__(student, job.fitting, job.teacher.rows.measure, job.seed, has_dropout=not self.is_scaled)
        self.temperature = job.loss.temperature
        if self.is_scaled:
            # A teacher that is sure of everything shows little but its labels, so its logits are scaled too.
            self.temperature *= max(1.0, float(cache.logits[cache.train].std(axis=1).mean()) / _LOGIT_SPREAD)

    def losses(self, step: int) -> dict[str, torch.Tensor]:
        self._set_dropout()
        loss = self._prediction_loss(self._logits(step), step)
        return {"total": loss, "prediction": loss}

    def _prediction_loss(self, logits: torch.Tensor, step: int) -> torch.Tensor:
        taught = torch.from_numpy(self.cache.logits[self.batches[step]]).to(logits.device)
        return prediction_loss(logits, taught, self.temperature, is_scaled=self.is_scaled)


class FromLayers(FromPredictions):
    """`notes` holds the layer weights, and the sums of the distances since the last line of the log."""

    def __init__(
        self, reader: StateReader, job: StudentJob, cache: TeacherCache, targets: Callable[[States], States]
    ) -> None:
        super().__init__(reader.classifier, job, cache)
        self.reader, self.targets = reader, targets
        self.is_aligned = self.is_scaled and not job.student.model
        """Whether the student starts in its targets' own space, with heads that are the teacher's."""
        rows = np.concatenate(self.batches)
        rows = rows[: 1 + np.searchsorted(reader.sizes[rows].cumsum(), _TOKENS_FOR_THE_MAPS)]
        with torch.no_grad(), seeded(job.seed):
            teacher, student = targets(cache.states(rows)), reader.read(rows)[1]
            widths = student.hidden.shape[2], teacher.hidden.shape[2]
            self.maps = Maps(*widths, are_learned=not self.is_aligned).to(student.hidden.device)
        if job.loss.fit_maps and not self.is_aligned:
            if job.student.model or job.is_narrow:
                self.maps.fit(teacher, student)
            else:
                self.maps.keep_axes()
        self.sources = job.layers_taken
        _warn_of_attention(teacher, student)
        self.module.add_module("maps", self.maps)
        weights = Weights.uniform(len(teacher.hidden) - 1, job.student.shape.layers)
        self.notes = {"weights": [each.tolist() for each in weights], "sums": {}, "steps": 0}

    def losses(self, step: int) -> dict[str, torch.Tensor]:
        self._set_dropout()
        logits, student = self.reader.read(self.batches[step])
        teacher = self.targets(self.cache.states(self.batches[step]))
        distances = self.maps.distances(teacher, student)
        if self.is_scaled:
            scales = variances(teacher)
            distances = {kind: each / scales[kind] for kind, each in distances.items()}
        if self.is_aligned and "attention" in distances:
            # A head is compared only with the head that it was cut from, so this term has no flow.
            distances["attention"] = distances["attention"][self.sources].diagonal().mean()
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
        return {
            "total": self.job.loss.layer_weight * sum(terms.values()) + prediction,
            "prediction": prediction,
            **terms,
        }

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
