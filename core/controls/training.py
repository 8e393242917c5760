"""Train a stack, and score it at its checkpoints."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core.controls.probe import Training
from core.progress import report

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
    """(members, rows), as is `hits`."""
    hits: np.ndarray
    kept_step: np.ndarray
    """The step whose weights gave them. 0 is the answer from label frequencies alone."""
    last_train_accuracy: np.ndarray
    """At the checkpoint itself, whichever step was kept: memorising shows here."""
    diverged: np.ndarray


def looks(steps: int) -> set[int]:
    """Where early stopping looks at dev. The steps are fixed, so that no probe depends on its grid."""
    return {FIRST_LOOK << power for power in range(steps.bit_length()) if FIRST_LOOK << power <= steps}


def log_frequencies(labels: np.ndarray, classes: int) -> np.ndarray:
    """Half a row is added to each class, so that a label unseen in training has a finite cost."""
    return np.log((np.bincount(labels, minlength=classes) + 0.5) / (len(labels) + classes / 2)).astype(np.float32)


def train(
    trainings: Sequence[Training],
    inputs: np.ndarray,
    labels: np.ndarray,
    layout: Layout,
    checkpoints: Collection[int],
    routine: Routine,
) -> Iterator[tuple[int, Scores]]:
    """Each checkpoint with its scores. `trainings` share a shape, and `labels` has a line for each of them."""
    import torch

    from core.controls.stack import Stack

    sizes = [min(each.train_size or layout.train.stop, layout.train.stop) for each in trainings]
    trainings = [each._replace(train_size=size) for each, size in zip(trainings, sizes, strict=True)]
    stack = Stack(trainings, inputs, labels, layout.classes, batch_size=routine.batch_size)
    best = None
    if routine.start_at_base_rate:
        priors = np.array([log_frequencies(y[:size], layout.classes) for y, size in zip(labels, sizes, strict=True)])
        stack.biases[-1][:, :, 0] = torch.from_numpy(priors)
        best = _base_rate_scores(priors, labels) if routine.early_stopping else None

    last = max(checkpoints)
    stops = looks(last) if routine.early_stopping else set()
    done = 0
    for step in sorted({*stops, *checkpoints}):
        # Weight decay drives unused weights into the denormal range, where arithmetic is many times slower.
        torch.set_flush_denormal(True)
        try:
            with torch.inference_mode():
                for number in range(done, step):
                    if not number % _REPORT_EVERY:
                        report(number / last, f"Training {trainings[0].shape.name} probes")
                    stack.step()
                bits, hits = stack.score(slice(None))
        finally:
            torch.set_flush_denormal(False)
        done = step
        scores = _scores_at(step, bits, hits, sizes, layout.classes)
        scores = scores if best is None else _better_on_dev(scores, best, layout.dev)
        if step in stops:
            best = scores
        if step in checkpoints:
            yield step, scores


def own_rows_mean(values: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Each member's mean over the rows that it trained on."""
    return np.array([line[:size].mean(dtype=np.float64) for line, size in zip(values, sizes, strict=True)])


def _base_rate_scores(priors: np.ndarray, labels: np.ndarray) -> Scores:
    bits = np.take_along_axis(priors, labels, axis=1) / np.float32(-np.log(2))
    nothing = np.zeros(len(labels), dtype=int)
    return Scores(bits, labels == priors.argmax(axis=1)[:, None], nothing, nothing, nothing)


def _scores_at(step: int, bits: np.ndarray, hits: np.ndarray, sizes: list[int], classes: int) -> Scores:
    with np.errstate(invalid="ignore"):
        sound = np.isfinite(bits).all(axis=1) & (own_rows_mean(bits, sizes) <= DIVERGED_BEYOND * np.log2(classes))
    return Scores(bits, hits, np.full(len(bits), step), own_rows_mean(hits, sizes), ~sound)


def _better_on_dev(now: Scores, best: Scores, dev: slice) -> Scores:
    with np.errstate(invalid="ignore"):
        loss, least = (each.bits[:, dev].mean(axis=1, dtype=np.float64) for each in (now, best))
    better = (loss < least) | ~np.isfinite(least)
    return now._replace(
        bits=np.where(better[:, None], now.bits, best.bits),
        hits=np.where(better[:, None], now.hits, best.hits),
        kept_step=np.where(better, now.kept_step, best.kept_step),
    )
