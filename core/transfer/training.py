"""One training run, with early stopping on dev."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from core.encoders import Encoder
from core.encoders.tokens import sorted_batches
from core.probes.splits import label_codes
from core.progress import report
from core.tasks import Task
from core.training.loop import shuffled_batches
from core.transfer.classifiers import LstmClassifier

BATCH_ROWS = 32
_EVALUATION_TOKENS = 4096


@dataclass(frozen=True)
class Trained:
    model: Any
    dev_accuracy: float
    test_accuracy: float
    epochs: int
    """The epoch that was kept; 0 if the training diverged."""


def train(
    task: Task,
    *,
    encoder: Encoder | None,
    pretrained: Path | None,
    max_length: int,
    learning_rate: float,
    epochs: int,
    patience: int,
    seed: int,
) -> Trained:
    """One seed gives the same new weights and the same order of rows whatever the source, so gains are paired."""
    model: torch.nn.Module
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        if encoder is None:
            # Sparse gradients are not offered on Apple's GPUs.
            model = LstmClassifier(task, max_length, pretrained).to("cuda" if torch.cuda.is_available() else "cpu")
        else:
            from core.encoders.loading import best_device
            from core.transfer.classifiers import HubClassifier

            model = HubClassifier(task, max_length, pretrained, encoder).to(best_device())
        return _fit(model, task, learning_rate, epochs, patience, np.random.default_rng(seed))


def _fit(model: Any, task: Task, learning_rate: float, epochs: int, patience: int, rng: np.random.Generator) -> Trained:
    labels = torch.from_numpy(label_codes(task))
    train_rows, dev_rows, test_rows = (np.flatnonzero(task.in_split(split)) for split in ("train", "dev", "test"))
    optimisers = model.optimisers(learning_rate)
    best, kept, state = (-1.0, 0.0), 0, {}
    for epoch in range(1, epochs + 1):
        model.train()
        for number, rows in enumerate(shuffled_batches(train_rows, model.lengths, BATCH_ROWS, rng)):
            report((epoch - 1 + number * BATCH_ROWS / len(train_rows)) / epochs, f"Training, epoch {epoch}")
            loss = torch.nn.functional.cross_entropy(logits := model(rows), labels[rows].to(logits.device))
            if not loss.isfinite():
                return Trained(model, np.nan, np.nan, 0)
            model.zero_grad()
            loss.backward()
            dense = [each for each in model.parameters() if each.grad is not None and not each.grad.is_sparse]
            torch.nn.utils.clip_grad_norm_(dense, 1.0, foreach=True)
            for optimiser in optimisers:
                optimiser.step()
        accuracy, dev_loss = _evaluate(model, dev_rows, labels)
        # A loss this far above a blind guess is a blown-up model, even where it is still a number.
        if not dev_loss < 100 * np.log(len(task.classes)):
            return Trained(model, np.nan, np.nan, 0)
        if (accuracy, -dev_loss) > best:
            best, kept = (accuracy, -dev_loss), epoch
            state = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        elif epoch - kept >= patience:
            break
    model.load_state_dict(state)
    return Trained(model, best[0], _evaluate(model, test_rows, labels)[0], kept)


@torch.inference_mode()
def _evaluate(model: Any, rows: np.ndarray, labels: torch.Tensor) -> tuple[float, float]:
    model.eval()
    batches = [rows[batch] for batch in sorted_batches(model.lengths[rows], _EVALUATION_TOKENS)]
    logits, truth = torch.cat([model(batch).cpu() for batch in batches]), labels[np.concatenate(batches)]
    accuracy = (logits.argmax(dim=1) == truth).sum().item() / len(rows)
    return accuracy, torch.nn.functional.cross_entropy(logits, truth).item()
