"""The trainings that a spec stands for. Each holds only what decides its result, so runs share what they can."""

import math
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from core.analysis import Frozen, TaskRef
from core.analysis.options import key_of
from core.emd.distil.shapes import (
    Shape,
    candidate_shapes,
    config_of,
    full_shape,
    head_size,
    kept_layers,
    layers_in_words,
    source_layers,
)
from core.emd.distil.spec import PRETRAINED, WITHOUT_LAYERS, WITHOUT_TEACHER, DistilSpec, Measure, Recipe
from core.emd.distil.unlabelled import UnlabelledRef
from core.encoders import Encoder
from core.storage import checkpoint_path, workspace
from core.tasks import Task

# Enough to choose a checkpoint by. More would take longer to score than a small student takes to train.
_DEV_ROWS = 1000
_CHARACTERS_PER_TOKEN = 4.4
_ASSUMED_FLOPS = 9e10
_LOADING_SECONDS = 4
# A student with this share of its teacher's arithmetic is about ten times as fast.
_USUAL_ARITHMETIC = 1 / 13
_RATE_TIMES_WIDTH = 0.04
_SLOWER_ON_LABELS = 5
_ROWS_TO_LEARN_LABELS_FROM = 12_000


def characters(task: Task) -> np.ndarray:
    """The number of characters in each row, over both sides of a pair."""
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

    def training_rows(self) -> int:
        return int(self.load().in_split("train").sum())

    def seconds(self, shape: Shape, epochs: float) -> float:
        """A rough time: a training step costs three forward passes, and every row is scored about once."""
        task = self.load()
        tokens = (characters(task) / _CHARACTERS_PER_TOKEN + 3).clip(max=self.max_length)
        passes = tokens.sum() + 3.6 * epochs * tokens[task.in_split("train")].sum()
        return float(_LOADING_SECONDS + passes * 2 * shape.arithmetic / _ASSUMED_FLOPS)


class Fitting(Frozen):
    epochs: int
    learning_rate: float | None
    batch_size: int
    recipe: Recipe

    def rate_at(self, width: int) -> float:
        return self.learning_rate or _RATE_TIMES_WIDTH / width


class LossOptions(Frozen):
    layer_weight: float
    temperature: float
    tau: float
    fit_maps: bool


class ExtraText(Frozen):
    """What the teacher teaches on beside the training rows."""

    files: tuple[UnlabelledRef, ...] = ()
    unlabelled_rows: int = 0
    variations: int = 0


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
        return self.rows.seconds(full_shape(self.model), self.fitting.epochs if self.fitting else 0)


class Student(Frozen):
    """A student before its training."""

    model: Encoder | None
    """None for one that is cut from the teacher."""
    shape: Shape
    keep: Literal["first", "spread"]


class PlanJob(Frozen):
    """What decides the students' shapes, and how much text they are taught on."""

    teacher: TeacherJob
    student: Encoder | None
    keep: Literal["first", "spread"]
    choices: tuple[tuple[float | None, tuple[Shape, ...]], ...]
    """For each student, the speed-up that was asked for and the shapes to choose from, the slowest first."""
    minutes: float | None
    files: tuple[UnlabelledRef, ...]
    variations: int | None
    epochs: int
    batch_size: int
    baselines: bool


class SpeedJob(Frozen):
    teacher: TeacherJob
    students: tuple[tuple[str, Student], ...]
    """Each comes with the name of its architecture."""
    with_int8: bool
    on_cpu: bool


class Int8Job(Frozen):
    teacher: TeacherJob
    teacher_outputs: tuple[int, ...]


class StudentJob(_Job):
    teacher: TeacherJob
    teacher_outputs: tuple[int, ...]
    """For each of the task's classes, the teacher's output that stands for it."""
    student: Student
    widest: int
    """The teacher's states are stored at the width of the run's widest student, and serve them all."""
    extra: ExtraText
    method: str
    seed: int
    fitting: Fitting
    loss: LossOptions

    @property
    def is_narrow(self) -> bool:
        return not self.student.model and self.student.shape.is_narrower(full_shape(self.teacher.model))

    @property
    def layers_taken(self) -> list[int]:
        """The teacher's layers, from 0, that a student of its own starts from."""
        depth, layers = full_shape(self.teacher.model).layers, self.student.shape.layers
        return source_layers(depth, layers) if self.is_narrow else kept_layers(depth, layers, self.student.keep)

    @property
    def names(self) -> dict[str, Any]:
        """The columns that tell this training's lines from others."""
        shape = self.student.shape
        name = shape.name(full_shape(self.student.model or self.teacher.model))
        if self.method == PRETRAINED:
            name = f"{layers_in_words(shape.layers)}, pretrained"
        return {"architecture": name, "layers": shape.layers, "method": self.method, "seed": self.seed}

    @property
    def tunes_a_cut(self) -> bool:
        """With no layer losses to hold it in place, dropout or full steps undo a cut, and flatter the teaching."""
        return self.method == "no_teacher" and self.is_narrow and self.fitting.recipe == "scaled"

    @property
    def compares_layers(self) -> bool:
        return self.method not in WITHOUT_LAYERS

    def seconds(self) -> float:
        rows = self.teacher.rows
        texts = 1 + (self.extra.unlabelled_rows + self.extra.variations) / rows.training_rows()
        return rows.seconds(self.student.shape, self.fitting.epochs * texts)


def classifier_labels(model: Encoder) -> list[str] | None:
    """The names of a fine-tuned classifier's outputs, or None for a plain encoder."""
    config = config_of(model)
    architectures = config.get("architectures") or ()
    if model.family != "model" or not any(name.endswith("ForSequenceClassification") for name in architectures):
        return None
    names = config.get("id2label") or {str(i): f"LABEL_{i}" for i in range(config.get("num_labels", 2))}
    return [str(names[key]) for key in sorted(names, key=int)]


def teacher_job(spec: DistilSpec) -> TeacherJob:
    measure = spec.measure or ("pearson" if spec.task.load().is_regression else "accuracy")
    rows = Rows(measure=measure, **{name: getattr(spec, name) for name in Rows.model_fields if name != "measure"})
    is_ready = classifier_labels(spec.teacher) and not spec.fine_tune_teacher
    is_published = spec.recipe == "published"
    fitting = Fitting(
        epochs=spec.teacher_epochs,
        learning_rate=2e-5 if is_published else None,
        batch_size=spec.batch_size,
        recipe="published" if is_published else "raw",
    )
    return TeacherJob(rows=rows, model=spec.teacher, fitting=None if is_ready else fitting, labels=spec.teacher_labels)


def shape_choices(spec: DistilSpec) -> list[tuple[float | None, tuple[Shape, ...]]]:
    """A student for each depth and speed-up that is given. Without a speed-up there is nothing to choose."""
    full, head = full_shape(spec.student or spec.teacher), None if spec.student else head_size(spec.teacher)
    width, neurons = spec.student_width, spec.student_feed_forward
    depths: list[int | None] = list(dict.fromkeys(spec.student_layers)) or [None]
    if spec.speed_up:
        # No mapping of layers fits a student that is deeper than its teacher.
        deepest = full.model_copy(update={"layers": min(full.layers, full_shape(spec.teacher).layers)})
        ladders = [tuple(candidate_shapes(deepest, head, layers, width, neurons)) for layers in depths]
        return [(speed_up, ladder) for ladder in ladders for speed_up in sorted(set(spec.speed_up))]
    if width or neurons:
        width = width or full.width
        neurons = neurons or min(2 * width, full.feed_forward)
        shapes = [Shape(layers=layers or full.layers, width=width, feed_forward=neurons) for layers in depths]
    elif head and not spec.student_layers and spec.recipe == "scaled":
        ladder = candidate_shapes(full, head, None, None, None)
        shapes = [next((each for each in ladder if each.arithmetic <= _USUAL_ARITHMETIC * full.arithmetic), ladder[-1])]
    else:
        usual = full.layers if spec.student else max(1, full.layers // 3)
        shapes = [full.model_copy(update={"layers": layers or usual}) for layers in depths]
    return [(None, (shape,)) for shape in shapes]


def likely_shapes(spec: DistilSpec) -> list[Shape]:
    """The shapes that a plan would pick if speed followed from arithmetic alone."""
    teacher = full_shape(spec.teacher).arithmetic
    return [
        next((shape for shape in ladder if shape.arithmetic * (speed_up or 0) <= teacher), ladder[-1])
        for speed_up, ladder in shape_choices(spec)
    ]


def plan_job(spec: DistilSpec) -> PlanJob:
    shared = {name: getattr(spec, name) for name in PlanJob.model_fields.keys() - {"teacher", "choices", "files"}}
    return PlanJob(teacher=teacher_job(spec), choices=shape_choices(spec), files=spec.unlabelled, **shared)


def label_epochs(training_rows: int) -> int:
    """The epochs of a baseline beside a student with extra text. A small task needs more of them."""
    return int(np.clip(math.ceil(_ROWS_TO_LEARN_LABELS_FROM / training_rows), 2, 20))


def student_jobs(spec: DistilSpec, plan: pd.DataFrame, teacher_outputs: tuple[int, ...] = ()) -> list[StudentJob]:
    """The trainings seed by seed, so that the methods can be compared before all have finished."""
    teacher, first = teacher_job(spec), plan.to_dict("records")[0]
    shapes = [Shape(**line) for line in plan[list(Shape.model_fields)].to_dict("records")]
    students = [Student(model=spec.student, shape=shape, keep=spec.keep) for shape in dict.fromkeys(shapes)]
    trainings = [(student, method) for student in students for method in spec.all_methods()]
    if spec.baselines and spec.pretrained and not spec.pretrained.problem:
        trainings.append((_pretrained_like(spec.pretrained, shapes[0]), PRETRAINED))
    weight = spec.layer_weight if spec.recipe == "scaled" else spec.beta
    loss = LossOptions(layer_weight=weight, temperature=spec.temperature, tau=spec.tau, fit_maps=spec.fit_maps)
    extra = ExtraText(files=spec.unlabelled, unlabelled_rows=first["unlabelled_rows"], variations=first["variations"])
    taught = untaught = spec.only(Fitting)
    if first["variations"] or first["unlabelled_rows"]:
        untaught = taught.model_copy(update={"epochs": label_epochs(first["training_rows"])})

    def job(student: Student, method: str, seed: int) -> StudentJob:
        is_taught = method not in WITHOUT_TEACHER
        usual = StudentJob(
            teacher=teacher,
            teacher_outputs=teacher_outputs,
            student=student,
            widest=max(shape.width for shape in shapes) if is_taught else student.shape.width,
            extra=extra if is_taught else ExtraText(),
            method=method,
            seed=seed,
            fitting=taught if is_taught else untaught,
            loss=loss,
        )
        rate = untaught.rate_at(student.shape.width) / _SLOWER_ON_LABELS
        slower = untaught.model_copy(update={"learning_rate": rate})
        return usual.model_copy(update={"fitting": slower}) if usual.tunes_a_cut else usual

    return [job(*training, seed) for seed in range(spec.seed, spec.seed + spec.seeds) for training in trainings]


def _pretrained_like(model: Encoder, shape: Shape) -> Student:
    """The model's first layers: two, or as many as do no less arithmetic than a student of this shape."""
    full = full_shape(model)
    layers = min(full.layers, max(2, math.ceil(full.layers * shape.arithmetic / full.arithmetic)))
    return Student(model=model, shape=full.model_copy(update={"layers": layers}), keep="first")


def usual_amounts(job: PlanJob, unlabelled_rows: int) -> dict[str, int]:
    """How much the students are taught where no minutes are given."""
    variations = min(20 * job.teacher.rows.training_rows(), 20_000) if job.variations is None else job.variations
    return {"unlabelled_rows": unlabelled_rows, "variations": variations}
