"""A classifier together with the task's rows, as its own tokenizer reads them."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from core.devices import best_device, seeded
from core.emd.capture import expose_attention
from core.emd.distil.jobs import OutputMatch, StudentJob, TaskData, TeacherJob
from core.emd.distil.metrics import truth_of
from core.encoders import Encoder, resolve_encoder
from core.encoders.loading import mixed_precision
from core.tasks.identity import label_values, text_columns_of
from core.training.classifier import Classifier, Inputs, Text, output_layer, texts_of


class TaskModel:
    """A teacher or a student, on the run's device, with the tokens of the task's rows and of any extra texts.

    A row is a position among those: the task's rows come first. For a task with scores, the model gives them
    standardised on the training rows, while `predict` and the saved model give them in the task's units.
    """

    def __init__(self, classifier: Classifier, data: TaskData) -> None:
        expose_attention(classifier.model)
        self.classifier, self.data, self.task = classifier.to(best_device()), data, data.load()
        self.texts = texts_of(self.task.rows)
        self.tokens = classifier.tokenize(self.texts, self.task.name)
        self.truth = truth_of(self.task)
        self.scale, self.shift = 1.0, 0.0
        if self.task.is_regression:
            scores = self.truth[self.task.in_split("train")]
            self.scale = scores.std()
            if output_layer(self.model).bias is not None:
                self.shift = scores.mean()

    @property
    def model(self) -> Any:
        """The sequence classifier of transformers."""
        return self.classifier.model

    @property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each row."""
        return self.tokens.lengths

    def with_model(self, model: Any, device: torch.device | None = None) -> "TaskModel":
        """Return a copy that runs another model with the same tokenizer, by default on the same device."""
        other = copy.copy(self)
        other.classifier = Classifier(expose_attention(model), self.classifier.encoder, self.classifier.max_length)
        other.classifier.to(device or self.classifier.device)
        return other

    def with_texts(self, texts: Sequence[Text]) -> "TaskModel":
        """Return a copy that has these unlabelled texts as further rows."""
        other = copy.copy(self)
        if texts:
            other.texts = [*self.texts, *texts]
            other.tokens = self.tokens + self.classifier.tokenize(texts)
        return other

    def rows_of(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.task.in_split(split))

    def extra_rows(self) -> np.ndarray:
        """Return the rows that `with_texts` added."""
        return np.arange(len(self.truth), len(self.texts))

    def rows_to_train_on(self) -> np.ndarray:
        return np.concatenate([self.rows_of("train"), self.extra_rows()])

    def first_rows(self, rows: np.ndarray, tokens: int) -> np.ndarray:
        """Return as many of the first of `rows` as it takes to reach this number of tokens."""
        return rows[: 1 + np.searchsorted(self.lengths[rows].cumsum(), tokens)]

    def inputs(self, rows: np.ndarray) -> Inputs:
        """Return these rows as one padded batch."""
        return self.tokens.inputs(rows, self.classifier.device)

    def input_batches(self, rows: np.ndarray) -> list[Inputs]:
        """Return these rows as batches of similar lengths, in no particular order."""
        return [self.inputs(rows[positions]) for positions in self.tokens.batches(rows)]

    def training_precision(self) -> torch.autocast:
        """Return a context in which the model runs in mixed precision, if the run asks for that."""
        return mixed_precision(self.model, wanted=self.data.mixed_precision)

    def predict(self, rows: np.ndarray, message: str = "") -> np.ndarray:
        """Return the logits, or the scores in the task's units, as (rows, outputs). `message` is shown as progress."""
        return self.classifier.outputs(self.tokens, rows, message=message) * self.scale + self.shift

    def save(self, folder: Path) -> None:
        """Write the model and its tokenizer as transformers reads them."""
        shipped = self.with_model(copy.deepcopy(self.model), torch.device("cpu"))
        _change_outputs(shipped.model, range(self.model.config.num_labels), self.scale, self.shift)
        # With these, `encoderscope predict` reads a file as the task's was read, and answers in its labels.
        shipped.model.config.encoderscope = {
            "takes": "pairs" if self.task.is_pair else "texts",
            "columns": text_columns_of(self.task),
            "label_values": list(label_values(self.task).items()),
        }
        shipped.classifier.save(folder, self.task.classes)


def new_classifier(encoder: Encoder, data: TaskData, seed: int) -> TaskModel:
    """Load a pretrained model with a new head for the task."""
    outputs = len(data.load().classes) or 1
    with seeded(seed):
        return TaskModel(Classifier.with_new_head(without_prefix(encoder), outputs, data.token_limit(encoder)), data)


def load_teacher(job: TeacherJob, match: OutputMatch | None = None) -> TaskModel:
    """Load the teacher, which must be fine-tuned by now. With `match`, its outputs become those of the task."""
    folder = job.folder if job.fine_tuning else None
    classifier = Classifier.fine_tuned(without_prefix(job.model), job.data.token_limit(job.model), folder=folder)
    teacher = TaskModel(classifier, job.data)
    match = match or OutputMatch(order=range(teacher.model.config.num_labels))
    shift = (match.shift - teacher.shift) / teacher.scale
    _change_outputs(teacher.model, match.order, match.scale / teacher.scale, shift)
    return teacher


def load_stored(job: TeacherJob | StudentJob) -> Classifier:
    """Load a finished model on the CPU, as its user would: what the job stored, or else the ready teacher."""
    if isinstance(job, TeacherJob) and not job.fine_tuning:
        return Classifier.fine_tuned(without_prefix(job.model), job.data.token_limit(job.model))
    return load_from_folder(job.folder)


def load_from_folder(folder: Path) -> Classifier:
    """Load what `TaskModel.save` wrote."""
    encoder = resolve_encoder(str(folder))
    return Classifier.fine_tuned(encoder, encoder.max_length)


def without_prefix(encoder: Encoder) -> Encoder:
    """Return the encoder with no prefix. A student is served by plain transformers, which adds none."""
    return encoder.model_copy(update={"prefix": ""})


@torch.no_grad()
def _change_outputs(model: Any, order: Sequence[int], scale: float, shift: float) -> None:
    """Make the model give `scale * outputs[order] + shift`. An output layer without a bias takes no shift."""
    layer = output_layer(model)
    layer.weight.copy_(scale * layer.weight[list(order)])
    if layer.bias is not None:
        layer.bias.copy_(scale * layer.bias[list(order)] + shift)
