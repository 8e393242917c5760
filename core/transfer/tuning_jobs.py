"""What decides each piece of tuning: its rows, its steps, and the source rows that it leaves out."""

from dataclasses import replace
from functools import lru_cache
from math import ceil
from typing import Self

import numpy as np
import pandas as pd

from core.analysis import Frozen, TaskRef
from core.analysis.options import key_of
from core.analysis.pinning import cached_by_task
from core.encoders import Encoder, files
from core.errors import InputError
from core.storage import read_json
from core.tasks import Task
from core.transfer.check import kept_folder, require_texts
from core.transfer.profile import capped
from core.transfer.spec import NO_TRANSFER, Training, TransferSpec
from core.transfer.text_scores import text_hashes
from core.warnings import collecting_warnings, warn

SOURCE_BATCH, TARGET_BATCH = 32, 16
_SOURCE_STEPS, _SOURCE_PASSES = 200, 5
_TARGET_STEPS, _TARGET_PASSES = (64, 250), 4
# More rows would take far longer to read than a small target takes to train.
_DEV_ROWS, _TEST_ROWS, _LOGME_ROWS = 1000, 2000, 2000
_SOURCE_DEV_ROWS = 100
# A token costs about this many seconds of training for each layer, times the square of the width.
_SECONDS_A_UNIT = 2.2e-9


class _Job(Frozen):
    """A job holds only what decides its result, so runs share whatever work they can."""

    task: TaskRef
    max_rows: int | None
    rows_seed: int
    model: Encoder
    max_length: int

    @classmethod
    def _of(cls, spec: TransferSpec, how: Training, task: TaskRef, **more: object) -> Self:
        shared = {"max_rows": spec.max_rows, "rows_seed": spec.seed, "model": how.model, "max_length": how.max_length}
        return cls(task=task, **shared, **more)

    @property
    def key(self) -> str:
        return key_of(self, TransferSpec.version)

    def whole(self) -> Task:
        return capped(self.task, self.max_rows, self.rows_seed)

    def hashes(self, rows: pd.Index) -> np.ndarray:
        return text_hashes(self.task, self.max_rows, self.rows_seed).loc[rows].to_numpy()

    def _seconds(self, trained_rows: float, read_rows: float) -> float:
        """A rough time. Reading a row costs a third of training on it."""
        rows = self.whole().rows
        characters = np.sum([rows[side][:200].str.len() for side in rows.filter(["text", "text_b"])], axis=0)
        tokens = np.minimum(2 + characters / 4.5, self.max_length).mean()
        return 0.2 + float(tokens * (trained_rows + read_rows / 3) * _token_seconds(self.model))


@lru_cache(maxsize=8)
def _token_seconds(model: Encoder) -> float:
    config = read_json(folder / "config.json") if (folder := files.on_disk(model.source)) else {}
    return _SECONDS_A_UNIT * max(model.layers) * config.get("hidden_size", 768) ** 2


@cached_by_task
def _source_rows(ref: TaskRef, max_rows: int | None, seed: int, train_rows: int | None) -> Task:
    task = capped(ref, max_rows, seed).capped(train_rows, seed=seed, splits=("train",))
    return task.capped(_SOURCE_DEV_ROWS, seed=seed, splits=("dev", "test"))


class SourceJob(_Job):
    learning_rate: float | None
    epochs: int | None
    seed: int
    without: tuple[int, ...] = ()
    """The numbers of the training rows that are left out, because a target has their texts."""

    @classmethod
    def of(cls, spec: TransferSpec, how: Training, source: TaskRef, seed: int, unseen: np.ndarray) -> "SourceJob":
        """`unseen` has the hashes of the texts that it must not train on."""
        job = cls._of(spec, how, source, learning_rate=how.learning_rate, epochs=how.source_epochs, seed=seed)
        if spec.keep_shared:
            return job
        rows = (task := job.load()).rows.index[task.in_split("train")]
        return job.model_copy(update={"without": tuple(rows[np.isin(job.hashes(rows), unseen).any(axis=1)].tolist())})

    @property
    def label(self) -> str:
        return f"{self.task.name}, seed {self.seed}" + f", less {len(self.without):,} shared rows" * bool(self.without)

    def load(self) -> Task:
        most = None if self.epochs else _SOURCE_STEPS * SOURCE_BATCH
        task = _source_rows(self.task, self.max_rows, self.rows_seed, most)
        return replace(task, rows=task.rows.drop(list(self.without))) if self.without else task

    def steps(self) -> int:
        batches = ceil(self.load().in_split("train").sum() / SOURCE_BATCH)
        return self.epochs * batches if self.epochs else min(_SOURCE_STEPS, _SOURCE_PASSES * batches)

    def seconds(self) -> float:
        is_kept = kept_folder(self.key).is_dir()
        return 0.0 if is_kept else self._seconds(self.steps() * SOURCE_BATCH, _SOURCE_DEV_ROWS)

    def obstacle(self) -> str:
        """Why the task cannot be tuned on, whatever the model. It is empty if it can."""
        try:
            with collecting_warnings():  # they concern test rows, which a source does not use
                require_texts(self.load())
        except InputError as error:
            cure = " The rest of its texts are the target's too, and --keep-shared would use them."
            return str(error) + cure * bool(self.without)
        return ""


class TargetJob(_Job):
    train_rows: int | None
    source: SourceJob | None = None

    def after(self, source: SourceJob) -> Self:
        return self.model_copy(update={"source": source})

    @property
    def names(self) -> dict[str, str]:
        return {"source": self.source.task.name if self.source else NO_TRANSFER, "target": self.task.name}

    @property
    def label(self) -> str:
        return self.task.name + (f" after {self.source.task.name}" if self.source else " with no source")


@cached_by_task
def _draw(ref: TaskRef, max_rows: int | None, seed: int, train_rows: int | None, number: int) -> Task:
    """Draw 0 has the training rows that every method of prediction reads. All draws have the same dev and test rows."""
    task = capped(ref, max_rows, seed).capped(train_rows, seed=seed + number, splits=("train",))
    return task.capped(_DEV_ROWS, seed=seed, splits=("dev",)).capped(_TEST_ROWS, seed=seed, splits=("test",))


class PredictionJob(TargetJob):
    @classmethod
    def of(cls, spec: TransferSpec, how: Training, target: TaskRef) -> Self:
        return cls._of(spec, how, target, train_rows=min(spec.target_rows or _LOGME_ROWS, _LOGME_ROWS))

    def load(self) -> Task:
        task = _draw(self.task, self.max_rows, self.rows_seed, self.train_rows, 0)
        return replace(task, rows=task.rows[~task.in_split("test")])

    def seconds(self) -> float:
        return self._seconds(0, len(self.load().rows))


class DrawsJob(TargetJob):
    """The fine-tunings of one seed. A draw's number decides its rows and their order, whatever the source."""

    learning_rate: float | None
    epochs: int | None
    seed: int
    draws: tuple[int, ...]

    @classmethod
    def of(cls, spec: TransferSpec, how: Training, target: TaskRef, seed: int) -> Self:
        first = (seed - spec.seed) * how.draws
        settings = {"learning_rate": how.learning_rate, "epochs": how.target_epochs, "train_rows": spec.target_rows}
        return cls._of(spec, how, target, **settings, seed=seed, draws=tuple(range(first, first + how.draws)))

    def draw(self, number: int) -> Task:
        return _draw(self.task, self.max_rows, self.rows_seed, self.train_rows, number)

    def rows(self) -> pd.Index:
        """The numbers of all the rows that any of its draws reads."""
        return pd.Index(np.unique(np.concatenate([self.draw(number).rows.index for number in self.draws])))

    def batches(self) -> int:
        return ceil(self.draw(0).in_split("train").sum() / TARGET_BATCH)

    def steps(self) -> int:
        usual = int(np.clip(_TARGET_PASSES * self.batches(), *_TARGET_STEPS))
        return self.epochs * self.batches() if self.epochs else usual

    def seconds(self) -> float:
        return len(self.draws) * self._seconds(self.steps() * TARGET_BATCH, (~self.draw(0).in_split("train")).sum())

    def require_rows(self) -> None:
        task = self.whole()
        count, classes = int(task.in_split("train").sum()), len(task.classes)
        if count < (least := max(TARGET_BATCH, 2 * classes)):
            raise InputError(
                f"{task.name} has {count} training rows, and the draws of the check need {least} or more. "
                "Add rows, or raise --max-rows."
            )
        if self.train_rows and self.train_rows < classes:
            raise InputError(
                f"{task.name} has {classes} classes, so a draw needs {classes} rows or more. Raise --target-rows."
            )
        require_texts(task)
        if self.train_rows and count <= self.train_rows:
            warn(
                f"{task.name} has {count:,} training rows, so its draws differ in their order alone. It needs "
                f"{self.train_rows + 1:,} or more for different draws of {self.train_rows:,} rows."
            )
