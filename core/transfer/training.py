"""The models that are really trained, the published LSTM and Hugging Face models, and training with early stopping."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from safetensors.torch import load_model as load_weights
from safetensors.torch import save_model as save_weights
from torch import nn

from core.devices import best_device
from core.encoders import Encoder, files
from core.encoders.loading import load_model, load_pretrained, load_tokenizer, seeded
from core.encoders.tokens import padded, sorted_batches
from core.probes.features import pair_features
from core.probes.splits import label_codes
from core.tasks import Task
from core.training.loop import Budget, DivergedError, Objective, shuffled_batches, train
from core.transfer.check import Trained, TrainingJob
from core.transfer.text_scores import words_of

WIDTH = 128
BATCH_ROWS = 32
# Larger batches leave the processor's cache, and take a third longer.
_EVALUATION_TOKENS = 1024
_PADDING = ""


class LstmClassifier(nn.Module):
    """The published model: a 128-wide embedding and LSTM, max-pooled, with a logistic output.

    It holds vectors for its own task's words alone, and takes over those that the source has trained. That equals one
    vocabulary for all tasks, in which a word that no training has met keeps its random start.
    """

    def __init__(self, task: Task, max_length: int, pretrained: Path | None) -> None:
        super().__init__()
        numbers = {_PADDING: 0}
        self.sides = [
            [[numbers.setdefault(word, len(numbers)) for word in words_of(text)[:max_length]] or [0] for text in texts]
            for texts in (task.rows[column] for column in ("text", "text_b") if column in task.rows)
        ]
        self.words = list(numbers)
        self.lengths = np.max([[len(ids) for ids in side] for side in self.sides], axis=0)
        training = np.flatnonzero(task.in_split("train"))
        self.trained_words = sorted({word for side in self.sides for row in training for word in side[row]})
        self.embedding = nn.Embedding(len(numbers), WIDTH, sparse=True)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.head = nn.Linear(WIDTH * (4 if task.is_pair else 1), len(task.classes))
        if pretrained:
            self._take_over(pretrained, numbers)

    def forward(self, rows: np.ndarray) -> torch.Tensor:
        ids, mask = padded([side[row] for side in self.sides for row in rows], 0)
        device = self.head.weight.device
        states = self.lstm(self.embedding(ids.to(device)))[0]
        pooled = (states - 2 * (1 - mask.to(device))[:, :, None]).max(dim=1).values  # states lie within -1 and 1
        if len(self.sides) == 2:
            pooled = torch.cat(pair_features(*pooled.chunk(2)), dim=1)
        return self.head(pooled)

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        return [
            {"params": [self.embedding.weight], "lr": rate, "sparse": True},
            {"params": [*self.lstm.parameters(), *self.head.parameters()], "lr": rate, "weight_decay": 0.0},
        ]

    def save_body(self, folder: Path) -> None:
        tensors = {"embedding": self.embedding.weight.detach()[self.trained_words], **self.lstm.state_dict()}
        save_file({name: tensor.cpu().clone() for name, tensor in tensors.items()}, folder / "model.safetensors")
        (folder / "words.json").write_text(json.dumps([self.words[i] for i in self.trained_words]), encoding="utf-8")

    def _take_over(self, folder: Path, numbers: dict[str, int]) -> None:
        tensors = load_file(folder / "model.safetensors")
        words = json.loads((folder / "words.json").read_text(encoding="utf-8"))
        shared = [place for place, word in enumerate(words) if word in numbers]
        self.embedding.weight.data[[numbers[words[place]] for place in shared]] = tensors.pop("embedding")[shared]
        self.lstm.load_state_dict(tensors)


class HubClassifier(nn.Module):
    """The mean of a model's last layer, with a logistic output. A pair is one input, as is usual in fine-tuning."""

    def __init__(self, task: Task, max_length: int, pretrained: Path | None, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.tokenizer = load_tokenizer(encoder.source, encoder.revision)
        self.body = load_model(encoder.source, encoder.revision)
        sides = [[encoder.prefix + text for text in task.rows["text"]]]
        sides += [task.rows["text_b"].tolist()] if task.is_pair else []
        encoded = self.tokenizer(*sides, truncation=True, max_length=min(max_length, encoder.max_length or max_length))
        self.inputs = {
            name: [ids or [0] for ids in encoded[name]] for name in ("input_ids", "token_type_ids") if name in encoded
        }
        self.lengths = np.array([len(ids) for ids in self.inputs["input_ids"]])
        self.head = nn.Linear(self.body.config.hidden_size, len(task.classes))
        if pretrained:
            load_weights(self.body, pretrained / "model.safetensors")

    def forward(self, rows: np.ndarray) -> torch.Tensor:
        return self.head(self.vectors(rows))

    def vectors(self, rows: np.ndarray) -> torch.Tensor:
        device, batch = self.head.weight.device, {}
        for name, values in self.inputs.items():
            filler = self.tokenizer.pad_token_id if name == "input_ids" else 0
            batch[name], batch["attention_mask"] = padded([values[row] for row in rows], filler)
        states = self.body(**{name: tensor.to(device) for name, tensor in batch.items()}).last_hidden_state
        mask = batch["attention_mask"].to(device)[:, :, None]
        return (states * mask).sum(dim=1) / mask.sum(dim=1)

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        # A new head at the body's step size would still be random when a small target runs out.
        return [{"params": self.body.parameters(), "lr": rate}, {"params": self.head.parameters(), "lr": 20 * rate}]

    def save_body(self, folder: Path) -> None:
        save_weights(self.body, str(folder / "model.safetensors"))

    def save_encoder(self, folder: Path) -> None:
        """Save the body as `AutoModel` reads it. An encoder-decoder model gets its decoder back, unchanged."""
        original, _ = files.locate(self.encoder.source, self.encoder.revision, weights=True)
        whole, _ = load_pretrained(transformers.AutoModel, original)
        (whole if type(whole) is type(self.body) else whole.get_encoder()).load_state_dict(self.body.state_dict())
        whole.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)


@torch.inference_mode()
def outputs(read: Callable[[np.ndarray], torch.Tensor], rows: np.ndarray, lengths: np.ndarray) -> torch.Tensor:
    """What `read` gives for these rows, in their order. It gets them in batches of like lengths."""
    batches = list(sorted_batches(lengths[rows], _EVALUATION_TOKENS))
    return torch.cat([read(rows[batch]) for batch in batches]).cpu()[np.argsort(np.concatenate(batches))]


class Classification(Objective):
    module: Any
    latest: tuple[torch.Tensor, torch.Tensor]
    """The logits and the labels of the rows that were last scored."""

    def __init__(self, model: nn.Module, task: Task, batches: list[np.ndarray], groups: list[dict[str, Any]]) -> None:
        self.module, self.task, self.batches, self.groups = model, task, batches, groups
        self.labels = torch.from_numpy(label_codes(task))

    def parameter_groups(self) -> list[dict[str, Any]]:
        return self.groups

    def losses(self, step: int) -> dict[str, torch.Tensor]:
        logits = self.module(rows := self.batches[step])
        return {"total": nn.functional.cross_entropy(logits, self.labels[rows].to(logits.device))}

    def scored(self, split: str) -> tuple[np.ndarray, float]:
        """Which rows of the split are right, and their mean log-loss."""
        rows = np.flatnonzero(self.task.in_split(split))
        self.latest = logits, truth = outputs(self.module, rows, self.module.lengths), self.labels[rows]
        return (logits.argmax(dim=1) == truth).numpy(), nn.functional.cross_entropy(logits, truth).item()

    def evaluate(self) -> dict[str, float]:
        hits, loss = self.scored("dev")
        # A loss this far above a blind guess is a blown-up model, even where it is still a number.
        return {"score": float(hits.mean()) if loss < 100 * np.log(len(self.task.classes)) else np.nan, "loss": loss}


def train_classifier(job: TrainingJob, task: Task, pretrained: Path | None) -> Trained:
    """One seed gives the same new weights and the same order of rows whatever the source, so gains are paired."""
    model: LstmClassifier | HubClassifier
    device = best_device()
    with seeded(job.seed):
        if job.model is None:
            # Sparse gradients are not offered on Apple's GPUs.
            model = LstmClassifier(task, job.max_length, pretrained).to("cpu" if device.type == "mps" else device)
        else:
            model = HubClassifier(task, job.max_length, pretrained, job.model).to(device)
        rng, rows = np.random.default_rng(job.seed), np.flatnonzero(task.in_split("train"))
        batches = [batch for _ in range(job.epochs) for batch in shuffled_batches(rows, model.lengths, BATCH_ROWS, rng)]
        objective = Classification(model, task, batches, model.parameter_groups(job.learning_rate))
        budget = Budget(steps=len(batches), evaluations=job.epochs, patience=job.patience)
        try:
            history = train(objective, budget, seed=job.seed)
        except DivergedError:
            return Trained(model)
    kept = history.log[history.kept or 0]
    hits, loss = objective.scored("test")
    return Trained(model, kept["step"] * job.epochs // len(batches), kept["held_out"]["score"], hits, loss)
