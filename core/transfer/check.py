"""The published check: pre-train on each source once, then fine-tune on one set of a target's rows, stopping early."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from core.analysis import Frozen, Tables, TaskRef
from core.analysis.options import key_of
from core.encoders import Encoder
from core.errors import InputError
from core.probes.splits import require_classes
from core.storage import atomic, workspace
from core.tasks import Task
from core.transfer.spec import NO_TRANSFER, TransferSpec
from core.warnings import warn

# By (is an LSTM, is a target): the most epochs, and how many may pass without a better dev score.
_EPOCHS = {(True, False): (8, 2), (True, True): (30, 5), (False, False): (2, 1), (False, True): (8, 2)}
# Enough to tell when to stop. More would take longer to score than a small target takes to train.
_DEV_ROWS = 1000
_LSTM_RATE, _TRANSFORMER_RATE = 2e-3, 5e-5
_LSTM_WORDS_A_SECOND, _TRANSFORMER_WORDS_A_SECOND = 50_000, 1_500


class TrainingJob(Frozen):
    """One training. It holds only what decides the result, so runs share whatever trainings they can."""

    task: TaskRef
    max_rows: int | None
    train_rows: int | None
    rows_seed: int
    model: Encoder | None
    max_length: int
    learning_rate: float
    epochs: int
    patience: int
    seed: int
    source: "TrainingJob | None" = None

    @classmethod
    def of(cls, spec: TransferSpec, task: TaskRef, seed: int, *, is_target: bool) -> "TrainingJob":
        assert spec.check is not None
        is_lstm = spec.check.model is None
        epochs, patience = _EPOCHS[is_lstm, is_target]
        return cls(
            task=task,
            max_rows=spec.max_rows,
            train_rows=spec.target_rows if is_target else None,
            rows_seed=spec.seed,
            model=spec.check.model,
            max_length=spec.check.max_length,
            learning_rate=spec.check.learning_rate or (_LSTM_RATE if is_lstm else _TRANSFORMER_RATE),
            epochs=(spec.check.target_epochs if is_target else spec.check.source_epochs) or epochs,
            patience=patience,
            seed=seed,
        )

    def after(self, source: "TrainingJob") -> "TrainingJob":
        return self.model_copy(update={"source": source})

    @property
    def label(self) -> str:
        return f"{self.task.name}{f' after {self.source.task.name}' if self.source else ''}, seed {self.seed}"

    @property
    def key(self) -> str:
        return key_of(self, TransferSpec.version)

    def load(self) -> Task:
        task = self.task.load().capped(self.max_rows, seed=self.rows_seed)
        task = task.capped(_DEV_ROWS, seed=self.rows_seed, splits=("dev",))
        return task.capped(self.train_rows, seed=self.rows_seed, splits=("train",))

    def seconds(self) -> float:
        """A rough time: early stopping uses a little over half the epochs, and scoring costs a third of training."""
        task = self.load()
        if task.kind not in ("single", "pair"):
            return 0.0
        sample = task.rows.iloc[:: max(1, len(task.rows) // 200)].filter(["text", "text_b"])
        words = sum((sample[side].str.len() / 5).clip(upper=self.max_length).mean() for side in sample)
        rows = task.in_split("train").sum() + task.in_split("dev").sum() / 3
        speed = _LSTM_WORDS_A_SECOND if self.model is None else _TRANSFORMER_WORDS_A_SECOND
        return 0.3 + float(words * rows * max(1, 0.6 * self.epochs) / speed)


class Trained(NamedTuple):
    model: Any
    epochs: int = 0
    """The epoch that was kept, or the passes that were made. It is 0 if the training diverged."""
    dev_accuracy: float = np.nan
    hits: np.ndarray | None = None
    """Which test rows it gets right."""
    loss: float = np.nan

    @property
    def test_accuracy(self) -> float:
        return np.nan if self.hits is None else float(self.hits.mean())


def require_texts(task: Task) -> None:
    if task.kind not in ("single", "pair"):
        raise InputError(
            f"Real training needs whole texts, and {task.name} has none. Only the quick methods apply to it."
        )
    require_classes(task)


def base_rate(task: Task) -> float:
    return float(task.rows["label"][task.in_split("test")].value_counts(normalize=True).max())


def hits_table(trainings: Iterable[Trained], **names: str) -> pd.DataFrame:
    """For each test row, the share of these trainings that get it right. A gain's interval needs that."""
    hits = [each.hits for each in trainings if each.hits is not None]
    return pd.DataFrame([{**names, "hits": np.mean(hits, axis=0).tobytes()}] if hits else [])


def kept_folder(key: str) -> Path:
    """Where a source's encoder is kept. Its date is that of its last use, which decides when it is cleared away."""
    folder = workspace("cache") / "pretrained" / key
    with suppress(OSError):
        os.utime(folder)
    return folder


def _train(job: TrainingJob, *, scores_test: bool = True) -> Trained:
    from core.transfer.training import train_classifier  # late, since it needs torch

    require_texts(task := job.load())
    if job.source and not kept_folder(job.source.key).is_dir():
        pretrain(job.source)  # the cache was cleared since
    pretrained = kept_folder(job.source.key) if job.source else None
    return train_classifier(job, task if scores_test else task.capped(1, splits=("test",)), pretrained)


def _line(job: TrainingJob, trained: Trained, **names: str) -> dict[str, object]:
    if not trained.epochs:
        warn(f"Training on {job.label} diverged and is left out. Lower the learning rate.")
    status = "finished" if trained.epochs else "diverged"
    return {
        **names,
        "seed": str(job.seed),
        "status": status,
        "epochs": trained.epochs,
        "dev_score": trained.dev_accuracy,
    }


def pretrain(job: TrainingJob) -> Tables:
    trained = _train(job, scores_test=False)
    if trained.epochs:
        with atomic(kept_folder(job.key)) as scratch:
            scratch.mkdir()
            trained.model.save_body(scratch)
    return {"pretraining": pd.DataFrame([_line(job, trained, source=job.task.name)])}


def fine_tune(job: TrainingJob) -> Tables:
    trained = _train(job)
    names = {"source": job.source.task.name if job.source else NO_TRANSFER, "target": job.task.name}
    line = _line(job, trained, **names) | {"score": trained.test_accuracy, "base_rate": base_rate(job.load())}
    return {"trainings": pd.DataFrame([line]), "hits": hits_table([trained], **names, seed=str(job.seed))}


def keep_model(job: TrainingJob) -> Tables:
    """Train the winner once more, which costs less than storing every contender."""
    assert job.source is not None
    trained = _train(job)
    with atomic(workspace("models") / job.key) as scratch:
        scratch.mkdir()
        trained.model.save_encoder(scratch)
    line = _line(job, trained, source=job.source.task.name, target=job.task.name)
    return {"models": pd.DataFrame([line | {"score": trained.test_accuracy, "model": job.key}])}
