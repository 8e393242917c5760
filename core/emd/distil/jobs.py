"""The arguments of a distillation's cells. Each holds only what decides its result, so that runs share their cells."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Frozen
from core.analysis.options import key_of
from core.analysis.spec import TaskSample
from core.costs import CHARACTERS_PER_TOKEN, Work, forward_pass, training_pass
from core.emd.distil.shapes import (
    Shape,
    ShapeChoice,
    full_shape,
    layers_in_words,
    retained_layers,
    shape_choices,
    source_layers,
)
from core.emd.distil.spec import (
    PRETRAINED,
    WITHOUT_LAYER_LOSSES,
    WITHOUT_TEACHER,
    DistilSpec,
    LayerChoice,
    Metric,
    Recipe,
)
from core.emd.distil.unlabelled import UnlabelledRef
from core.encoders import Encoder
from core.storage import checkpoint_path, fingerprint, workspace
from core.tasks import Task
from core.training.labels import classifier_labels
from core.training.limits import position_limit

# Enough to choose a checkpoint by. More would take longer to score than a small student takes to train.
_MOST_DEV_ROWS = 1000
_LOADING = Work(seconds=4)
# Attention maps, layer losses and the optimiser add about this share to a training step's matrix products.
_STEP_OVERHEAD = 1.6
_LEARNING_RATE_TIMES_WIDTH = 0.04
_PUBLISHED_TEACHER_RATE = 2e-5
_PRUNED_BASELINE_SLOWDOWN = 5
_AUGMENTED_PER_ROW, _MOST_AUGMENTED = 20, 20_000
_ROWS_FOR_TABLE_AND_TIMING = 2000


def characters_per_row(task: Task) -> np.ndarray:
    """Return the number of characters in each row, over both texts of a pair."""
    return np.sum([task.rows[side].str.len() for side in ("text", "text_b") if side in task.rows], axis=0)


class TaskData(TaskSample):
    """The sampled rows of the task, with how every model of a run reads and is scored on them."""

    max_length: int | None
    metric: Metric
    mixed_precision: bool

    def load(self) -> Task:
        return super().load().capped(_MOST_DEV_ROWS, seed=self.seed, splits=("dev",))

    def training_rows(self) -> int:
        return int(self.load().in_split("train").sum())

    def token_limit(self, model: Encoder) -> int:
        """Return the most tokens that `model` reads of a row."""
        limit = position_limit(model)
        return min(self.max_length or limit, limit)

    def work(self, model: Encoder, shape: Shape, *, trained_rows: float = 0, labelled_rows: float = 0) -> Work:
        """Count the work of a cell that scores the dev and test rows with a model of this shape.

        Args:
            model: The model whose tokenizer reads the rows.
            shape: The shape that runs.
            trained_rows: The rows of all its training steps together.
            labelled_rows: Further rows that it only predicts.
        """
        task = self.load()
        tokens = (characters_per_row(task) / CHARACTERS_PER_TOKEN + 3).clip(max=self.token_limit(model))
        is_train, sizes = task.in_split("train"), (shape.layers, shape.width, shape.feed_forward)
        predicting = forward_pass(tokens[~is_train].sum() + labelled_rows * tokens[is_train].mean(), *sizes)
        return _LOADING + predicting + _STEP_OVERHEAD * training_pass(trained_rows * tokens[is_train].mean(), *sizes)


class TrainingOptions(Frozen):
    """The options of the optimiser and its schedule."""

    epochs: int
    learning_rate: float | None
    batch_size: int
    recipe: Recipe

    def rate_for(self, width: int) -> float:
        """Return the peak learning rate for a model of this hidden size."""
        return self.learning_rate or _LEARNING_RATE_TIMES_WIDTH / width

    def steps_for(self, rows: int) -> int:
        """Return the number of steps that the epochs take over this many rows."""
        return self.epochs * math.ceil(rows / self.batch_size)


class LossOptions(Frozen):
    """The options of a student's loss. `layer_weight` is the spec's beta under the raw and published recipes."""

    layer_weight: float
    temperature: float
    tau: float
    fit_maps: bool


class ExtraText(Frozen):
    """How many unlabelled and augmented texts a student learns from, beside the training rows."""

    files: tuple[UnlabelledRef, ...] = ()
    unlabelled: int = 0
    augmented: int = 0

    @property
    def rows(self) -> int:
        return self.unlabelled + self.augmented


class _TrainingJob(Frozen):
    @property
    def key(self) -> str:
        return key_of(self, DistilSpec.version)

    @property
    def folder(self) -> Path:
        """Where the trained model is stored."""
        return workspace("models") / self.key

    @property
    def checkpoint(self) -> Path:
        return checkpoint_path(self.key)


class TeacherJob(_TrainingJob):
    """Fine-tuning the teacher or checking a ready one, and scoring it."""

    data: TaskData
    model: Encoder
    fine_tuning: TrainingOptions | None
    """None for a classifier that is used as it comes."""
    labels: tuple[tuple[str, str], ...]
    """The user's matches between the task's labels and the teacher's."""

    def work(self) -> Work:
        epochs = self.fine_tuning.epochs if self.fine_tuning else 0
        return self.data.work(self.model, full_shape(self.model), trained_rows=epochs * self.data.training_rows())


class OutputMatch(Frozen):
    """How the teacher's outputs become the task's: `scale * outputs[order] + shift`. Only scores are ever scaled."""

    order: tuple[int, ...] = (0,)
    scale: float = 1.0
    shift: float = 0.0

    @classmethod
    def from_table(cls, labels: pd.DataFrame) -> "OutputMatch":
        """Read it from the `labels` table that the teacher's cell returns."""
        return cls(order=labels["output"].tolist(), scale=labels["scale"].iloc[0], shift=labels["shift"].iloc[0])

    def apply(self, outputs: np.ndarray) -> np.ndarray:
        return self.scale * outputs[:, self.order] + self.shift


class Student(Frozen):
    """What a student starts from."""

    model: Encoder | None
    """A pretrained model, or None for a student that is pruned from the teacher."""
    shape: Shape
    keep: LayerChoice


class PlanJob(Frozen):
    """Choosing the students' shapes, and the amount of text that they learn from."""

    teacher: TeacherJob
    student: Encoder | None
    keep: LayerChoice
    choices: tuple[ShapeChoice, ...]
    minutes: float | None
    files: tuple[UnlabelledRef, ...]
    augmented: int | None
    epochs: int
    batch_size: int
    baselines: bool
    device: str
    """The device whose training speed the minutes are planned for."""


class SpeedJob(Frozen):
    """Timing the teacher and the students in the form in which they would be deployed."""

    teacher: TeacherJob
    students: tuple[tuple[str, Student], ...]
    """Each comes with the name of its architecture."""
    with_int8: bool


class StudentJob(_TrainingJob):
    """Training and scoring one student by one method with one seed. Baselines that learn from the labels count too."""

    teacher: TeacherJob
    match: OutputMatch
    student: Student
    widest: int
    """The width of the run's widest student. The teacher's states are stored once at that width, for all students."""
    extra: ExtraText
    method: str
    seed: int
    steps: int
    training: TrainingOptions
    loss: LossOptions

    @property
    def teacher_key(self) -> str:
        """The name under which what is derived from the teacher is cached."""
        return fingerprint([self.teacher.key, self.match.model_dump()])

    @property
    def is_narrow(self) -> bool:
        """Whether the student is pruned from the teacher in width."""
        return not self.student.model and self.student.shape.is_narrower(full_shape(self.teacher.model))

    @property
    def teacher_layers(self) -> list[int]:
        """The teacher's layers, counted from 0, that a pruned student's layers start from."""
        depth, layers = full_shape(self.teacher.model).layers, self.student.shape.layers
        return source_layers(depth, layers) if self.is_narrow else retained_layers(depth, layers, self.student.keep)

    @property
    def names(self) -> dict[str, Any]:
        """The columns that identify this training's rows in a table."""
        shape = self.student.shape
        name = shape.name(full_shape(self.student.model or self.teacher.model))
        if self.method == PRETRAINED:
            name = f"{layers_in_words(shape.layers)}, pretrained"
        return {"architecture": name, "layers": shape.layers, "method": self.method, "seed": self.seed}

    @property
    def is_pruned_baseline(self) -> bool:
        """Whether a narrow student learns from the labels, which it does without dropout and at a lower rate.

        With no layer losses to hold its weights in place, the default settings would undo the fit that pruning made,
        and so flatter the distillation.
        """
        return self.method == "no_teacher" and self.is_narrow and self.training.recipe == "scaled"

    @property
    def has_layer_losses(self) -> bool:
        return self.method not in WITHOUT_LAYER_LOSSES

    def work(self) -> Work:
        model, trained_rows = self.student.model or self.teacher.model, self.steps * self.training.batch_size
        return self.teacher.data.work(model, self.student.shape, trained_rows=trained_rows)


class FrontierJob(Frozen):
    """Scoring and timing, as they would be shipped, some trained students and the models that could replace them."""

    teacher: TeacherJob
    match: OutputMatch
    students: tuple[StudentJob, ...]
    """The static model learns from the texts of the first."""


def frontier_work(teacher: TeacherJob) -> Work:
    """Count the frontier's work: the probe's vectors, a few passes over the held-out rows, the table and the timing."""
    rows = len(teacher.data.load().rows) + _ROWS_FOR_TABLE_AND_TIMING
    return teacher.data.work(teacher.model, full_shape(teacher.model), labelled_rows=rows) + Work(seconds=10)


def teacher_job(spec: DistilSpec) -> TeacherJob:
    """Return the teacher's job. It includes fine-tuning unless the teacher is a classifier already."""
    data = TaskData(
        task=spec.task,
        max_rows=spec.max_rows,
        seed=spec.seed,
        max_length=spec.max_length,
        metric=spec.metric or ("pearson" if spec.task.load().is_regression else "accuracy"),
        mixed_precision=spec.mixed_precision,
    )
    fine_tuning = None
    if spec.fine_tune_teacher or not classifier_labels(spec.teacher):
        is_published = spec.recipe == "published"
        fine_tuning = TrainingOptions(
            epochs=spec.teacher_epochs,
            learning_rate=_PUBLISHED_TEACHER_RATE if is_published else None,
            batch_size=spec.batch_size,
            recipe="published" if is_published else "raw",
        )
    return TeacherJob(data=data, model=spec.teacher, fine_tuning=fine_tuning, labels=spec.teacher_labels)


def default_augmented(requested: int | None, training_rows: int) -> int:
    """Return the number of augmented texts for a run without a time limit."""
    return min(_AUGMENTED_PER_ROW * training_rows, _MOST_AUGMENTED) if requested is None else requested


def plan_job(spec: DistilSpec, device: str = "cpu") -> PlanJob:
    """Return the job that plans a run which trains on `device`."""
    return PlanJob(
        teacher=teacher_job(spec),
        student=spec.student,
        keep=spec.keep,
        choices=shape_choices(spec),
        minutes=spec.minutes,
        files=spec.unlabelled,
        augmented=spec.variations,
        epochs=spec.epochs,
        batch_size=spec.batch_size,
        baselines=spec.baselines,
        device=device,
    )


def student_jobs(spec: DistilSpec, plan: pd.DataFrame, match: OutputMatch | None = None) -> list[StudentJob]:
    """Return a job for each student, method and seed. All have the same number of steps.

    They come seed by seed, so that the methods can be compared before all have finished.
    """
    teacher, amounts = teacher_job(spec), plan.to_dict("records")[0]
    shapes = [Shape(**row) for row in plan[list(Shape.model_fields)].to_dict("records")]
    students = [Student(model=spec.student, shape=shape, keep=spec.keep) for shape in dict.fromkeys(shapes)]
    trainings = [(student, method) for student in students for method in spec.all_methods()]
    pretrained = spec.pretrained_baseline()
    if pretrained:
        trainings.append((_pretrained_baseline(pretrained, shapes[0]), PRETRAINED))
    weight = spec.layer_weight if spec.recipe == "scaled" else spec.beta
    loss = LossOptions(layer_weight=weight, temperature=spec.temperature, tau=spec.tau, fit_maps=spec.fit_maps)
    extra = ExtraText(files=spec.unlabelled, unlabelled=amounts["unlabelled_rows"], augmented=amounts["variations"])
    options = spec.only(TrainingOptions)

    def job_for(student: Student, method: str, seed: int) -> StudentJob:
        has_teacher = method not in WITHOUT_TEACHER
        job = StudentJob(
            teacher=teacher,
            match=match or OutputMatch(),
            student=student,
            widest=max(shape.width for shape in shapes) if has_teacher else student.shape.width,
            extra=extra if has_teacher else ExtraText(),
            method=method,
            seed=seed,
            steps=options.steps_for(amounts["training_rows"] + extra.rows),
            training=options,
            loss=loss,
        )
        if not job.is_pruned_baseline:
            return job
        rate = options.rate_for(student.shape.width) / _PRUNED_BASELINE_SLOWDOWN
        return job.model_copy(update={"training": options.model_copy(update={"learning_rate": rate})})

    seeds = range(spec.seed, spec.seed + spec.seeds)
    return [job_for(student, method, seed) for seed in seeds for student, method in trainings]


def _pretrained_baseline(model: Encoder, shape: Shape) -> Student:
    """Return the first layers of `model`: at least two, and enough to cost as much as a student of this shape."""
    full = full_shape(model)
    layers = min(full.layers, max(2, math.ceil(full.layers * shape.multiplications / full.multiplications)))
    return Student(model=model, shape=full.with_layers(layers), keep="first")
