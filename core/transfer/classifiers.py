"""The two models of the real training, each with a logistic output: the published LSTM, or a Hugging Face model."""

import json
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from safetensors.torch import load_model as load_weights
from safetensors.torch import save_model as save_weights
from torch import nn

from core.encoders import Encoder, files
from core.encoders.loading import load_model, load_tokenizer
from core.encoders.tokens import padded
from core.probes.features import pair_features
from core.tasks import Task
from core.transfer.text_scores import words_of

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


class HubClassifier(nn.Module):
    """A pair is read as one input, as is usual in fine-tuning."""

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
        device, batch = self.head.weight.device, {}
        for name, values in self.inputs.items():
            filler = self.tokenizer.pad_token_id if name == "input_ids" else 0
            batch[name], batch["attention_mask"] = padded([values[row] for row in rows], filler)
        states = self.body(**{name: tensor.to(device) for name, tensor in batch.items()}).last_hidden_state
        mask = batch["attention_mask"].to(device)[:, :, None]
        return self.head((states * mask).sum(dim=1) / mask.sum(dim=1))

    def optimisers(self, learning_rate: float) -> list[torch.optim.Optimizer]:
        # A new head at the body's step size would still be random when a small target runs out.
        groups = [{"params": self.body.parameters()}, {"params": self.head.parameters(), "lr": 20 * learning_rate}]
        return [torch.optim.AdamW(groups, lr=learning_rate, fused=True)]

    def save_body(self, folder: Path) -> None:
        save_weights(self.body, str(folder / "model.safetensors"))

    def save_encoder(self, folder: Path) -> None:
        """As `AutoModel.from_pretrained` reads it. An encoder-decoder model gets its decoder back, unchanged."""
        original, _ = files.locate(self.encoder.source, self.encoder.revision, weights=True)
        whole = transformers.AutoModel.from_pretrained(
            original, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
        )
        (whole if type(whole) is type(self.body) else whole.get_encoder()).load_state_dict(self.body.state_dict())
        whole.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
