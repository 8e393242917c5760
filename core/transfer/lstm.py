"""The published model of the real training: a 128-wide embedding and LSTM, with a logistic output."""

import json
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from core.encoders.tokens import padded
from core.probes.features import pair_features
from core.tasks import Task
from core.transfer.words import words_of

WIDTH = 128
_PADDING = ""


class LstmClassifier(nn.Module):
    """Holds vectors for its own task's words alone, and takes over those that the source has trained.

    That equals one vocabulary for all tasks, in which a word that no training has met keeps its random start.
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

    def optimisers(self, learning_rate: float) -> list[torch.optim.Optimizer]:
        dense = [*self.lstm.parameters(), *self.head.parameters()]
        return [
            torch.optim.SparseAdam([self.embedding.weight], lr=learning_rate),
            torch.optim.Adam(dense, lr=learning_rate, fused=True),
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
