"""The texts and the shapes of an encoder's distillation. Nothing here needs torch."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Frozen
from core.costs import CHARACTERS_PER_TOKEN, Work, forward_pass, seconds_for, training_pass
from core.emd.distil.checks import check_width
from core.emd.distil.jobs import TaskData
from core.emd.distil.shapes import Shape, full_shape, head_size, mean_tokens, shape_for_speed, shipped_cost
from core.emd.distil.spec import DistilSpec
from core.emd.distil.unlabelled import UnlabelledRef
from core.encoders import Encoder
from core.errors import InputError
from core.tasks import Task
from core.tasks.splits import make_splits
from core.tasks.task import NO_LABELS
from core.tasks.unlabelled import has_labels

STUDENT, FIRST_LAYERS = "student", "first_layers"
METHOD_NAMES = {STUDENT: "Student", FIRST_LAYERS: "The teacher's first layers"}
LEAST_TEXTS = 300
DEFAULT_SPEED_UP = 5.0
_MOST_HELD_OUT = 1000
_AUGMENTED_FOR_A_TEXT, _MOST_AUGMENTED = 20, 100_000
# An augmented text is a crop, whatever the length of its source.
_TOKENS_IN_AN_AUGMENTED_TEXT = 12
_FEED_FORWARD_RATIOS = (1, 1 / 2, 1 / 4)
_SET_UP = Work(seconds=20)


class EncoderTexts(TaskData):
    """The texts of a task, one to a row. Labels stay only where a row is one text, and are used only for scoring."""

    def load(self) -> Task:
        task = super().load()
        if task.kind != "single":
            sides = [task.rows[["split", side]].set_axis(["split", "text"], axis=1) for side in _sides_of(task)]
            rows = pd.concat(sides).sort_values("split", ascending=False).drop_duplicates("text", ignore_index=True)
            return Task(task.name, rows.assign(label=NO_LABELS))
        if has_labels(task):
            return task
        share = min(0.15, _MOST_HELD_OUT / len(task.rows))
        splits = make_splits(task.rows, seed=self.seed, held_out={"test": share, "dev": share})
        return replace(task, rows=task.rows.assign(split=splits))


def _sides_of(task: Task) -> list[str]:
    return ["text", "text_b"] if task.is_pair else ["text"]


class EncoderJob(Frozen):
    """The training of one student on its teacher's vectors."""

    data: EncoderTexts
    teacher: Encoder
    shape: Shape
    is_baseline: bool = False
    """Whether the student is the teacher's first layers as they are, and is not pruned from all of them."""
    unlabelled: tuple[UnlabelledRef, ...]
    augmented: int
    epochs: int
    batch_size: int
    learning_rate: float | None
    layer_weight: float
    seed: int

    @property
    def names(self) -> dict[str, Any]:
        """The columns that tell this training's rows from the other's in a table."""
        method = FIRST_LAYERS if self.is_baseline else STUDENT
        return {"method": method, "architecture": self.shape.name(full_shape(self.teacher))}

    def work(self) -> Work:
        """Count the training, and the teacher's pass unless this is the baseline, which finds it in the cache."""
        tokens = _tokens(self.data, self.unlabelled) + _TOKENS_IN_AN_AUGMENTED_TEXT * self.augmented
        teaching = _one_pass(self.teacher, tokens) * (0 if self.is_baseline else 1)
        return _SET_UP + teaching + self.epochs * training_pass(tokens, *self.shape.model_dump().values())


class TimingJob(Frozen):
    """The timing of the teacher and of trained students, which are given as (method, key). It is always on the CPU."""

    data: EncoderTexts
    teacher: Encoder
    students: tuple[tuple[str, str], ...]


def _one_pass(teacher: Encoder, tokens: float) -> Work:
    return forward_pass(tokens, *full_shape(teacher).model_dump().values())


def _tokens(data: EncoderTexts, files: tuple[UnlabelledRef, ...]) -> float:
    """Estimate the tokens in the training texts and in the files, whose texts are taken to be as long."""
    task = data.load()
    lengths = task.rows["text"][task.in_split("train")].str.len() / CHARACTERS_PER_TOKEN + 2
    return float(lengths.mean() * (len(lengths) + sum(file.rows for file in files)))


def texts_of_spec(spec: DistilSpec) -> EncoderTexts:
    """Return the texts that a spec's student learns from and is measured on."""
    return EncoderTexts(
        task=spec.task,
        max_rows=spec.max_rows,
        seed=spec.seed,
        max_length=spec.max_length,
        metric="accuracy",
        mixed_precision=spec.mixed_precision,
    )


def check_spec(spec: DistilSpec) -> None:
    """Refuse too few texts, or a teacher whose own vectors cannot be read, before anything is trained."""
    if spec.teacher.family != "model":
        raise InputError(f"{spec.teacher.name} has no trained vectors to copy. Name a sentence encoder as the teacher.")
    check_width(spec)
    count = texts_of_spec(spec).load().rows["text"].nunique()
    if count < LEAST_TEXTS:
        raise InputError(
            f"{spec.task.name} has {count} different texts, and distilling an encoder needs {LEAST_TEXTS} or more, "
            "best several thousand. Add texts of the kind that the encoder will read."
        )


def asked_speed_up(spec: DistilSpec) -> float | None:
    """Return the speed-up that the student must reach. There is none if its whole shape is given."""
    if spec.speed_up:
        return spec.speed_up[0]
    return None if spec.student_layers and (spec.student_width or not head_size(spec.teacher)) else DEFAULT_SPEED_UP


def student_shape(spec: DistilSpec) -> Shape:
    """Return the student's shape: the widest one of two layers or more that is fast enough, or else one layer.

    A linear map from a narrow student cannot reach all directions of the teacher's vectors. So, unlike a classifier,
    an encoder loses layers and feed-forward neurons before it loses width.
    """
    full, head = full_shape(spec.teacher), head_size(spec.teacher)
    depths = spec.student_layers or range(1, full.layers + 1)
    shapes = [full.with_layers(depth) for depth in depths]
    if head:
        widths = [spec.student_width] if spec.student_width else range(full.width, min(full.width // 2, 127), -head)
        neurons = spec.student_feed_forward
        shapes = [
            Shape(layers=depth, width=width, feed_forward=neurons or min(int(ratio * width), full.feed_forward))
            for depth in depths
            for width in widths
            for ratio in _FEED_FORWARD_RATIOS
        ]
    shapes.sort(key=lambda shape: (-min(shape.layers, 2), -shape.width, -shape.layers, -shape.feed_forward))
    speed_up, tokens = asked_speed_up(spec), mean_tokens(spec)
    if speed_up is None:
        return shapes[0]
    # The count is a little below what is measured, and a further margin would cost width.
    teacher_cost = shipped_cost(full, tokens, first_token=False)
    return shape_for_speed(teacher_cost, shapes, speed_up, tokens, first_token=False, margin=1)


def student_jobs(spec: DistilSpec) -> list[EncoderJob]:
    """Return the student's training, and with baselines that of the teacher's first layers on the same texts."""
    shape = student_shape(spec)
    data, full = texts_of_spec(spec), full_shape(spec.teacher)
    student = EncoderJob(
        data=data,
        teacher=spec.teacher,
        shape=shape,
        unlabelled=spec.unlabelled,
        augmented=0,
        epochs=spec.epochs,
        batch_size=spec.batch_size,
        learning_rate=spec.learning_rate,
        layer_weight=spec.embedding_layer_weight,
        seed=spec.seed,
    )
    # The number of whole layers that cost about as much as the student.
    depth = max(1, round(shape.multiplications / full.with_layers(1).multiplications))
    jobs = [student]
    if spec.baselines and full.with_layers(depth) != shape:
        jobs.append(student.model_copy(update={"shape": full.with_layers(depth), "is_baseline": True}))
    augmented = _augmented_texts(spec, jobs)
    return [job.model_copy(update={"augmented": augmented}) for job in jobs]


def _augmented_texts(spec: DistilSpec, jobs: list[EncoderJob]) -> int:
    """Return the number of augmented texts: as given, as many as the minutes allow, or twenty for each text."""
    if spec.variations is not None:
        return spec.variations
    if not spec.minutes:
        return min(_AUGMENTED_FOR_A_TEXT * jobs[0].data.training_rows(), _MOST_AUGMENTED)
    without, with_many = (
        seconds_for(Work.total(job.model_copy(update={"augmented": count}).work() for job in jobs))
        for count in (0, _MOST_AUGMENTED)
    )
    if 60 * spec.minutes < without:
        raise InputError(
            f"Training on these texts takes about {np.ceil(without / 60):.0f} minutes. Allow that, or cap the rows."
        )
    return int(round((60 * spec.minutes - without) / (with_many - without) * _MOST_AUGMENTED, -2))
