"""The trainings that a spec stands for. Each holds only what decides its result, so runs share what they can."""

from pathlib import Path
from typing import Literal

import numpy as np

from core.analysis import Frozen, TaskRef
from core.analysis.options import key_of
from core.emd.distil.spec import WITHOUT_LAYERS, DistilSpec, Fitting, LossOptions, Measure, Method
from core.emd.spec import shape_of
from core.encoders import Encoder, files
from core.storage import checkpoint_path, read_json, workspace
from core.tasks import Task

# Enough to choose a checkpoint by. More would take longer to score than a small student takes to train.
_DEV_ROWS = 1000
_CHARACTERS_PER_TOKEN = 4.4
_ASSUMED_FLOPS = 9e10
_LOADING_SECONDS = 4


def characters(task: Task) -> np.ndarray:
    """The length of each row, over both sides of a pair."""
    return np.sum([task.rows[side].str.len() for side in ("text", "text_b") if side in task.rows], axis=0)


class Rows(Frozen):
    task: TaskRef
    max_rows: int | None
    seed: int
    max_length: int
    measure: Measure
    mixed_precision: bool

    def load(self) -> Task:
        task = self.task.load().capped(self.max_rows, seed=self.seed)
        return task.capped(_DEV_ROWS, seed=self.seed, splits=("dev",))

    def seconds(self, model: Encoder, layers: int, epochs: int) -> float:
        """A rough time: a training step costs three forward passes, and every row is scored about once."""
        task = self.load()
        tokens = (characters(task) / _CHARACTERS_PER_TOKEN + 3).clip(max=self.max_length)
        passes = tokens.sum() + 3.6 * epochs * tokens[task.in_split("train")].sum()
        return float(_LOADING_SECONDS + passes * 24 * layers * shape_of(model).width ** 2 / _ASSUMED_FLOPS)


class _Job(Frozen):
    @property
    def key(self) -> str:
        return key_of(self, DistilSpec.version)

    @property
    def folder(self) -> Path:
        return workspace("models") / self.key

    @property
    def checkpoint(self) -> Path:
        return checkpoint_path(self.key)


class TeacherJob(_Job):
    rows: Rows
    model: Encoder
    fitting: Fitting | None
    """None for a classifier that is used as it comes."""
    labels: tuple[tuple[str, str], ...]

    def seconds(self) -> float:
        return self.rows.seconds(self.model, shape_of(self.model).layers, self.fitting.epochs if self.fitting else 0)


class StudentJob(_Job):
    teacher: TeacherJob
    teacher_outputs: tuple[int, ...]
    """For each of the task's classes, the teacher's output that stands for it."""
    model: Encoder | None
    layers: int
    keep: Literal["first", "spread"]
    method: Method
    seed: int
    fitting: Fitting
    loss: LossOptions

    @property
    def names(self) -> dict[str, object]:
        """The columns that tell this training's lines from others."""
        return {"layers": self.layers, "method": self.method, "seed": self.seed}

    @property
    def compares_layers(self) -> bool:
        return self.method not in WITHOUT_LAYERS

    def seconds(self) -> float:
        return self.teacher.rows.seconds(self.model or self.teacher.model, self.layers, self.fitting.epochs)


def classifier_labels(model: Encoder) -> list[str] | None:
    """The names of a fine-tuned classifier's outputs, or None for a plain encoder."""
    config = read_json(files.locate(model.source, model.revision)[0] / "config.json")
    architectures = config.get("architectures") or ()
    if model.family != "model" or not any(name.endswith("ForSequenceClassification") for name in architectures):
        return None
    names = config.get("id2label") or {str(i): f"LABEL_{i}" for i in range(config.get("num_labels", 2))}
    return [str(names[key]) for key in sorted(names, key=int)]


def depths(spec: DistilSpec) -> list[int]:
    usual = shape_of(spec.student).layers if spec.student else max(1, shape_of(spec.teacher).layers // 3)
    return list(dict.fromkeys(spec.student_layers or [usual]))


def teacher_job(spec: DistilSpec) -> TeacherJob:
    measure = spec.measure or ("pearson" if spec.task.load().is_regression else "accuracy")
    rows = Rows(measure=measure, **{name: getattr(spec, name) for name in Rows.model_fields if name != "measure"})
    is_ready = classifier_labels(spec.teacher) and not spec.fine_tune_teacher
    fitting = None if is_ready else Fitting(epochs=spec.teacher_epochs, batch_size=spec.batch_size)
    return TeacherJob(rows=rows, model=spec.teacher, fitting=fitting, labels=spec.teacher_labels)


def student_jobs(spec: DistilSpec, teacher_outputs: tuple[int, ...] = ()) -> list[StudentJob]:
    """The students come seed by seed, so that the methods can be compared before all have finished."""
    teacher = teacher_job(spec)
    fitting, loss = spec.only(Fitting), spec.only(LossOptions)
    shared = {"teacher_outputs": teacher_outputs, "model": spec.student, "keep": spec.keep, "fitting": fitting}
    return [
        StudentJob(teacher=teacher, layers=layers, method=method, seed=seed, loss=loss, **shared)
        for seed in range(spec.seed, spec.seed + spec.seeds)
        for layers in depths(spec)
        for method in dict.fromkeys(spec.methods)
    ]
