"""The rows that a task contributes as a source or as a target.

Every method and every check takes a source's rows from `Sample.as_source_for`, so none of them can learn from a text
on which its target is validated or tested.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, wraps
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from core.analysis import Frozen, Tables, TaskRef, TaskSample
from core.analysis.pinning import cached_by_task
from core.errors import InputError
from core.probes.splits import require_classes, row_groups
from core.tasks import Task
from core.transfer.spec import TransferSpec

# Fingerprints take eight bytes a text, so those of all of a run's tasks can stay in memory.
_CACHED_TASKS = 256
_SHARE_MOVED_TO_DEV = 0.2
T = TypeVar("T")


class Sample(TaskSample):
    """The rows of a task that a run uses. Rows keep the numbers that they have in the whole task."""

    train_rows: int | None = None
    """A further cap on the training rows."""
    without: tuple[int, ...] = ()
    """The numbers of the rows that are left out, because a target has their texts."""

    @classmethod
    def of(cls, spec: TransferSpec, task: TaskRef, train_rows: int | None = None) -> Self:
        """Return the sample of a task under the spec's `max_rows` and seed."""
        return cls(task=task, max_rows=spec.max_rows, seed=spec.seed, train_rows=train_rows)

    def as_source_for(self, target: "Sample", *, for_logme: bool = False) -> Self:
        """Return this sample without the rows that have a text of the target's dev or test split.

        LogME scores a target's training rows too, so with `for_logme` the rows that have those texts also go. A source
        that shares nothing comes back equal to itself, so its work is done once for all targets.
        """
        shared = shared_rows(self, target)
        without = {*shared.held_out, *shared.training} if for_logme else shared.held_out
        return self.model_copy(update={"without": tuple(sorted(without))})

    @property
    def label(self) -> str:
        """What a progress message calls it."""
        return f"{self.task.name} without {len(self.without):,} shared rows" if self.without else self.task.name

    def load(self) -> Task:
        # A run asks for each sample dozens of times, but tasks with vectors are too large to keep twice.
        load = _load if self.task.own_vectors else _load_once
        return load(self.task, self.max_rows, self.seed, self.train_rows, self.without)

    def require_classes(self) -> None:
        """Refuse a sample that no classifier can be trained on, and say if leaving out shared rows is the cause."""
        try:
            require_classes(self.load())
        except InputError as error:
            if not self.without:
                raise
            raise InputError(
                f"{self.task.name} cannot be a source for a target that has the texts of {len(self.without):,} of its "
                f"rows, since those are left out. {error}"
            ) from error

    def require_texts(self) -> None:
        """Refuse a sample on which no text classifier can be trained."""
        if self.load().kind not in ("single", "pair"):
            raise InputError(
                f"Real training needs whole texts, and {self.task.name} has none. Only the quick methods apply to it."
            )
        self.require_classes()


def _load(ref: TaskRef, max_rows: int | None, seed: int, train_rows: int | None, without: tuple[int, ...]) -> Task:
    task = ref.load().capped(max_rows, seed=seed)
    task = task.capped(train_rows, seed=seed, splits=("train",))
    if not without:
        return task
    remaining = task.take(~task.rows.index.isin(without))
    lost_dev_rows = task.in_split("dev").sum() - remaining.in_split("dev").sum()
    if lost_dev_rows > remaining.in_split("dev").sum():
        return _with_more_dev_rows(remaining, lost_dev_rows, seed)
    return remaining


_load_once = cached_by_task(_load)


def group_numbers(task: Task) -> np.ndarray:
    """Return a number for each row, which is the same for rows that are not independent, such as repeats."""
    groups = row_groups(task)
    return np.arange(len(task.rows)) if groups is None else groups


def _with_more_dev_rows(task: Task, wanted: int, seed: int) -> Task:
    """Move `wanted` groups of training rows to dev, but no more than a fifth of them.

    Two tasks that are made from one corpus often share their whole dev split, and a source still needs one.
    """
    groups, is_train = group_numbers(task), task.in_split("train")
    candidates = np.random.default_rng(seed).permutation(np.unique(groups[is_train]))
    moved = candidates[: min(wanted, int(_SHARE_MOVED_TO_DEV * len(candidates)))]
    splits = task.rows["split"].mask(is_train & np.isin(groups, moved), "dev")
    return replace(task, rows=task.rows.assign(split=splits))


@lru_cache(maxsize=_CACHED_TASKS)
def _results_for(digest: str) -> dict[tuple, Any]:
    """Return the dict that holds the cached results for the task with this digest."""
    return {}


def _cached_by_content(function: Callable[..., T]) -> Callable[..., T]:
    """Cache a function of samples. The cache holds no `TaskRef`, which would keep its whole task in memory."""

    @wraps(function)
    def cached(*samples: Sample) -> T:
        results = _results_for(samples[0].task.digest)
        contents = [(each.task.digest, each.max_rows, each.seed, each.train_rows, each.without) for each in samples]
        key = (function, *contents)
        if key not in results:
            results[key] = function(*samples)
        return results[key]

    return cached


class SharedRows(NamedTuple):
    """The numbers of a source's rows that have a text of a target. A source's test rows are never read."""

    held_out: tuple[int, ...]
    """Its training and dev rows with a text of the target's whole dev or test split, whatever the cap on rows."""
    training: tuple[int, ...]
    """Its training rows with a text of the target's sampled training rows."""


@_cached_by_content
def shared_rows(source: Sample, target: Sample) -> SharedRows:
    """Find the rows of a source that have a text of the target. One side of a pair is enough."""
    rows = _sample_fingerprints(source)
    has_held_out_text = rows.have_any_of(_held_out_fingerprints(target))
    has_training_text = rows.have_any_of(_sample_fingerprints(target).of_splits("train"))
    return SharedRows(
        held_out=tuple(rows.numbers[has_held_out_text & (rows.splits != "test")].tolist()),
        training=tuple(rows.numbers[has_training_text & (rows.splits == "train")].tolist()),
    )


class _Fingerprints(NamedTuple):
    """Hashes that are equal for texts that differ only in case and spacing, and for equal vectors."""

    numbers: np.ndarray
    splits: np.ndarray
    hashes: np.ndarray
    """The shape is (rows, 1), or (rows, 2) for pairs."""

    @classmethod
    def of(cls, task: Task) -> "_Fingerprints":
        if task.vectors is None:
            texts = task.rows.filter(["text", "text_b"])
            hashes = texts.map(lambda text: hash("".join(text.casefold().split()))).to_numpy(dtype=np.int64)
        else:
            vectors = task.vectors_at(task.layers - 1)
            sides = vectors.reshape(-1, vectors.shape[-1])
            hashes = np.array([hash(side.tobytes()) for side in sides]).reshape(-1, 2 if task.is_pair else 1)
        return cls(task.rows.index.to_numpy(), task.rows["split"].to_numpy(), hashes)

    def of_splits(self, *splits: str) -> np.ndarray:
        """Return the hashes of all texts in these splits."""
        return self.hashes[np.isin(self.splits, splits)].ravel()

    def have_any_of(self, hashes: np.ndarray) -> np.ndarray:
        """Return a mask of the rows with a text among `hashes`."""
        return pd.Index(self.hashes.ravel()).isin(hashes).reshape(self.hashes.shape).any(axis=1)


@_cached_by_content
def _sample_fingerprints(sample: Sample) -> _Fingerprints:
    return _Fingerprints.of(sample.load())


@_cached_by_content
def _held_out_fingerprints(target: Sample) -> np.ndarray:
    task = target.task.load()
    return _Fingerprints.of(task.take(~task.in_split("train"))).hashes.ravel()


class Sources(Frozen):
    """The sources of one target, as the argument of a cell."""

    samples: tuple[Sample, ...]


def count_shared_texts(target: Sample, sources: Sources) -> Tables:
    """Count, for each source, the target's rows with a text that the source has, and the source's rows left out."""
    target_rows, counts = _sample_fingerprints(target), []
    for source in sources.samples:
        is_shared = target_rows.have_any_of(_sample_fingerprints(source).of_splits("train", "dev"))
        counts.append(
            {
                "source": source.task.name,
                "target": target.task.name,
                "rows": int(is_shared.sum()),
                "share": is_shared.mean(),
                "held_out_rows": int((is_shared & (target_rows.splits != "train")).sum()),
                "left_out_rows": len(shared_rows(source, target).held_out),
            }
        )
    return {"shared_texts": pd.DataFrame(counts)}
