"""The cross-entropy objective that the LSTM and the pretrained models share."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from core.probes.splits import label_codes
from core.tasks import Task
from core.training.loop import Losses, Objective

# A dev loss of this many times that of a blind guess is a diverged model, even where it is still a number.
_DIVERGED_LOSS = 100


class Classification(Objective):
    """Predict a task's classes. Rows are positions in the task.

    Args:
        module: The model.
        task: The task, of which the dev rows are scored during training.
        batches: The rows of each step.
    """

    def __init__(self, module: Any, task: Task, batches: list[np.ndarray]) -> None:
        self.module, self.task, self.batches = module, task, batches
        self.labels = torch.from_numpy(label_codes(task))

    @abstractmethod
    def training_logits(self, rows: np.ndarray) -> Iterable[tuple[np.ndarray, torch.Tensor]]:
        """Yield a batch in parts that fit in memory: each part's rows, and their logits with gradients."""

    @abstractmethod
    def logits(self, rows: np.ndarray) -> torch.Tensor:
        """Return the logits of any number of rows, on the CPU and without gradients."""

    def losses(self, step: int) -> Iterator[Losses]:
        batch = self.batches[step]
        for rows, logits in self.training_logits(batch):
            yield {"total": len(rows) / len(batch) * cross_entropy(logits, self.labels[rows].to(logits.device))}

    def score(self, split: str) -> tuple[np.ndarray, float]:
        """Return a mask of the split's rows that the model gets right, and their mean log-loss."""
        rows = np.flatnonzero(self.task.in_split(split))
        logits, truth = self.logits(rows), self.labels[rows]
        if split == "dev":
            self.latest_dev_logits = logits
        return (logits.argmax(dim=1) == truth).numpy(), cross_entropy(logits, truth).item()

    def evaluate(self) -> dict[str, float]:
        hits, loss = self.score("dev")
        is_sane = loss < _DIVERGED_LOSS * np.log(len(self.task.classes))
        return {"score": float(hits.mean()) if is_sane else np.nan, "loss": loss}
