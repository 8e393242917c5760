"""Train a stack of probes with early stopping, and score it at its checkpoints."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core.controls import baselines
from core.controls.plan import Hyperparameters, validation_steps
from core.probes.metrics import row_scores
from core.probes.names import Metric
from core.progress import report

if TYPE_CHECKING:
    from core.controls.stack import Stack

# A training loss this many times that of a uniform guess comes from too high a learning rate, not from hard data.
_DIVERGENCE_FACTOR = 4
_REPORT_EVERY = 64


class Routine(NamedTuple):
    """The training settings that all the probes of a sweep share."""

    batch_size: int
    early_stopping: bool
    start_at_base_rate: bool
    """Whether the output biases start at the label frequencies, which early stopping may then choose as step 0."""


@dataclass(frozen=True)
class Layout:
    """Where each split lies in arrays whose rows come in the order train, dev, test."""

    train: slice
    dev: slice
    test: slice
    outputs: int
    """The number of a probe's outputs: one for each class, or one for scores."""

    @classmethod
    def of(cls, train: int, dev: int, test: int, *, outputs: int) -> "Layout":
        """Make a layout from the number of rows in each split."""
        return cls(slice(0, train), slice(train, train + dev), slice(train + dev, train + dev + test), outputs)


class CheckpointScores(NamedTuple):
    """The results of a stack's probes at one checkpoint. Each array has the probes along its first axis."""

    bits: np.ndarray
    """The cross-entropy of each row, as (probes, rows)."""
    hits: np.ndarray
    """Whether each row is right, as (probes, rows). For scores, the values' mean over a split is its R². For several
    labels a row, it is the balanced accuracy."""
    best_step: np.ndarray
    """The step whose weights gave these. Step 0 predicts the label frequencies."""
    last_train_accuracy: np.ndarray
    """The training accuracy at the checkpoint itself, whichever step was best. It shows memorising."""
    diverged: np.ndarray
    predictions: np.ndarray | None = None
    """The predicted scores, where the labels are scores."""


def train(
    probes: Sequence[Hyperparameters],
    inputs: np.ndarray,
    labels: np.ndarray,
    layout: Layout,
    checkpoints: Collection[int],
    routine: Routine,
) -> Iterator[tuple[int, CheckpointScores]]:
    """Train probes side by side, and yield each checkpoint's step and scores.

    Args:
        probes: The settings of each probe. They must share one shape.
        inputs: The features, as (rows, features).
        labels: Each probe's labels, as (probes, rows), or (probes, rows, labels) for several labels a row.
        layout: Where the splits lie among the rows.
        checkpoints: The steps at which to score.
        routine: The settings that the probes share.
    """
    from core.controls.stack import Stack

    sizes = [min(probe.train_size or layout.train.stop, layout.train.stop) for probe in probes]
    probes = [probe._replace(train_size=size) for probe, size in zip(probes, sizes, strict=True)]
    stack = Stack(probes, inputs, labels, layout.outputs, batch_size=routine.batch_size)
    evaluator = _Evaluator(stack, layout, sizes)
    if routine.start_at_base_rate:
        stack.start_at_base_rate()
        if routine.early_stopping:
            evaluator.consider_step_zero()

    last = max(checkpoints)
    candidates = validation_steps(last) if routine.early_stopping else set()
    for done, step in pairwise([0, *sorted({*candidates, *checkpoints})]):
        with _fast_arithmetic():
            for number in range(done, step):
                if number % _REPORT_EVERY == 0:
                    report(number / last, f"Training {probes[0].shape.name} probes")
                stack.step()
            scores = evaluator.evaluate(step, is_candidate=step in candidates, is_checkpoint=step in checkpoints)
        if scores:
            yield step, scores


def training_means(values: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Average (probes, rows) values over the first `sizes` rows, which each probe was trained on."""
    return np.array([of_probe[:size].mean(dtype=np.float64) for of_probe, size in zip(values, sizes, strict=True)])


@contextmanager
def _fast_arithmetic() -> Iterator[None]:
    """Switch off autograd and denormal numbers. Weight decay makes many of those, and they are many times slower."""
    import torch

    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode(), np.errstate(invalid="ignore"):
            yield
    finally:
        torch.set_flush_denormal(False)


class _Evaluator:
    """Tracks each probe's best step on the validation set. Scoring costs as much as training, so scores are reused."""

    def __init__(self, stack: "Stack", layout: Layout, sizes: list[int]) -> None:
        self._stack, self._layout, self._sizes = stack, layout, sizes
        self._labels, self._is_regression = stack.labels.numpy(), stack.labels.is_floating_point()
        self._all_probes = np.ones(len(sizes), dtype=bool)
        self._best_loss = np.full(len(sizes), np.inf)
        self._best_step = np.zeros(len(sizes), dtype=int)
        self._scored_step = np.full(len(sizes), -1)
        self._bits = np.zeros(self._labels.shape[:2], dtype=np.float32)
        self._hits = np.zeros(self._labels.shape, dtype=np.float32 if self._is_regression else bool)

    def consider_step_zero(self) -> None:
        """Make the validation loss of the label frequencies the one to beat."""
        bits, _ = self._stack.score(self._layout.dev, self._all_probes, best=True)
        self._best_loss = bits.mean(axis=1, dtype=np.float64)

    def evaluate(self, step: int, *, is_candidate: bool, is_checkpoint: bool) -> CheckpointScores | None:
        """Save the probes that improved if early stopping may choose this step, and return scores at a checkpoint."""
        stack, layout = self._stack, self._layout
        dev_bits, dev_hits = stack.score(layout.dev, self._all_probes)
        loss = dev_bits.mean(axis=1, dtype=np.float64)
        improved = (loss < self._best_loss) | ~np.isfinite(self._best_loss)
        if is_candidate:
            stack.save_as_best(improved)
            self._best_loss[improved], self._best_step[improved] = loss[improved], step
        if not is_checkpoint:
            return None

        train_bits, train_hits = stack.score(layout.train, self._all_probes)
        if improved.any():
            test_bits, test_hits = stack.score(layout.test, improved)
            self._bits[improved] = np.hstack([train_bits[improved], dev_bits[improved], test_bits])
            self._hits[improved] = np.hstack([train_hits[improved], dev_hits[improved], test_hits])
        outdated = ~improved & (self._scored_step != self._best_step)
        if outdated.any():
            self._bits[outdated], self._hits[outdated] = stack.score(slice(None), outdated, best=True)
        self._scored_step = np.where(improved, step, self._best_step)

        uniform_loss = baselines.uniform_bits(self._labels[0], layout.outputs)
        stable = training_means(train_bits, self._sizes) <= _DIVERGENCE_FACTOR * uniform_loss
        stable &= np.isfinite(self._bits).all(axis=1)
        if self._is_regression:
            return self._regression_scores(train_hits, stable)
        if self._labels.ndim == 3:
            hits, last_train = self._metric_by_split("balanced_accuracy", self._hits, train_hits, stable)
        else:
            hits, last_train = self._hits.copy(), training_means(train_hits, self._sizes)
        return CheckpointScores(self._bits.copy(), hits, self._scored_step, last_train, ~stable)

    def _metric_by_split(
        self, metric: Metric, predictions: np.ndarray, last_predictions: np.ndarray, stable: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's value under a metric that is computed within a split, and the last training score."""
        values, last_train = np.zeros_like(self._bits), np.zeros(len(stable))
        for probe in np.flatnonzero(stable):
            labels, trained_on = self._labels[probe], slice(self._sizes[probe])
            best, last = (np.atleast_2d(each[probe].T).astype(np.float32) for each in (predictions, last_predictions))
            last_train[probe] = row_scores(metric, last[:, trained_on], labels[trained_on]).mean()
            for rows in trained_on, self._layout.dev, self._layout.test:
                values[probe, rows] = row_scores(metric, best[:, rows], labels[rows])
        return values, last_train

    def _regression_scores(self, last_predictions: np.ndarray, stable: np.ndarray) -> CheckpointScores:
        """Return R², and the bits of a normal distribution around each prediction with the validation variance."""
        predictions = np.where(stable[:, None], self._hits, 0)
        r2, last_train = self._metric_by_split("r2", predictions, last_predictions, stable)
        squares = np.square(predictions - self._labels)
        bits = baselines.normal_bits(squares, squares[:, self._layout.dev].mean(axis=1, keepdims=True))
        return CheckpointScores(bits, r2, self._scored_step, last_train, ~stable, predictions)
