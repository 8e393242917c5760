"""Train a stack, and score it at its checkpoints."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core.controls import codes
from core.controls.probe import Training
from core.probes.metrics import row_scores
from core.probes.names import Metric
from core.progress import report

if TYPE_CHECKING:
    from core.controls.stack import Stack

FIRST_LOOK = 16
# A training loss this many times that of a uniform guess comes from steps that are too long, not from hard data.
DIVERGED_BEYOND = 4
_REPORT_EVERY = 64


class Routine(NamedTuple):
    """What all the probes of a sweep have in common."""

    batch_size: int
    early_stopping: bool
    start_at_base_rate: bool


@dataclass(frozen=True)
class Layout:
    """Rows come in the order train, dev, test."""

    train: slice
    dev: slice
    test: slice
    classes: int

    @classmethod
    def of(cls, train: int, dev: int, test: int, *, classes: int) -> "Layout":
        return cls(slice(0, train), slice(train, train + dev), slice(train + dev, train + dev + test), classes)


class Scores(NamedTuple):
    """The members' figures at one checkpoint."""

    bits: np.ndarray
    """This and `hits` are (members, rows). For scores, `hits` are the rows' values whose mean is their split's R², and
    for several labels its balanced accuracy."""
    hits: np.ndarray
    kept_step: np.ndarray
    """The step whose weights gave them. 0 is the answer from label frequencies alone."""
    last_train_accuracy: np.ndarray
    """This is taken at the checkpoint itself, whichever step was kept: memorising shows here."""
    diverged: np.ndarray
    answers: np.ndarray | None = None
    """The predicted scores, where the labels are such."""


def looks(steps: int) -> set[int]:
    """Where early stopping looks at dev. The steps are fixed, so that no probe depends on its grid."""
    return {FIRST_LOOK << power for power in range(steps.bit_length()) if FIRST_LOOK << power <= steps}


def train(
    trainings: Sequence[Training],
    inputs: np.ndarray,
    labels: np.ndarray,
    layout: Layout,
    checkpoints: Collection[int],
    routine: Routine,
) -> Iterator[tuple[int, Scores]]:
    """Yield each checkpoint with its scores. `trainings` share a shape, and `labels` has a line for each of them."""
    from core.controls.stack import Stack

    sizes = [min(each.train_size or layout.train.stop, layout.train.stop) for each in trainings]
    trainings = [each._replace(train_size=size) for each, size in zip(trainings, sizes, strict=True)]
    stack = Stack(trainings, inputs, labels, layout.classes, batch_size=routine.batch_size)
    judge = _Judge(stack, layout, sizes)
    if routine.start_at_base_rate:
        stack.start_at_base_rate()
        if routine.early_stopping:
            judge.consider_step_zero()

    last = max(checkpoints)
    stops = looks(last) if routine.early_stopping else set()
    for done, step in pairwise([0, *sorted({*stops, *checkpoints})]):
        with _quick_arithmetic():
            for number in range(done, step):
                if not number % _REPORT_EVERY:
                    report(number / last, f"Training {trainings[0].shape.name} probes")
                stack.step()
            scores = judge.look(step, may_stop=step in stops, is_checkpoint=step in checkpoints)
        if scores:
            yield step, scores


def own_rows_mean(values: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Each member's mean over the rows that it trained on."""
    return np.array([line[:size].mean(dtype=np.float64) for line, size in zip(values, sizes, strict=True)])


@contextmanager
def _quick_arithmetic() -> Iterator[None]:
    import torch

    # Weight decay drives unused weights into the denormal range, where arithmetic is many times slower.
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode(), np.errstate(invalid="ignore"):
            yield
    finally:
        torch.set_flush_denormal(False)


class _Judge:
    """This keeps each member's best step on dev. Scoring costs as much as training, so nothing is scored twice."""

    def __init__(self, stack: "Stack", layout: Layout, sizes: list[int]) -> None:
        self._stack, self._layout, self._sizes = stack, layout, sizes
        self._labels, self._are_scores = stack.labels.numpy(), stack.labels.is_floating_point()
        self._everyone = np.ones(len(sizes), dtype=bool)
        self._least_loss = np.full(len(sizes), np.inf)
        self._kept_step = np.zeros(len(sizes), dtype=int)
        self._scored_step = np.full(len(sizes), -1)
        self._bits = np.zeros(self._labels.shape[:2], dtype=np.float32)
        self._hits = np.zeros(self._labels.shape, dtype=np.float32 if self._are_scores else bool)

    def consider_step_zero(self) -> None:
        bits, _ = self._stack.score(self._layout.dev, self._everyone, kept=True)
        self._least_loss = bits.mean(axis=1, dtype=np.float64)

    def look(self, step: int, *, may_stop: bool, is_checkpoint: bool) -> Scores | None:
        stack, layout = self._stack, self._layout
        dev_bits, dev_hits = stack.score(layout.dev, self._everyone)
        loss = dev_bits.mean(axis=1, dtype=np.float64)
        better = (loss < self._least_loss) | ~np.isfinite(self._least_loss)
        if may_stop:
            stack.keep(better)
            self._least_loss[better], self._kept_step[better] = loss[better], step
        if not is_checkpoint:
            return None

        train_bits, train_hits = stack.score(layout.train, self._everyone)
        if better.any():
            test_bits, test_hits = stack.score(layout.test, better)
            self._bits[better] = np.hstack([train_bits[better], dev_bits[better], test_bits])
            self._hits[better] = np.hstack([train_hits[better], dev_hits[better], test_hits])
        if (stale := ~better & (self._scored_step != self._kept_step)).any():
            self._bits[stale], self._hits[stale] = stack.score(slice(None), stale, kept=True)
        self._scored_step = np.where(better, step, self._kept_step)
        blind = codes.uniform_bits(self._labels[0], layout.classes)
        sound = own_rows_mean(train_bits, self._sizes) <= DIVERGED_BEYOND * blind
        sound &= np.isfinite(self._bits).all(axis=1)
        if self._are_scores:
            return self._of_scores(train_hits, sound)
        if self._labels.ndim == 3:
            values, memorised = self._by_split("balanced_accuracy", self._hits, train_hits, sound)
        else:
            values, memorised = self._hits.copy(), own_rows_mean(train_hits, self._sizes)
        return Scores(self._bits.copy(), values, self._scored_step, memorised, ~sound)

    def _by_split(
        self, metric: Metric, answers: np.ndarray, last_answers: np.ndarray, sound: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows' values under a metric that is worked out within each split, and the last step's training score."""
        values, memorised = np.zeros_like(self._bits), np.zeros(len(sound))
        for member in np.flatnonzero(sound):
            labels, own = self._labels[member], slice(self._sizes[member])
            kept, last = (np.atleast_2d(each[member].T).astype(np.float32) for each in (answers, last_answers))
            memorised[member] = row_scores(metric, last[:, own], labels[own]).mean()
            for rows in own, self._layout.dev, self._layout.test:
                values[member, rows] = row_scores(metric, kept[:, rows], labels[rows])
        return values, memorised

    def _of_scores(self, last_answers: np.ndarray, sound: np.ndarray) -> Scores:
        """A score's bits are those of a normal distribution around the answer, as wide as the errors on dev."""
        answers = np.where(sound[:, None], self._hits, 0)
        r2, memorised = self._by_split("r2", answers, last_answers, sound)
        squares = np.square(answers - self._labels)
        bits = codes.normal_bits(squares, squares[:, self._layout.dev].mean(axis=1, keepdims=True))
        return Scores(bits, r2, self._scored_step, memorised, ~sound, answers)
