"""One real training of the published LSTM or of a Hugging Face model, with early stopping on dev."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from safetensors.torch import load_model as load_weights
from safetensors.torch import save_model as save_weights
from torch import nn

from core.encoders import Encoder, files
from core.encoders.loading import best_device, load_model, load_pretrained, load_tokenizer, seeded
from core.encoders.tokens import padded, sorted_batches
from core.probes.features import pair_features
from core.probes.splits import label_codes
from core.tasks import Task
from core.training.loop import Budget, DivergedError, Objective, shuffled_batches, train
from core.transfer.check import Trained, TrainingJob
from core.transfer.text_scores import words_of

WIDTH = 128
BATCH_ROWS = 32
_EVALUATION_TOKENS = 4096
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
        device, batch = self.head.weight.device, {}
        for name, values in self.inputs.items():
            filler = self.tokenizer.pad_token_id if name == "input_ids" else 0
            batch[name], batch["attention_mask"] = padded([values[row] for row in rows], filler)
        states = self.body(**{name: tensor.to(device) for name, tensor in batch.items()}).last_hidden_state
        mask = batch["attention_mask"].to(device)[:, :, None]
        return self.head((states * mask).sum(dim=1) / mask.sum(dim=1))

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


class _Classification(Objective):
    module: Any

    def __init__(self, model: nn.Module, task: Task, job: TrainingJob) -> None:
        self.module, self.task, self.rate = model, task, job.learning_rate
        self.labels = torch.from_numpy(label_codes(task))
        rng, rows = np.random.default_rng(job.seed), np.flatnonzero(task.in_split("train"))
        epochs = (shuffled_batches(rows, self.module.lengths, BATCH_ROWS, rng) for _ in range(job.epochs))
        self.batches = [batch for epoch in epochs for batch in epoch]

    def parameter_groups(self) -> list[dict[str, Any]]:
        return self.module.parameter_groups(self.rate)

    def losses(self, step: int) -> dict[str, torch.Tensor]:
        logits = self.module(rows := self.batches[step])
        return {"total": nn.functional.cross_entropy(logits, self.labels[rows].to(logits.device))}

    @torch.inference_mode()
    def evaluate(self, split: str = "dev") -> dict[str, float]:
        rows = np.flatnonzero(self.task.in_split(split))
        batches = [rows[batch] for batch in sorted_batches(self.module.lengths[rows], _EVALUATION_TOKENS)]
        logits, truth = torch.cat([self.module(batch).cpu() for batch in batches]), self.labels[np.concatenate(batches)]
        accuracy = (logits.argmax(dim=1) == truth).sum().item() / len(rows)
        loss = nn.functional.cross_entropy(logits, truth).item()
        # A loss this far above a blind guess is a blown-up model, even where it is still a number.
        is_sound = split != "dev" or loss < 100 * np.log(len(self.task.classes))
        return {"score": accuracy if is_sound else np.nan, "loss": loss}


def train_classifier(job: TrainingJob, task: Task, pretrained: Path | None) -> Trained:
    """One seed gives the same new weights and the same order of rows whatever the source, so gains are paired."""
    model: nn.Module
    with seeded(job.seed):
        if job.model is None:
            # Sparse gradients are not offered on Apple's GPUs.
            model = LstmClassifier(task, job.max_length, pretrained).to("cuda" if torch.cuda.is_available() else "cpu")
        else:
            model = HubClassifier(task, job.max_length, pretrained, job.model).to(best_device())
        objective = _Classification(model, task, job)
        budget = Budget(steps=len(objective.batches), evaluations=job.epochs, patience=job.patience)
        try:
            history = train(objective, budget, seed=job.seed)
        except DivergedError:
            return Trained(model, np.nan, np.nan, 0)
    kept = history.log[history.kept or 0]
    epoch = kept["step"] * job.epochs // len(objective.batches)
    return Trained(model, kept["held_out"]["score"], objective.evaluate("test")["score"], epoch)
