"""A classifier together with a task's rows as its own tokenizer reads them."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch

from core.emd.alignment import tokenize
from core.emd.capture import expose_attention
from core.emd.distil import models
from core.emd.distil.jobs import Rows, StudentJob, TeacherJob
from core.emd.distil.measures import truth_of
from core.encoders import Encoder
from core.encoders.loading import best_device, load_tokenizer
from core.encoders.tokens import padded, require_offsets, sorted_batches
from core.progress import report

BATCH_TOKENS = 1024


class Classifier:
    """Scores are standardised on the training rows while the model is here, and in the task's units on disk."""

    def __init__(self, model: Any, encoder: Encoder, rows: Rows) -> None:
        self.model, self.task = expose_attention(model).to(best_device()).eval(), rows.load()
        self.tokenizer = copy.deepcopy(load_tokenizer(encoder.source, encoder.revision))
        require_offsets(self.tokenizer)
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token or self.tokenizer.unk_token
        model.config.pad_token_id = self.tokenizer.pad_token_id
        self.mixed_precision = rows.mixed_precision
        self.max_length = min(rows.max_length, encoder.max_length or rows.max_length)
        self.texts = list(self.task.rows.filter(["text", "text_b"]).itertuples(index=False, name=None))
        self.tokens = tokenize(self.tokenizer, self.texts, max_length=self.max_length)
        self.lengths = np.array([len(tokens.ids) for tokens in self.tokens])
        self.truth, self.scale, self.shift = truth_of(self.task), 1.0, 0.0
        if self.task.is_regression:
            scores = self.truth[self.task.in_split("train")]
            self.scale, self.shift = scores.std(), scores.mean() * (models.head_of(model).bias is not None)
            self.truth = (self.truth - self.shift) / self.scale

    def rows_of(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.task.in_split(split))

    def inputs(self, rows: np.ndarray) -> dict[str, torch.Tensor]:
        batch = [self.tokens[row] for row in rows]
        ids, mask = padded([tokens.ids for tokens in batch], self.tokenizer.pad_token_id)
        inputs = {"input_ids": ids, "attention_mask": mask}
        if batch[0].types and getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = padded([tokens.types or [] for tokens in batch], 0)[0]
        return {name: each.to(self.model.device) for name, each in inputs.items()}

    def batches(self, rows: np.ndarray) -> list[np.ndarray]:
        """Places in `rows`, for passes that train nothing."""
        return list(sorted_batches(self.lengths[rows].tolist(), BATCH_TOKENS))

    def training_precision(self) -> torch.autocast:
        return torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.mixed_precision)

    @torch.no_grad()
    def outputs(self, rows: np.ndarray, message: str = "") -> np.ndarray:
        """(rows, outputs). Progress is reported if there is a `message`."""
        outputs, batches = np.empty((len(rows), self.model.config.num_labels), dtype=np.float32), self.batches(rows)
        for number, places in enumerate(batches):
            if message:
                report(number / len(batches), message)
            outputs[places] = self.model(**self.inputs(rows[places])).logits.float().cpu().numpy()
        return outputs

    def save(self, folder: Path) -> None:
        model = copy.deepcopy(self.model).cpu()
        models.change_outputs(model, range(model.config.num_labels), self.scale, self.shift)
        models.save_classifier(model, self.tokenizer, self.task.classes, self.max_length, folder)


def fresh_classifier(encoder: Encoder, rows: Rows, seed: int, layers: int | None = None, keep: str = "") -> Classifier:
    """A pretrained model with a new head for the task."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        outputs, untrained = len(rows.load().classes) or 1, encoder.family == "untrained"
        model = models.load_classifier(encoder.source, encoder.revision, outputs=outputs, untrained=untrained)
        if layers and layers < (depth := model.config.num_hidden_layers):
            model = models.cut(model, models.kept_layers(depth, layers, keep))
    return Classifier(model, encoder, rows)


def teacher_of(job: TeacherJob, outputs: tuple[int, ...] = ()) -> Classifier:
    """With its outputs in the order of the task's classes, once that is known."""
    source, revision = (str(job.folder), None) if job.fitting else (job.model.source, job.model.revision)
    teacher = Classifier(models.load_classifier(source, revision), job.model, job.rows)
    order = outputs or range(teacher.model.config.num_labels)
    models.change_outputs(teacher.model, order, 1 / teacher.scale, -teacher.shift / teacher.scale)
    return teacher


def student_of(job: StudentJob, teacher: Classifier) -> Classifier:
    """Before its training. One from the teacher's own layers also has the teacher's head."""
    if job.model:
        return fresh_classifier(job.model, job.teacher.rows, job.seed, job.layers, job.keep)
    kept = models.kept_layers(teacher.model.config.num_hidden_layers, job.layers, job.keep)
    with torch.random.fork_rng(devices=[]):
        return Classifier(models.cut(teacher.model, kept), job.teacher.model, job.teacher.rows)
