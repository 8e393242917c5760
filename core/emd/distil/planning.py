"""From a speed-up to a shape, and from minutes to amounts of text, by timing the models on this machine.

The plan is a stored cell, and the trainings count steps and never read a clock. So a run that is repeated or resumed
in one workspace trains the same students, however busy the machine is by then.
"""

import bisect
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from core.analysis import Tables
from core.emd.distil.classifier import Classifier
from core.emd.distil.extra_text import overlapping_rows, unlabelled_texts, variations_of
from core.emd.distil.jobs import PlanJob, Student, label_epochs, usual_amounts
from core.emd.distil.objectives import TAUGHT_EVALUATIONS
from core.emd.distil.shapes import Shape, full_shape
from core.emd.distil.states import StateReader
from core.emd.distil.students import CUT_TOKENS, IMPORTANCE_TOKENS, of_the_same_speed
from core.emd.distil.teacher_cache import BUDGET_VARIABLE, ROOM_FOR_STATES, budget_bytes
from core.emd.distil.timing import (
    ROUNDS,
    TIMED_TOKENS,
    as_shipped,
    inference,
    seconds_in_turns,
    stand_in_teacher,
    watching_for_other_work,
)
from core.errors import InputError
from core.training.loop import shuffled_batches
from core.warnings import warn

# A shape must be this much faster than asked, since the speed that is reported is measured anew.
_MARGIN = 1.1
_ROUNDS_TO_SEARCH, _ROUNDS_TO_CONFIRM = 2, 5
_SAMPLED_ROWS = 500
_MOST_UNLABELLED = 0.4
_MOST_VARIATIONS_A_ROW, _MOST_EXTRA_ROWS = 50, 300_000
# What the timed passes leave out: the losses, stored states, checkpoints, and loading.
_TEACHER_OVERHEAD, _STEP_OVERHEAD, _SECONDS_A_STEP, _SECONDS_A_CELL = 1.1, 1.15, 0.004, 2.0


def make_plan(job: PlanJob) -> Tables:
    rows = job.teacher.rows
    unlabelled, held_out = unlabelled_texts(job.files, rows)
    if job.files and not unlabelled:
        raise InputError("Every unlabelled text is among the task's own rows already. Give other texts.")
    amounts = usual_amounts(job, len(unlabelled))
    shapes = [ladder[0] for _, ladder in job.choices]
    if job.minutes or amounts["variations"] or job.choices[0][0]:
        teacher = stand_in_teacher(job.teacher)
        with watching_for_other_work():
            if job.choices[0][0]:
                shapes = _shapes_for_speed(job, teacher)
            if job.minutes:
                amounts = _amounts_for_minutes(job, teacher, list(dict.fromkeys(shapes)), unlabelled)
        made, like_held_out = variations_of(rows, teacher.tokenizer, amounts["variations"], unlabelled)
        amounts["variations"], held_out = len(made), held_out + like_held_out
    if amounts["unlabelled_rows"] < len(unlabelled):
        warn(f"The minutes allow {amounts['unlabelled_rows']:,} of the {len(unlabelled):,} unlabelled texts.")
    full = full_shape(job.student or job.teacher.model)
    plan = pd.DataFrame([{"architecture": shape.name(full), **shape.model_dump()} for shape in shapes])
    asked = [speed_up or np.nan for speed_up, _ in job.choices]
    counts = {"kept_out": held_out, "overlapping_rows": overlapping_rows(unlabelled, rows.load()), **amounts}
    return {"plan": plan.assign(asked_speed_up=asked, training_rows=rows.training_rows(), **counts)}


def _student(job: PlanJob, teacher: Classifier, shape: Shape) -> Classifier:
    return of_the_same_speed(Student(model=job.student, shape=shape, keep=job.keep), job.teacher, teacher)


def _shapes_for_speed(job: PlanJob, teacher: Classifier) -> list[Shape]:
    """For each speed-up, the largest shape that reaches it on the processor."""
    rows = teacher.first_rows(teacher.rows_of("dev"), TIMED_TOKENS)

    full, teacher_pass = full_shape(job.student or job.teacher.model), inference(as_shipped(teacher, "cpu"), rows)

    @cache
    def speed_of(shape: Shape, rounds: int = _ROUNDS_TO_SEARCH) -> float:
        # In turns and by the mean: the best round would flatter a student, whose short pass finds more quiet moments.
        student_pass = inference(as_shipped(_student(job, teacher, shape), "cpu"), rows)
        return float(np.divide(*seconds_in_turns([teacher_pass, student_pass], rounds).mean(axis=0)))

    shapes = []
    for speed_up, ladder in job.choices:
        assert speed_up
        if (fastest := speed_of(ladder[-1])) < speed_up:
            raise InputError(
                f"A speed-up of {speed_up:g} cannot be reached: the smallest student, {ladder[-1].name(full)}, is "
                f"{fastest:.1f} times as fast as the teacher here. Ask for less, or allow a smaller shape."
            )
        # No student gains more speed than it saves arithmetic, so the slow end of the ladder needs no timing.
        saved = [full_shape(job.teacher.model).arithmetic / shape.arithmetic for shape in ladder]
        first = min(bisect.bisect_left(saved, 0.8 * speed_up), len(ladder) - 1)
        place = bisect.bisect_left(ladder, _MARGIN * speed_up, first, len(ladder) - 1, key=speed_of)
        # The search favours a shape that was timed luckily.
        while place < len(ladder) - 1 and speed_of(ladder[place], _ROUNDS_TO_CONFIRM) < _MARGIN * speed_up:
            place += 1
        shapes.append(ladder[place])
    return shapes


class _Costs(NamedTuple):
    """All are seconds for each token."""

    teacher: float
    steps: list[float]
    """For each student, in training."""


def _measure_costs(job: PlanJob, teacher: Classifier, shapes: list[Shape]) -> _Costs:
    train, rng = teacher.rows_of("train"), np.random.default_rng(0)
    batches = list(shuffled_batches(train, teacher.lengths, job.batch_size, rng, len(train)))[:3]
    rows, reader = (
        teacher.first_rows(rng.permutation(train), TIMED_TOKENS),
        StateReader(teacher, None, after_softmax=True),
    )
    ask = torch.no_grad()(lambda: [reader.read(rows[places])[0].cpu() for places in teacher.batches(rows)])
    works = [ask, *(_training_steps(_student(job, teacher, shape), batches) for shape in shapes)]
    asking, *steps = np.median(seconds_in_turns(works, 2), axis=0)
    tokens = teacher.lengths[np.concatenate(batches)].sum()
    return _Costs(
        _TEACHER_OVERHEAD * asking / teacher.lengths[rows].sum(),
        [(_STEP_OVERHEAD * each + _SECONDS_A_STEP * len(batches)) / tokens for each in steps],
    )


def _training_steps(student: Classifier, batches: list[np.ndarray]) -> Callable[[], None]:
    reader, optimiser = (
        StateReader(student, None, after_softmax=True),
        torch.optim.AdamW(student.model.parameters(), 0.0, fused=True),
    )

    def steps() -> None:
        for batch in batches:
            logits, states = reader.read(batch)
            optimiser.zero_grad()
            (loss := logits.sum() + states.hidden.sum() + states.scores.sum()).backward()
            optimiser.step()
            loss.item()

    return steps


def _fixed_seconds(job: PlanJob, teacher: Classifier, shapes: list[Shape], costs: _Costs) -> float:
    """The time of all but the teacher's pass and the teaching: timing, cutting, scoring and the baselines."""
    train, dev, test = (teacher.lengths[teacher.rows_of(split)].sum() for split in ("train", "dev", "test"))
    narrow = sum(not job.student and shape.is_narrower(full_shape(job.teacher.model)) for shape in shapes)
    scored_and_timed = (dev + test + (ROUNDS + 1) * min(TIMED_TOKENS, dev)) * (1 + 0.6 * job.baselines)
    cutting = 3 * IMPORTANCE_TOKENS * bool(narrow) + 1.6 * CUT_TOKENS * narrow
    seconds = costs.teacher * (scored_and_timed + cutting + 30 * min(TIMED_TOKENS, dev))
    scoring = ((TAUGHT_EVALUATIONS + 1) * dev + test) / 4
    seconds += sum(costs.steps) * scoring + _SECONDS_A_CELL * (3 + len(shapes))
    if job.baselines:
        on_labels = 1.1 * label_epochs(len(teacher.rows_of("train"))) * train + test / 4
        seconds += (sum(costs.steps) + 1.3 * costs.steps[0]) * on_labels + _SECONDS_A_CELL * (2 + len(shapes))
    return float(seconds)


def _amounts_for_minutes(
    job: PlanJob, teacher: Classifier, shapes: list[Shape], unlabelled: list[tuple[str, ...]]
) -> dict[str, int]:
    """As much new text as the time allows, as long as the teacher's states for it can be stored."""
    assert job.minutes
    costs, train = _measure_costs(job, teacher, shapes), teacher.lengths[teacher.rows_of("train")]
    fixed, each_token = _fixed_seconds(job, teacher, shapes, costs), costs.teacher + job.epochs * sum(costs.steps)

    def mean_tokens(texts: list[tuple[str, ...]]) -> float:
        return float(teacher.with_texts(texts).lengths[len(teacher.texts) :].mean()) if texts else 1.0

    each_unlabelled = mean_tokens(unlabelled[:_SAMPLED_ROWS])
    each_variation = mean_tokens(variations_of(job.teacher.rows, teacher.tokenizer, _SAMPLED_ROWS, unlabelled)[0])
    least = train.sum() + (job.variations or 0) * each_variation
    if (needed := fixed + least * each_token) > 60 * job.minutes:
        raise InputError(
            f"{job.minutes:g} minutes are too few here: the teacher's pass over the training rows takes about "
            f"{least * costs.teacher:,.1f} seconds, and the shortest run about {np.ceil(needed / 6) / 10} minutes. "
            "Allow more minutes, lower the epochs, or cap the rows (--max-rows)."
        )
    tokens, storable = (60 * job.minutes - fixed) / each_token, _storable_tokens(job, teacher, shapes)
    spare = max(0.0, min(tokens, storable) - least)
    share = _MOST_UNLABELLED if job.variations is None else 1
    used = min(len(unlabelled), _MOST_EXTRA_ROWS, _rounded(share * spare / each_unlabelled))
    variations = job.variations
    if variations is None:
        room = _rounded((spare - used * each_unlabelled) / each_variation)
        variations = min(room, _MOST_VARIATIONS_A_ROW * len(train), _MOST_EXTRA_ROWS - used)
    if storable < tokens and variations < _MOST_VARIATIONS_A_ROW * len(train):
        warn(
            "The minutes allow more text than there is room for. To use them, raise the epochs, "
            f"or raise {BUDGET_VARIABLE} and plan anew (--again)."
        )
    return {"unlabelled_rows": used, "variations": variations}


def _storable_tokens(job: PlanJob, teacher: Classifier, shapes: list[Shape]) -> float:
    """Beyond these, the teacher would be asked again at every step."""
    config, lengths = teacher.model.config, teacher.lengths[teacher.rows_of("train")]
    width = config.hidden_size if job.student else max(shape.width for shape in shapes)
    heads = getattr(config, "num_attention_heads", 0) * width / config.hidden_size
    entries = np.square(lengths).sum() / lengths.sum()
    numbers = (config.num_hidden_layers + 1) * width + (config.num_hidden_layers * heads + 1) * entries
    return float(ROOM_FOR_STATES * budget_bytes() / (2 * numbers))


def _rounded(rows: float) -> int:
    """Down to two digits, so that a slightly different timing mostly gives the same plan."""
    unit = 10 ** max(0, len(str(int(rows))) - 2)
    return int(rows) // unit * unit
