"""Train a torch model with AdamW (Loshchilov and Hutter 2019), and keep its best weights on held-out rows.

The learning rate rises linearly over the first 6% of the budget and then falls linearly to zero, and gradients are
clipped to a norm of 1. A training that was stopped resumes from its checkpoint.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from core.devices import seeded
from core.errors import InputError
from core.progress import report
from core.training.checkpoint import Weights, learned_weights, load_checkpoint, save_checkpoint

CHECKPOINT_SECONDS = 60.0
_WEIGHT_DECAY = 0.01
_LOG_ENTRIES = 30

LogEntry = dict[str, Any]
Losses = dict[str, torch.Tensor]


def shuffled_batches(
    rows: np.ndarray, lengths: np.ndarray, size: int, rng: np.random.Generator, sorted_together: int = 8
) -> Iterator[np.ndarray]:
    """Yield the batches of one epoch. They are shuffled, yet each holds similar lengths, to limit padding.

    Args:
        rows: The rows to train on, as positions in `lengths`.
        lengths: The number of tokens in every row.
        size: The number of rows in a batch.
        rng: The source of the order.
        sorted_together: The number of batches whose rows are sorted by length before they are split up.
    """
    shuffled = rng.permutation(rows)
    ordered = shuffled[np.lexsort((lengths[shuffled], np.arange(len(rows)) // (size * sorted_together)))]
    for start in rng.permutation(np.arange(0, len(rows), size)):
        yield ordered[start : start + size]


class Objective(ABC):
    """A module to train, with its batches, its loss and its score on held-out rows.

    For a resumed training to equal an unbroken one, a step's batch must follow from its number alone, and whatever
    else changes between steps must be in `notes`.
    """

    module: torch.nn.Module
    notes: dict[str, Any]
    """Plain values that go into each checkpoint."""

    @abstractmethod
    def parameter_groups(self) -> list[dict[str, Any]]:
        """Return the optimiser's groups, each with its peak `lr`. The state of a `sparse` one is not checkpointed."""

    @abstractmethod
    def losses(self, step: int) -> Losses | Iterator[Losses]:
        """Return the losses of the step of this number, counted from 0. "total" is minimised, and all are logged.

        A batch that is too large for one pass yields the losses of each of its parts, already weighted by the part's
        share of the batch. Their gradients are added up.
        """

    @abstractmethod
    def evaluate(self) -> dict[str, float]:
        """Return figures on held-out rows. The highest "score" is best, and then the lowest "loss", if any."""

    def remarks(self) -> LogEntry:
        """Return plain values to add to an entry of the log."""
        return {}


@dataclass(frozen=True)
class Budget:
    """How long to train. It ends at the first limit reached. Only `steps` gives the same weights each time."""

    steps: int | None = None
    seconds: float | None = None
    evaluations: int = 5
    """The number of times to evaluate on held-out rows, evenly spread."""
    warm_up: float = 0.06
    """The share of the budget over which the learning rate rises."""
    patience: int | None = None
    """Stop after this many evaluations without better weights. The end is then unknown, so the rate stays constant."""

    def used(self, steps: float, seconds: float) -> float:
        """Return the share of the budget that these steps and seconds use."""
        return min(1.0, max(steps / (self.steps or np.inf), seconds / (self.seconds or np.inf)))

    def rate(self, used: float) -> float:
        """Return the share of the peak learning rate, once this share of the budget is used."""
        return 1.0 if self.patience else min(used / self.warm_up, (1 - used) / (1 - self.warm_up))

    def evaluations_due(self, used: float) -> int:
        """Return the number of evaluations that should have taken place once this share of the budget is used."""
        # The small term keeps rounding from moving an evaluation past the end of its epoch.
        return int(used * self.evaluations + 1e-9)


@dataclass
class History:
    """What happened in a training."""

    steps: int = 0
    seconds: float = 0.0
    log: list[LogEntry] = field(default_factory=list)
    """An entry has step, seconds, `losses` (means since the entry before), any remarks, and at times `held_out`."""
    kept: int | None = None
    """The position in the log of the best evaluation so far. Stored checkpoints use this name."""

    @property
    def best(self) -> LogEntry:
        """The entry of the log whose weights the module ends with."""
        return self.log[self.kept or 0]


class DivergedError(InputError):
    """A loss or a score is no longer a number."""


def diverged(step: int) -> DivergedError:
    """Return the error for a training that diverged at this step, counted from 0."""
    return DivergedError(f"The training diverged by step {step + 1:,}. Lower the learning rate.")


def train(
    objective: Objective,
    budget: Budget,
    *,
    seed: int,
    checkpoint: Path | None = None,
    on_log: Callable[[list[LogEntry]], None] = lambda log: None,
) -> History:
    """Train `objective.module`, leave it in evaluation mode with its best weights, and return what happened.

    Args:
        objective: The module, its loss and its score.
        budget: How long to train.
        seed: The seed of dropout where there is a checkpoint. Without one, dropout draws from torch's present state.
        checkpoint: A file to write every minute, and to resume from. The caller deletes it once the result is stored.
        on_log: A function that gets the log after each new entry.
    """
    with seeded():
        return _Loop(objective, budget, seed, checkpoint).run(on_log)


class _Loop:
    """The state of one training: its optimisers, its history and its best weights."""

    def __init__(self, objective: Objective, budget: Budget, seed: int, checkpoint: Path | None) -> None:
        self.objective, self.budget, self.seed, self.checkpoint = objective, budget, seed, checkpoint
        groups = objective.parameter_groups()
        dense = [group for group in groups if not group.get("sparse")]
        self.optimiser = torch.optim.AdamW(dense, weight_decay=_WEIGHT_DECAY, fused=True)
        self.optimisers = [self.optimiser, *(torch.optim.SparseAdam([each]) for each in groups if each.get("sparse"))]
        self.peaks = [group["lr"] for group in self._groups()]
        self.history = History()
        self.best: Weights = {}
        self.sums: dict[str, float] = {}
        restored = load_checkpoint(checkpoint, objective.module, self.optimiser) if checkpoint else None
        if restored:
            self.best, notes = restored
            self.history, self.sums, objective.notes = History(**notes["history"]), notes["sums"], notes["learner"]

    def run(self, on_log: Callable[[list[LogEntry]], None]) -> History:
        history, budget, saved = self.history, self.budget, time.monotonic()
        started = saved - history.seconds
        used = budget.used(history.steps, history.seconds)
        while used < 1 and not self._is_out_of_patience():
            report(used, f"Training, step {history.steps + 1:,}")
            self._step()
            history.steps, history.seconds = history.steps + 1, time.monotonic() - started
            before, used = used, budget.used(history.steps, history.seconds)
            evaluates = budget.evaluations_due(used) > budget.evaluations_due(before)
            if evaluates or history.steps == 1 or int(used * _LOG_ENTRIES) > int(before * _LOG_ENTRIES):
                self._log(evaluates)
                on_log(history.log)
            if self.checkpoint and time.monotonic() - saved >= CHECKPOINT_SECONDS:
                notes = {"history": asdict(history), "sums": self.sums, "learner": self.objective.notes}
                save_checkpoint(self.checkpoint, self.objective.module, self.optimiser, self.best, notes)
                saved = time.monotonic()
        self.objective.module.load_state_dict(self.best, strict=False)
        self.objective.module.eval()
        return history

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in self.optimisers for group in optimiser.param_groups]

    def _is_out_of_patience(self) -> bool:
        since_best = sum("held_out" in entry for entry in self.history.log[self.history.kept :]) - 1
        return since_best == self.budget.patience

    def _step(self) -> None:
        module, step = self.objective.module, self.history.steps
        if self.checkpoint:
            # Each step has its own seed, so that dropout needs no state in the checkpoint.
            torch.manual_seed(int(np.random.SeedSequence([self.seed, step]).generate_state(1)[0]))
        rate = self.budget.rate(self.budget.used(step + 0.5, self.history.seconds))
        for group, peak in zip(self._groups(), self.peaks, strict=True):
            group["lr"] = peak * rate
        module.train()
        module.zero_grad()
        parts = self.objective.losses(step)
        for losses in [parts] if isinstance(parts, dict) else parts:
            if not losses["total"].isfinite():
                raise diverged(step)
            losses["total"].backward()
            for name, loss in losses.items():
                self.sums[name] = self.sums.get(name, 0.0) + loss.item()
        dense = [each for each in module.parameters() if each.grad is not None and not each.grad.is_sparse]
        torch.nn.utils.clip_grad_norm_(dense, 1.0)
        for optimiser in self.optimisers:
            optimiser.step()

    def _log(self, evaluates: bool) -> None:
        """Add an entry to the log. With `evaluates`, score the held-out rows and note any best weights."""
        history = self.history
        steps = history.steps - (history.log[-1]["step"] if history.log else 0)
        losses, self.sums = {name: total / steps for name, total in self.sums.items()}, {}
        entry: LogEntry = {
            "step": history.steps,
            "seconds": history.seconds,
            "losses": losses,
            **self.objective.remarks(),
        }
        if evaluates:
            self.objective.module.eval()
            with torch.no_grad():
                entry["held_out"] = self.objective.evaluate()
            if np.isnan(entry["held_out"]["score"]):
                raise diverged(history.steps)
            if history.kept is None or _merit(entry) >= _merit(history.best):
                history.kept, self.best = len(history.log), learned_weights(self.objective.module)
        history.log.append(entry)


def _merit(entry: LogEntry) -> tuple[float, float]:
    """Return what evaluations are ordered by. Of two equal ones, the later wins."""
    return entry["held_out"]["score"], -entry["held_out"].get("loss", 0.0)
