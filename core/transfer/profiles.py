"""A profile is what the quick methods need of one task on one encoder: its condensed set, probe and projection."""

import numpy as np
import pandas as pd
import safetensors.numpy
from pydantic import ConfigDict

from core.analysis import Frozen, Tables
from core.analysis.options import key_of
from core.costs import Work, seconds_for
from core.density.condense import Status, condense, status_of
from core.encoders import Encoder, encode_task
from core.encoders.encode import encoding_work
from core.probes.splits import MIN_ROWS, Splits, prepare
from core.progress import step
from core.tasks import Task
from core.transfer.logme import fit_projection
from core.transfer.samples import Sample, shared_rows
from core.transfer.spec import TransferOptions
from core.warnings import warn

# With more features than this in all rows together, several cells at once would take too much memory.
_MOST_NUMBERS_OF_A_LIGHT_JOB = 50_000_000
_ASSUMED_WIDTH = 768
# The full probe, the selection and the projection together read the features about this often for each class.
_PASSES_OVER_FEATURES, _FITS = 150, 100


class ProfileJob(Frozen):
    """One sample of a task on one layer of a frozen encoder."""

    sample: Sample
    encoder: Encoder
    not_projected: tuple[int, ...] = ()
    """The training rows that LogME's projection is not fitted to, because a target's training rows have their texts."""

    def as_source_for(self, target: Sample) -> "ProfileJob":
        """Return the job without the rows that would leak the target's texts into a method."""
        return ProfileJob(
            sample=self.sample.as_source_for(target),
            encoder=self.encoder,
            not_projected=shared_rows(self.sample, target).training,
        )

    @property
    def key(self) -> str:
        return key_of(self)

    @property
    def label(self) -> str:
        """What a progress message calls it."""
        label = f"{self.sample.label} on {self.encoder.name}"
        return f"{label}, {self.sample.train_rows} rows" if self.sample.train_rows else label

    def load(self) -> Task:
        """Return the training and dev rows. Test rows are never encoded."""
        task = self.sample.load()
        return task.take(~task.in_split("test"))

    def encode(self, options: TransferOptions) -> tuple[Task, np.ndarray, Splits]:
        """Return the training and dev rows, their vectors, and the same prepared for a probe."""
        self.sample.require_classes()
        task = self.load()
        ((_, vectors),) = encode_task(task, self.encoder)
        splits = prepare(task, vectors, standardize=options.preset != "published", pair_model=options.pair_model)
        return task, vectors, splits

    def is_light(self) -> bool:
        """Tell whether the job is small and has nothing to encode, since an encoder uses every core by itself."""
        task = self.load()
        is_small = len(task.rows) * _feature_count(task) <= _MOST_NUMBERS_OF_A_LIGHT_JOB
        return is_small and encoding_work(task, self.encoder) == Work()

    def probing_work(self) -> Work:
        """Count the work of fitting the probes, once the vectors are there."""
        task = self.sample.load()
        weights = _feature_count(task) * max(len(task.classes), 2)
        return Work(elements=_PASSES_OVER_FEATURES * weights * float(task.in_split("train").sum()), steps=_FITS)

    def work(self) -> Work:
        """Count the work of encoding and probing."""
        return encoding_work(self.load(), self.encoder) + self.probing_work()


def _feature_count(task: Task) -> int:
    width = _ASSUMED_WIDTH if task.vectors is None else task.vectors.shape[-1]
    return 4 * width if task.is_pair else width


class Profile(Frozen):
    """A task's profile, as the argument of the cell that compares it with others."""

    model_config = ConfigDict(ser_json_bytes="base64")

    task: str
    status: Status
    is_pair: bool
    width: int
    dimensions: str
    """The condensed set, as numbers with spaces between them. It is empty for a task without signal."""
    packed: bytes

    @property
    def condensed_set(self) -> list[int]:
        return [int(dimension) for dimension in self.dimensions.split()]

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The probe's absolute `weights`, which sum to 1, and any `projection` with its `offset`."""
        return safetensors.numpy.load(self.packed)


def compute_profile(job: ProfileJob, options: TransferOptions) -> Tables:
    """Encode a task, find its condensed set, and fit its projection."""
    encoding_share = 1 - seconds_for(job.probing_work()) / seconds_for(job.work())
    with step(0, encoding_share):
        task, vectors, splits = job.encode(options)
    with step(encoding_share, 1):
        found = condense(splits, options, stop_from=1)
    weights = np.abs(found.full.probe.weights).sum(axis=0).ravel()
    arrays = {"weights": (weights / max(weights.sum(), 1e-300)).astype(np.float32)}
    dimensions = []
    if found.has_signal:
        dimensions = found.order[: found.size]
        arrays |= _projection(job, task, vectors, splits)
    else:
        warn(
            f"{job.label} has no signal: its full probe does not clearly beat the base rate.",
            "no_signal",
            caution=False,
            about=task.name,
        )
    row = {
        "key": job.key,
        "task": task.name,
        "encoder": job.encoder.name,
        "status": status_of(found.has_signal, found.size),
        "is_pair": task.is_pair,
        "cfs_size": len(dimensions),
        "train_rows": len(splits.train),
        "dev_base_rate": splits.dev.majority_hits.mean(),
        "dev_full_accuracy": found.full.dev_scores.mean(),
        "dimensions": " ".join(map(str, dimensions)),
        "width": vectors.shape[-1],
        "packed": safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}),
    }
    return {"profiles": pd.DataFrame([row])}


def _projection(job: ProfileJob, task: Task, vectors: np.ndarray, splits: Splits) -> dict[str, np.ndarray]:
    """Fit LogME's projection, and return its arrays. There are none if too few rows are left to fit it to."""
    is_train = task.in_split("train")
    is_used = ~task.rows.index[is_train].isin(job.not_projected)
    labels = splits.train.labels[is_used]
    if len(labels) < MIN_ROWS["train"] or len(np.unique(labels)) < 2:
        return {}
    projection, offset = fit_projection(
        vectors[is_train][is_used], labels, splits.train.classes, splits.alive, seed=job.sample.seed
    )
    return {"projection": projection, "offset": offset}


def profiles_in(tables: Tables) -> dict[str, Profile]:
    """Return the finished profiles by the keys of their jobs."""
    rows = tables["profiles"].to_dict("records") if "profiles" in tables else []
    return {row["key"]: Profile(**{name: row[name] for name in Profile.model_fields}) for row in rows}
