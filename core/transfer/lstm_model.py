"""The published LSTM, and its training with early stopping."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from core.devices import best_device, seeded
from core.encoders.tokens import padded, sorted_batches
from core.encoders.truncation import warn_of_truncation
from core.probes.features import pair_features
from core.tasks import Task
from core.training.loop import Budget, DivergedError, shuffled_batches, train
from core.transfer.jobs import LSTM_BATCH, LSTM_WIDTH, LstmJob
from core.transfer.objective import Classification
from core.transfer.outcomes import Trained

# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[a-z]+(?=n't\b)|n't\b|[^\W{_UNSPACED}]+|[^\w\s]")
_PADDING = ""
# Larger batches leave the processor's cache, and take longer.
_WORDS_IN_AN_EVALUATION_BATCH = 1024


class LstmClassifier(nn.Module):
    """The published model: a 128-wide embedding and LSTM, max-pooled, with a logistic output.

    It holds embeddings for its own task's words alone, and takes over those that the source has trained. That equals
    one vocabulary for all tasks, in which a word that no training has met keeps its random start.

    Args:
        task: The task whose rows it classifies. Calling the model takes positions in that task.
        max_length: The most words to read of a text, or None for all.
        pretrained: The folder that `save_encoder` wrote for a source, if there is one.
    """

    def __init__(self, task: Task, max_length: int | None, pretrained: Path | None) -> None:
        super().__init__()
        sides = [
            [_WORD.findall(text.lower()) for text in texts] for _, texts in task.rows.filter(["text", "text_b"]).items()
        ]
        if max_length:
            is_truncated = [len(words) > max_length for side in sides for words in side]
            warn_of_truncation(task.name, "the LSTM", float(np.mean(is_truncated)), max_length)
        word_ids = {_PADDING: 0}
        self.sides = [
            [[word_ids.setdefault(word, len(word_ids)) for word in words[:max_length]] or [0] for words in side]
            for side in sides
        ]
        self.words = list(word_ids)
        self.lengths = np.max([[len(ids) for ids in side] for side in self.sides], axis=0)
        training_rows = np.flatnonzero(task.in_split("train"))
        self.trained_words = sorted({word for side in self.sides for row in training_rows for word in side[row]})
        self.embedding = nn.Embedding(len(word_ids), LSTM_WIDTH, sparse=True)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.lstm = nn.LSTM(LSTM_WIDTH, LSTM_WIDTH, batch_first=True)
        self.head = nn.Linear(4 * LSTM_WIDTH if task.is_pair else LSTM_WIDTH, len(task.classes))
        if pretrained:
            self._load_encoder(pretrained, word_ids)

    def forward(self, rows: np.ndarray) -> torch.Tensor:
        ids, mask = padded([side[row] for side in self.sides for row in rows], 0)
        device = self.head.weight.device
        states = self.lstm(self.embedding(ids.to(device)))[0]
        # States lie between -1 and 1, so subtracting 2 takes the padding out of the maximum.
        pooled = (states - 2 * (1 - mask.to(device))[:, :, None]).max(dim=1).values
        if len(self.sides) == 2:
            pooled = torch.cat(pair_features(*pooled.chunk(2)), dim=1)
        return self.head(pooled)

    def save_encoder(self, folder: Path) -> None:
        """Save the LSTM and the embeddings of the words that were trained, without the output layer."""
        tensors = {"embedding": self.embedding.weight.detach()[self.trained_words], **self.lstm.state_dict()}
        save_file({name: tensor.cpu().clone() for name, tensor in tensors.items()}, folder / "model.safetensors")
        (folder / "words.json").write_text(json.dumps([self.words[i] for i in self.trained_words]), encoding="utf-8")

    def _load_encoder(self, folder: Path, word_ids: dict[str, int]) -> None:
        tensors = load_file(folder / "model.safetensors")
        words = json.loads((folder / "words.json").read_text(encoding="utf-8"))
        shared = [position for position, word in enumerate(words) if word in word_ids]
        ids = [word_ids[words[position]] for position in shared]
        self.embedding.weight.data[ids] = tensors.pop("embedding")[shared]
        self.lstm.load_state_dict(tensors)


class _LstmObjective(Classification):
    module: LstmClassifier

    def __init__(self, model: LstmClassifier, task: Task, batches: list[np.ndarray], learning_rate: float) -> None:
        super().__init__(model, task, batches)
        self.learning_rate = learning_rate

    def parameter_groups(self) -> list[dict[str, Any]]:
        dense = [*self.module.lstm.parameters(), *self.module.head.parameters()]
        return [
            {"params": [self.module.embedding.weight], "lr": self.learning_rate, "sparse": True},
            {"params": dense, "lr": self.learning_rate, "weight_decay": 0.0},
        ]

    def training_logits(self, rows: np.ndarray) -> Iterable[tuple[np.ndarray, torch.Tensor]]:
        return [(rows, self.module(rows))]

    @torch.inference_mode()
    def logits(self, rows: np.ndarray) -> torch.Tensor:
        batches = list(sorted_batches(self.module.lengths[rows], _WORDS_IN_AN_EVALUATION_BATCH))
        logits = torch.cat([self.module(rows[batch]) for batch in batches])
        return logits.cpu()[np.argsort(np.concatenate(batches))]


def train_lstm(job: LstmJob, task: Task, pretrained: Path | None) -> Trained:
    """Train the LSTM, retain the epoch with the best dev accuracy, and score it on the test rows.

    One seed gives the same new weights and the same order of rows whatever the source, so that gains are paired.
    """
    device = best_device()
    with seeded(job.seed):
        # Sparse gradients are not offered on Apple's GPUs.
        model = LstmClassifier(task, job.max_length, pretrained).to("cpu" if device.type == "mps" else device)
        rng, rows = np.random.default_rng(job.seed), np.flatnonzero(task.in_split("train"))
        batches = [batch for _ in range(job.epochs) for batch in shuffled_batches(rows, model.lengths, LSTM_BATCH, rng)]
        objective = _LstmObjective(model, task, batches, job.learning_rate)
        budget = Budget(steps=len(batches), evaluations=job.epochs, patience=job.patience)
        try:
            best = train(objective, budget, seed=job.seed).best
        except DivergedError:
            return Trained(model)
    epoch, dev_accuracy = best["step"] * job.epochs // len(batches), best["held_out"]["score"]
    return Trained(model, epoch, dev_accuracy, *objective.score("test"))
