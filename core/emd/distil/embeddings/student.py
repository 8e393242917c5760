"""A student encoder: a pruned transformer, the mean of its tokens, and a linear map to the teacher's width."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

from core.devices import best_device, seeded
from core.emd.distil.importance import Importance, measure_importance
from core.emd.distil.pruning import prune_width, resized
from core.emd.distil.shapes import Shape, full_shape, source_layers
from core.emd.distil.students import prune_depth
from core.encoders import Encoder
from core.encoders.transformer import pool
from core.storage import write_json
from core.training.checkpoint import copy_of_weights
from core.training.classifier import Classifier, Inputs

_IMPORTANCE_BATCHES = 6
_RIDGE_PENALTY = 1e-4
_MODULES = "sentence_transformers.models"


class StudentEncoder(Classifier):
    """Called on a batch, it returns vectors in the teacher's space, as (rows, the teacher's width)."""

    unit_length = False
    """Whether the vectors are scaled to length 1, as the teacher's are."""

    def forward(self, inputs: Inputs) -> torch.Tensor:
        return self.finish(self.vectors(inputs))

    def finish(self, pooled: torch.Tensor) -> torch.Tensor:
        """Map the mean of the last layer into the teacher's space."""
        vectors = self.head(pooled).float()
        return nn.functional.normalize(vectors) if self.unit_length else vectors

    @torch.no_grad()
    def fit_map(self, pooled: np.ndarray, targets: np.ndarray) -> None:
        """Fit the linear map from pooled states to the teacher's vectors, by ridge regression."""
        x, y = (torch.from_numpy(each).double() for each in (pooled, targets))
        centred = x - x.mean(dim=0)
        gram = centred.T @ centred
        gram += _RIDGE_PENALTY * gram.diagonal().mean() * torch.eye(len(gram))
        weight = torch.linalg.solve(gram, centred.T @ (y - y.mean(dim=0)))
        self.head.load_state_dict({"weight": weight.T, "bias": y.mean(dim=0) - x.mean(dim=0) @ weight})

    def save_for_sentence_transformers(self, folder: Path) -> None:
        """Write the student as the modules of sentence-transformers, with the teacher's prefix as its prompt."""
        self.model.save_pretrained(folder)
        tokenizer = copy.deepcopy(self.tokenizer)
        tokenizer.model_max_length = self.max_length
        tokenizer.save_pretrained(folder)
        paths = {"Transformer": "", "Pooling": "1_Pooling", "Dense": "2_Dense"}
        if self.unit_length:
            paths["Normalize"] = "3_Normalize"
        modules = [
            {"idx": number, "name": str(number), "path": path, "type": f"{_MODULES}.{kind}"}
            for number, (kind, path) in enumerate(paths.items())
        ]
        dense = {"in_features": self.head.in_features, "out_features": self.head.out_features, "bias": True}
        prompts = {"prompts": {"prefix": self.encoder.prefix}, "default_prompt_name": "prefix"}
        files = {
            "modules.json": modules,
            "sentence_bert_config.json": {"max_seq_length": self.max_length, "do_lower_case": False},
            "config_sentence_transformers.json": prompts,
            "1_Pooling/config.json": {
                "word_embedding_dimension": dense["in_features"],
                "pooling_mode_mean_tokens": True,
            },
            "2_Dense/config.json": dense | {"activation_function": "torch.nn.modules.linear.Identity"},
        }
        for name, content in files.items():
            write_json(folder / name, content)
        weights = {f"linear.{name}": each for name, each in copy_of_weights(self.head).items()}
        save_file(weights, folder / "2_Dense" / "model.safetensors")


def load_teacher(teacher: Encoder, max_length: int | None) -> Classifier:
    """Load the teacher as a sequence classifier, which is what pruning takes. Its head is never used."""
    with seeded(0):
        return Classifier.with_new_head(teacher, 1, max_length).to(best_device())


def unfitted_student(teacher: Classifier, shape: Shape, outputs: int) -> tuple[StudentEncoder, Any]:
    """Return a student of this shape, and the sequence classifier around its body.

    A student of the teacher's width has the teacher's first layers. A narrower one has random weights.
    """
    with seeded(0):
        if shape.is_narrower(full_shape(teacher.encoder)):
            whole = resized(teacher.model, shape.layers, shape.width, shape.feed_forward)
        else:
            whole = prune_depth(teacher.model, range(shape.layers))
        head = nn.Linear(shape.width, outputs)
    student = StudentEncoder(whole.base_model, teacher.encoder, teacher.max_length, pooling="mean", head=head)
    whole.to(teacher.device).eval()
    return student.to(teacher.device), whole


def pruned_student(
    teacher: Classifier, shape: Shape, outputs: int, batches: list[Inputs]
) -> tuple[StudentEncoder, Importance | None]:
    """Return a student that is pruned from the teacher on these batches, and the ranking that decided what stayed."""
    student, whole = unfitted_student(teacher, shape, outputs)
    if not shape.is_narrower(full_shape(teacher.encoder)):
        return student, None

    def pooled(output: Any, inputs: Inputs) -> torch.Tensor:
        lengths = inputs["attention_mask"].sum(dim=1)
        rows = torch.arange(len(lengths), device=lengths.device)
        return pool(output.hidden_states[-1], rows, torch.zeros_like(rows), lengths, teacher.encoder.pooling)

    importance = measure_importance(teacher.model, batches[:: 1 + len(batches) // _IMPORTANCE_BATCHES], pooled)
    sources = source_layers(teacher.model.config.num_hidden_layers, shape.layers)
    prune_width(teacher.model, whole, importance, batches, sources)
    return student, importance
