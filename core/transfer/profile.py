"""What the methods need to know about one task on one encoder. Test rows are dropped before anything is encoded."""

from dataclasses import replace

import numpy as np
import pandas as pd
import safetensors.numpy
from pydantic import ConfigDict

from core.analysis import Frozen, Tables, TaskJob, TaskRef
from core.analysis.pinning import cached_by_task
from core.density.condense import Status, condense, status_of
from core.encoders import encode_task
from core.encoders.encode import encoding_seconds
from core.probes.splits import Splits, prepare, require_classes
from core.progress import step
from core.tasks import Task
from core.transfer.logme import fit_map
from core.transfer.spec import TransferOptions
from core.warnings import warn

# Rows times columns of a task's features. Beyond this, cells side by side would cost too much memory.
_LIGHT_NUMBERS = 50_000_000
_USUAL_WIDTH = 768


def capped(ref: TaskRef, max_rows: int | None, seed: int) -> Task:
    """A run asks for each task dozens of times. Tasks with vectors are too large to keep twice."""
    return ref.load().capped(max_rows, seed=seed) if ref.own_vectors else _kept(ref, max_rows, seed)


@cached_by_task
def _kept(ref: TaskRef, max_rows: int | None, seed: int) -> Task:
    return ref.load().capped(max_rows, seed=seed)


class RowsJob(TaskJob):
    """A task as a source, or as a target with its training rows capped."""

    train_rows: int | None = None

    @property
    def label(self) -> str:
        return super().label + (f", {self.train_rows} rows" if self.train_rows else "")

    def load(self) -> Task:
        return capped(self.task, self.max_rows, self.seed).capped(self.train_rows, seed=self.seed, splits=("train",))

    def without_test(self) -> Task:
        task = self.load()
        kept = ~task.in_split("test")
        return replace(task, rows=task.rows[kept], vectors=None if task.vectors is None else task.vectors[kept])

    def encoding_seconds(self) -> float:
        return encoding_seconds(self.without_test(), self.encoder)

    def is_light(self) -> bool:
        """A light job is small and has nothing to encode, since an encoder uses every core by itself."""
        task = self.without_test()
        width = _USUAL_WIDTH if task.vectors is None else task.vectors.shape[-1]
        return len(task.rows) * width * (4 if task.is_pair else 1) <= _LIGHT_NUMBERS and not self.encoding_seconds()

    def probing_seconds(self) -> float:
        task = self.load()
        return 0.2 + task.in_split("train").sum() * max(len(task.classes), 2) * (3 if task.is_pair else 1) / 2e4

    def encoded(self, options: TransferOptions) -> tuple[Task, np.ndarray, Splits]:
        require_classes(self.load())
        task = self.without_test()
        ((_, vectors),) = encode_task(task, self.encoder)
        splits = prepare(task, vectors, standardize=options.preset != "published", pair_model=options.pair_model)
        return task, vectors, splits


class Profile(Frozen):
    model_config = ConfigDict(ser_json_bytes="base64")

    task: str
    status: Status
    is_pair: bool
    size: int
    """The condensed set's size is the whole search where the ratio was not reached, and 0 without signal."""
    packed: bytes

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """They are order, weights (absolute, summing to 1), mean, and the light map's map_weights and map_offset."""
        return safetensors.numpy.load(self.packed)

    @property
    def dimensions(self) -> list[int]:
        return self.arrays["order"][: self.size].tolist()


def seconds(job: RowsJob) -> float:
    return job.encoding_seconds() + job.probing_seconds()


def compute(job: RowsJob, options: TransferOptions) -> Tables:
    share = 1 - job.probing_seconds() / seconds(job)
    with step(0, share):
        task, vectors, splits = job.encoded(options)
    with step(share, 1):
        searched = options.model_copy(update={"max_dims": max(options.max_dims, options.budget)})
        found = condense(splits, searched, stop_from=options.budget)
    train = vectors[task.in_split("train")]
    weights = np.abs(found.full.probe.weights).sum(axis=0).ravel()
    arrays = {
        "order": np.array(found.order),
        "weights": (weights / max(weights.sum(), 1e-300)).astype(np.float32),
        "mean": train.reshape(-1, train.shape[-1]).mean(axis=0, dtype=np.float64),
    }
    if found.has_signal:
        arrays["map_weights"], arrays["map_offset"] = fit_map(train, splits.train, splits.alive, seed=job.seed)
    else:
        warn(f"{job.label} has no signal: its full probe does not clearly beat the base rate.")
    size = found.size if found.size and found.size <= options.max_dims else None
    line = {
        "task": task.name,
        "encoder": job.encoder.name,
        "cap": job.train_rows or 0,
        "status": status_of(found.has_signal, size),
        "is_pair": task.is_pair,
        "size": (size or min(len(found.path), options.max_dims)) if found.has_signal else 0,
        "train_rows": len(splits.train),
        "dev_base_rate": splits.dev.majority_hits.mean(),
        "dev_full_accuracy": found.full.dev_scores.mean(),
        "packed": safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}),
    }
    return {"profiles": pd.DataFrame([line])}


def profiles_in(tables: Tables) -> dict[tuple[str, str, int], Profile]:
    """The profiles are keyed by task, encoder and cap on the training rows, which is 0 for none."""
    lines = tables["profiles"].to_dict("records") if "profiles" in tables else []
    return {
        (line["task"], line["encoder"], line["cap"]): Profile(**{name: line[name] for name in Profile.model_fields})
        for line in lines
    }
