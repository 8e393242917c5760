"""Measure the speed of the teacher and the students. Training changes no speed, so they are timed before it."""

import copy
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd
import psutil
import torch

from core.analysis import Tables
from core.devices import synchronize
from core.emd.distil.jobs import SpeedJob, TeacherJob
from core.emd.distil.shapes import layers_in_words
from core.emd.distil.students import unfitted_student
from core.emd.distil.task_model import TaskModel, new_classifier
from core.errors import InputError
from core.probes.statistics import t95
from core.progress import report
from core.warnings import warn

TIMED_TOKENS, ROUNDS = 2000, 10
CPU = torch.device("cpu")
_WIDEST_INTERVAL = 0.15


def time_models(job: SpeedJob) -> Tables:
    """Return each model's texts a second on the job's device, and its speed-up over the teacher with an interval."""
    teacher, device = unfitted_teacher(job.teacher), torch.device(job.device)
    models = {(True, layers_in_words(teacher.model.config.num_hidden_layers)): as_shipped(teacher, device)}
    for name, student in job.students:
        models[False, name] = as_shipped(unfitted_student(student, job.teacher, teacher), device)
    int8 = quantised(teacher) if job.with_int8 else None
    if int8:
        models[False, int8_name(teacher)] = int8
    rows = teacher.first_rows(teacher.rows_of("dev"), TIMED_TOKENS)
    with watching_for_other_work():
        seconds = seconds_in_turns([inference(model, rows) for model in models.values()], ROUNDS)
    log_speed_ups = np.log(seconds[:, :1] / seconds)
    mean, margin = log_speed_ups.mean(axis=0), t95(ROUNDS - 1) * log_speed_ups.std(axis=0, ddof=1) / np.sqrt(ROUNDS)
    if margin.max() > _WIDEST_INTERVAL:
        warn(
            f"The speeds are accurate only to about {margin.max():.0%}: the machine was busy, or the models are tiny.",
            "imprecise_speeds",
        )
    columns = {
        "texts_per_second": len(rows) / np.median(seconds, axis=0),
        "speed_up": np.exp(mean),
        "speed_up_low": np.exp(mean - margin),
        "speed_up_high": np.exp(mean + margin),
        "device": job.device,
    }
    return {"speed": pd.DataFrame(models.keys(), columns=["is_teacher", "architecture"]).assign(**columns)}


def unfitted_teacher(job: TeacherJob) -> TaskModel:
    """Load the teacher with a new head. That is as fast as the teacher, and needs no fine-tuning first."""
    return new_classifier(job.model, job.data, job.data.seed)


def as_shipped(source: TaskModel, device: torch.device) -> TaskModel:
    """Return a copy on `device`, with the attention kernel that `from_pretrained` would choose."""
    shipped = source.with_model(copy.deepcopy(source.model), device)
    shipped.model.set_attn_implementation("sdpa" if shipped.model._supports_sdpa else "eager")
    return shipped


def quantised(teacher: TaskModel) -> TaskModel | None:
    """Return a copy on the CPU with its linear layers in int8, or None where this build of torch cannot make one."""
    int8 = as_shipped(teacher, CPU)
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ao.quantization.quantize_dynamic(int8.model, {torch.nn.Linear}, inplace=True)
    except (AttributeError, RuntimeError):
        message = "This build of torch has no dynamic quantisation, so the teacher in int8 is left out."
        warn(message, "baseline_left_out", caution=False)
        return None
    return int8


def int8_name(teacher: TaskModel) -> str:
    """Return the name of the quantised teacher's architecture in tables."""
    return f"{layers_in_words(teacher.model.config.num_hidden_layers)}, int8"


def inference(source: TaskModel, rows: np.ndarray) -> Callable[[], object]:
    """Return a function that runs the model on these rows, and waits until its device has finished."""
    batches, device = source.input_batches(rows), source.classifier.device

    @torch.inference_mode()
    def run() -> None:
        for batch in batches:
            source.classifier(batch)
        synchronize(device)

    return run


def seconds_in_turns(functions: Sequence[Callable[[], object]], rounds: int) -> np.ndarray:
    """Time some functions after a round of warming up, and return the seconds as (rounds, functions).

    They take turns, in the reverse order every other round, so that a drift in the machine's speed favours none.
    """
    seconds = np.empty((1 + rounds, len(functions)))
    for number in range(len(seconds)):
        report(number / len(seconds), "Timing the models")
        order = range(len(functions))
        for position in reversed(order) if number % 2 else order:
            started = time.perf_counter()
            functions[position]()
            seconds[number, position] = time.perf_counter() - started
    return seconds[1:]


@contextmanager
def watching_for_other_work() -> Iterator[None]:
    """Warn if other programs took over half a core from torch's threads, which then keep waiting for each other."""

    def clocks() -> np.ndarray:
        machine = psutil.cpu_times()
        return np.array([time.perf_counter(), machine.user + machine.system - time.process_time()])

    def was_busy() -> bool:
        elapsed, used_by_others = clocks() - before
        spare_cores = max(0, (psutil.cpu_count() or 1) - torch.get_num_threads())
        return bool(elapsed > 1 and used_by_others / elapsed > spare_cores + 0.5)

    before = clocks()
    try:
        yield
    except InputError as error:
        if was_busy():
            raise InputError(
                f"{error} Other programs were using the processor, so first try an idle machine."
            ) from None
        raise
    if was_busy():
        warn(
            "Other programs were using the processor while the models were timed, which slows small models most. The "
            "student may be too small, and its speed understated. Run again on an idle machine (--again).",
            "busy_machine",
        )
