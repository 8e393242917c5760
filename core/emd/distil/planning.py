"""Plan a run: record the students' shapes, and turn minutes into amounts of text by timing the models.

The plan is a stored cell, and the trainings count steps and never read a clock. So a run that is repeated or resumed
in one workspace trains the same students, however busy the machine is by then.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from core.analysis import Tables
from core.devices import synchronize
from core.emd.distil.extra_text import augmented_texts, unlabelled_texts
from core.emd.distil.jobs import ExtraText, PlanJob, Student, default_augmented
from core.emd.distil.objectives import MOST_EVALUATIONS, MOST_EVALUATIONS_WITH_EXTRA_TEXT
from core.emd.distil.shapes import Shape, full_shape
from core.emd.distil.states import StateReader
from core.emd.distil.students import IMPORTANCE_TOKENS, PRUNING_TOKENS, unfitted_student
from core.emd.distil.task_model import TaskModel
from core.emd.distil.teacher_cache import BUDGET_VARIABLE, SHARE_FOR_STATES, budget_bytes
from core.emd.distil.timing import unfitted_teacher
from core.errors import InputError
from core.packaging.timing import ROUNDS, seconds_in_turns
from core.training.classifier import Text
from core.training.loop import shuffled_batches
from core.warnings import warn

_TIMED_TOKENS = 2000
_SAMPLED_TEXTS = 500
_MOST_UNLABELLED_SHARE = 0.4
_MOST_AUGMENTED_PER_ROW, _MOST_EXTRA_ROWS = 50, 300_000
# The timed passes leave out the losses, the stored states, checkpoints and loading. These allow for them.
_TEACHER_OVERHEAD, _STEP_OVERHEAD, _SECONDS_PER_STEP, _SECONDS_PER_CELL = 1.1, 1.15, 0.004, 2.0
# The pretrained baseline is rounded up to whole layers, so it costs about this many times the first student.
_PRETRAINED_COST = 1.3
# Predicting a token costs about this share of training on it.
_PREDICTING_SHARE = 0.25


def make_plan(job: PlanJob) -> Tables:
    """Return the `plan` table: each student's shape, and the numbers of texts that all of them learn from."""
    data = job.teacher.data
    unlabelled, held_out = unlabelled_texts(job.files, data)
    if job.files and not unlabelled:
        raise InputError("Every unlabelled text is among the task's own rows already. Give other texts.")
    extra = ExtraText(unlabelled=len(unlabelled), augmented=default_augmented(job.augmented, data.training_rows()))
    shapes, augmented_rows = [choice.shape for choice in job.choices], 0
    if job.minutes or extra.augmented:
        teacher = unfitted_teacher(job.teacher)
        if job.minutes:
            extra = _text_for_minutes(job, teacher, list(dict.fromkeys(shapes)), unlabelled)
        augmented = augmented_texts(data, teacher.classifier.tokenizer, extra.augmented, unlabelled)
        augmented_rows, held_out = len(augmented.texts), held_out + augmented.held_out
    if extra.unlabelled < len(unlabelled):
        message = f"The minutes allow {extra.unlabelled:,} of the {len(unlabelled):,} unlabelled texts."
        warn(message, "unlabelled_text_capped", caution=False)
    full = full_shape(job.student or job.teacher.model)
    plan = pd.DataFrame([{"architecture": shape.name(full), **shape.model_dump()} for shape in shapes])
    return {
        "plan": plan.assign(
            asked_speed_up=[choice.speed_up or np.nan for choice in job.choices],
            training_rows=data.training_rows(),
            kept_out=held_out,
            unlabelled_rows=extra.unlabelled,
            variations=augmented_rows,
        )
    }


def _student_to_time(job: PlanJob, teacher: TaskModel, shape: Shape) -> TaskModel:
    return unfitted_student(Student(model=job.student, shape=shape, keep=job.keep), job.teacher, teacher)


class _SecondsPerToken(NamedTuple):
    """The measured speeds on the training device."""

    teacher: float
    """Running the teacher."""
    students: list[float]
    """Training each student."""

    @property
    def baselines(self) -> float:
        """Training each student without a teacher, and the pretrained baseline."""
        return sum(self.students) + _PRETRAINED_COST * self.students[0]


def _measure_speeds(job: PlanJob, teacher: TaskModel, shapes: list[Shape]) -> _SecondsPerToken:
    train, rng = teacher.rows_of("train"), np.random.default_rng(0)
    batches = list(shuffled_batches(train, teacher.lengths, job.batch_size, rng, len(train)))[:3]
    batches = [next(teacher.tokens.micro_batches(batch))[0] for batch in batches]
    rows = teacher.first_rows(rng.permutation(train), _TIMED_TOKENS)
    reader = StateReader(teacher, None, after_softmax=True)

    @torch.no_grad()
    def teacher_pass() -> None:
        for positions in teacher.tokens.batches(rows):
            reader.read(rows[positions])
        synchronize(teacher.classifier.device)

    steps = [_training_steps(_student_to_time(job, teacher, shape), batches) for shape in shapes]
    # On a CPU the calling thread works all the time, and its own clock leaves out what other programs take.
    clock = time.thread_time if teacher.classifier.device.type == "cpu" else time.perf_counter
    teacher_seconds, *student_seconds = np.median(seconds_in_turns([teacher_pass, *steps], 2, clock), axis=0)
    tokens = teacher.lengths[np.concatenate(batches)].sum()
    return _SecondsPerToken(
        _TEACHER_OVERHEAD * teacher_seconds / teacher.lengths[rows].sum(),
        [(_STEP_OVERHEAD * seconds + _SECONDS_PER_STEP * len(batches)) / tokens for seconds in student_seconds],
    )


def _training_steps(student: TaskModel, batches: list[np.ndarray]) -> Callable[[], None]:
    """Return a function that takes a training step on each batch, with a loss that only stands in for the real one."""
    reader = StateReader(student, None, after_softmax=True)
    optimiser = torch.optim.AdamW(student.model.parameters(), 0.0, fused=True)

    def take_steps() -> None:
        for batch in batches:
            logits, states = reader.read(batch)
            optimiser.zero_grad()
            (logits.sum() + states.hidden.sum() + states.scores.sum()).backward()
            optimiser.step()
        synchronize(student.classifier.device)

    return take_steps


def _fixed_seconds(job: PlanJob, teacher: TaskModel, shapes: list[Shape], speeds: _SecondsPerToken) -> float:
    """Return the time that does not grow with the amount of text: timing, pruning, scoring and loading."""
    dev, test = (teacher.lengths[teacher.rows_of(split)].sum() for split in ("dev", "test"))
    timed = min(_TIMED_TOKENS, dev)
    teacher_tokens = dev + test + (ROUNDS + 1) * timed
    if job.baselines:
        teacher_tokens *= 1.6  # the teacher in int8 is scored and timed too
    teacher_tokens += 3 * timed  # this plan
    narrow = [shape for shape in shapes if not job.student and shape.is_narrower(full_shape(job.teacher.model))]
    if narrow:
        teacher_tokens += 3 * IMPORTANCE_TOKENS + 1.6 * PRUNING_TOKENS * len(narrow)
    seconds = speeds.teacher * teacher_tokens + _SECONDS_PER_CELL * (3 + len(shapes))
    seconds += sum(speeds.students) * _PREDICTING_SHARE * ((MOST_EVALUATIONS_WITH_EXTRA_TEXT + 1) * dev + test)
    if job.baselines:
        seconds += speeds.baselines * _PREDICTING_SHARE * ((MOST_EVALUATIONS + 1) * dev + test)
        seconds += _SECONDS_PER_CELL * (2 + len(shapes))
    return float(seconds)


def _text_for_minutes(job: PlanJob, teacher: TaskModel, shapes: list[Shape], unlabelled: list[Text]) -> ExtraText:
    """Return as much extra text as the time allows, as long as the teacher's states for it can be stored."""
    assert job.minutes
    speeds, train_lengths = _measure_speeds(job, teacher, shapes), teacher.lengths[teacher.rows_of("train")]

    def mean_length(texts: list[Text]) -> float:
        return float(teacher.classifier.tokenize(texts).lengths.mean()) if texts else 1.0

    def seconds_per_row(length: float) -> float:
        """The baselines take as many steps as the students, so each further text costs them a training row too."""
        seconds = length * (speeds.teacher + job.epochs * sum(speeds.students))
        if job.baselines:
            seconds += train_lengths.mean() * job.epochs * speeds.baselines
        return seconds

    sample = augmented_texts(job.teacher.data, teacher.classifier.tokenizer, _SAMPLED_TEXTS, unlabelled).texts
    unlabelled_length, augmented_length = mean_length(unlabelled[:_SAMPLED_TEXTS]), mean_length(sample)
    least_tokens = train_lengths.sum() + (job.augmented or 0) * augmented_length
    least_seconds = _fixed_seconds(job, teacher, shapes, speeds)
    least_seconds += len(train_lengths) * seconds_per_row(train_lengths.mean())
    least_seconds += (job.augmented or 0) * seconds_per_row(augmented_length)
    if least_seconds > 60 * job.minutes:
        raise InputError(
            f"{job.minutes:g} minutes are too few here: the teacher's pass over the training rows takes about "
            f"{least_tokens * speeds.teacher:,.1f} seconds, and the shortest run about "
            f"{np.ceil(least_seconds / 6) / 10} minutes. Allow more minutes, lower the epochs, or cap the rows with "
            "the option “Rows per split, at most”."
        )
    seconds = 60 * job.minutes - least_seconds
    tokens = max(0.0, _storable_tokens(job, teacher, shapes) - least_tokens)
    share = _MOST_UNLABELLED_SHARE if job.augmented is None else 1
    affordable = share * min(seconds / seconds_per_row(unlabelled_length), tokens / unlabelled_length)
    unlabelled_rows = min(len(unlabelled), _MOST_EXTRA_ROWS, _rounded_down(affordable))
    by_time = (seconds - unlabelled_rows * seconds_per_row(unlabelled_length)) / seconds_per_row(augmented_length)
    by_room = (tokens - unlabelled_rows * unlabelled_length) / augmented_length
    most = min(_MOST_AUGMENTED_PER_ROW * len(train_lengths), _MOST_EXTRA_ROWS - unlabelled_rows)
    if by_room < min(by_time, most):
        warn(
            "The minutes allow more text than there is room for. To use them, raise the epochs, "
            f"or raise {BUDGET_VARIABLE} and plan anew (Measure again, or --again).",
            "teacher_cache_full",
            caution=False,
        )
    augmented_rows = job.augmented
    if augmented_rows is None:
        augmented_rows = min(_rounded_down(max(0.0, min(by_time, by_room))), most)
    return ExtraText(unlabelled=unlabelled_rows, augmented=augmented_rows)


def _storable_tokens(job: PlanJob, teacher: TaskModel, shapes: list[Shape]) -> float:
    """Return the number of tokens whose states fit the teacher's cache. Beyond it the teacher runs at every step."""
    config, lengths = teacher.model.config, teacher.lengths[teacher.rows_of("train")]
    width = config.hidden_size if job.student else max(shape.width for shape in shapes)
    heads = getattr(config, "num_attention_heads", 0) * width / config.hidden_size
    attention_entries = np.square(lengths).sum() / lengths.sum()
    numbers = (config.num_hidden_layers + 1) * width + (config.num_hidden_layers * heads + 1) * attention_entries
    return float(SHARE_FOR_STATES * budget_bytes() / (2 * numbers))


def _rounded_down(rows: float) -> int:
    """Round down to two significant digits, so that a slightly different timing mostly gives the same plan."""
    unit = 10 ** max(0, len(str(int(rows))) - 2)
    return int(rows) // unit * unit
