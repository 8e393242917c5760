"""The training loop: batches, AdamW with warm-up and decay, the best weights on dev, and resuming after a stop."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from core.errors import InputError
from core.progress import report
from core.training.checkpoint import Weights, copy_of_weights, load_checkpoint, save_checkpoint

CHECKPOINT_SECONDS = 60.0
_WARM_UP = 0.06
_WEIGHT_DECAY = 0.01
_LOGS = 30

Line = dict[str, Any]
_SORTED_BATCHES = 8


class Objective(ABC):
    """What is trained, and on what. For a resumed training to equal an unbroken one, a step's batch must follow from
    its number alone, and whatever else changes between steps must be in `notes`."""

    module: torch.nn.Module
    notes: dict[str, Any]
    """Plain values that go into each checkpoint."""

    @abstractmethod
    def parameter_groups(self) -> list[dict[str, Any]]:
        """As an optimiser takes them, each with its peak `lr`."""

    @abstractmethod
    def losses(self, step: int) -> dict[str, torch.Tensor]:
        """For the step of this number, from 0. "total" is minimised, and all are logged."""

    @abstractmethod
    def evaluate(self) -> dict[str, float]:
        """On held-out rows. The weights with the highest "score" are kept, and of equals the later."""

    def remarks(self) -> Line:
        """Plain values to add to a line of the log."""
        return {}

    def logged(self, log: list[Line]) -> None:  # noqa: B027
        """Called with the log so far, after each new line."""


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first. Only `steps` gives the same weights every time."""

    steps: int | None = None
    seconds: float | None = None
    evaluations: int = 5

    def used(self, steps: float, seconds: float) -> float:
        return min(1.0, max(steps / (self.steps or np.inf), seconds / (self.seconds or np.inf)))


@dataclass
class History:
    steps: int = 0
    seconds: float = 0.0
    log: list[Line] = field(default_factory=list)
    """step, seconds, `losses` (means since the line before), the learner's remarks, and now and then `held_out`."""
    kept: int | None = None
    """The line of the log whose weights the module ends with."""


def train(learner: Objective, budget: Budget, *, seed: int, checkpoint: Path) -> History:
    """Carries on from `checkpoint` if it is there. The caller deletes that once the result is stored."""
    with torch.random.fork_rng(devices=[]):
        return _Loop(learner, budget, seed, checkpoint).run()


class _Loop:
    def __init__(self, learner: Objective, budget: Budget, seed: int, checkpoint: Path) -> None:
        self.learner, self.budget, self.seed, self.checkpoint = learner, budget, seed, checkpoint
        self.optimiser = torch.optim.AdamW(learner.parameter_groups(), weight_decay=_WEIGHT_DECAY, fused=True)
        self.peaks = [group["lr"] for group in self.optimiser.param_groups]
        self.history = History()
        self.best: Weights = {}
        self.sums: dict[str, float] = {}
        if restored := load_checkpoint(checkpoint, learner.module, self.optimiser):
            self.best, notes = restored
            self.history, self.sums, learner.notes = History(**notes["history"]), notes["sums"], notes["learner"]

    def run(self) -> History:
        history, saved = self.history, time.monotonic()
        started = saved - history.seconds
        used = self.budget.used(history.steps, history.seconds)
        while used < 1:
            report(used, f"Training, step {history.steps + 1:,}")
            self._step()
            history.steps, history.seconds = history.steps + 1, time.monotonic() - started
            before, used = used, self.budget.used(history.steps, history.seconds)
            evaluates = int(used * self.budget.evaluations) > int(before * self.budget.evaluations)
            if evaluates or history.steps == 1 or int(used * _LOGS) > int(before * _LOGS):
                self._log(evaluates)
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                notes = {"history": asdict(history), "sums": self.sums, "learner": self.learner.notes}
                save_checkpoint(self.checkpoint, self.learner.module, self.optimiser, self.best, notes)
                saved = time.monotonic()
        self.learner.module.load_state_dict(self.best)
        self.learner.module.eval()
        return history

    def _step(self) -> None:
        module, step = self.learner.module, self.history.steps
        # Seeded by the step, so that dropout needs no state in the checkpoint.
        torch.manual_seed(int(np.random.SeedSequence([self.seed, step]).generate_state(1)[0]))
        used = self.budget.used(step + 0.5, self.history.seconds)
        for group, peak in zip(self.optimiser.param_groups, self.peaks, strict=True):
            group["lr"] = peak * min(used / _WARM_UP, (1 - used) / (1 - _WARM_UP))
        module.train()
        losses = self.learner.losses(step)
        if not losses["total"].isfinite():
            raise diverged(step)
        self.optimiser.zero_grad()
        losses["total"].backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0, foreach=True)
        self.optimiser.step()
        for name, loss in losses.items():
            self.sums[name] = self.sums.get(name, 0.0) + loss.item()

    def _log(self, evaluates: bool) -> None:
        history = self.history
        steps = history.steps - (history.log[-1]["step"] if history.log else 0)
        losses, self.sums = {name: total / steps for name, total in self.sums.items()}, {}
        line: Line = {"step": history.steps, "seconds": history.seconds, "losses": losses, **self.learner.remarks()}
        if evaluates:
            self.learner.module.eval()
            with torch.no_grad():
                line["held_out"] = self.learner.evaluate()
            if np.isnan(line["held_out"]["score"]):
                raise diverged(history.steps)
            if history.kept is None or line["held_out"]["score"] >= history.log[history.kept]["held_out"]["score"]:
                history.kept, self.best = len(history.log), copy_of_weights(self.learner.module)
        history.log.append(line)
        self.learner.logged(history.log)


def diverged(step: int) -> InputError:
    return InputError(f"The training diverged by step {step + 1:,}. Lower the learning rate.")


def shuffled_batches(
    rows: np.ndarray, lengths: np.ndarray, size: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """One epoch: shuffled, yet of like length within a batch, so that little of the work is padding."""
    shuffled = rng.permutation(rows)
    ordered = shuffled[np.lexsort((lengths[shuffled], np.arange(len(rows)) // (size * _SORTED_BATCHES)))]
    for start in rng.permutation(np.arange(0, len(rows), size)):
        yield ordered[start : start + size]
