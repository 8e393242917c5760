"""How fast the models are. Training changes no speed, so students are timed before it."""

import copy
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import psutil
import torch

from core.analysis import Tables
from core.emd.distil.classifier import Classifier, fresh_classifier
from core.emd.distil.jobs import SpeedJob, TeacherJob
from core.emd.distil.shapes import layers_in_words
from core.emd.distil.students import of_the_same_speed
from core.errors import InputError
from core.probes.statistics import t95
from core.progress import report
from core.warnings import warn

TIMED_TOKENS, ROUNDS = 2000, 10
_WIDEST_INTERVAL = 0.15
_BUSY = (
    "Other programs were using the processor while the models were timed, which slows small models most. The student "
    "may be too small, and its speed understated. Run again on an idle machine (--again)."
)


@contextmanager
def watching_for_other_work() -> Iterator[None]:
    """Warn if other programs took over half a core from torch's threads, which then keep waiting for each other."""

    def seconds() -> np.ndarray:
        machine = psutil.cpu_times()
        return np.array([time.perf_counter(), machine.user + machine.system - time.process_time()])

    def was_busy() -> bool:
        elapsed, of_others = seconds() - before
        spare_cores = max(0, (psutil.cpu_count() or 1) - torch.get_num_threads())
        return bool(elapsed > 1 and of_others / elapsed > spare_cores + 0.5)

    before = seconds()
    try:
        yield
    except InputError as error:
        if was_busy():
            raise InputError(
                f"{error} Other programs were using the processor, so first try an idle machine."
            ) from None
        raise
    if was_busy():
        warn(_BUSY)


def in_int8(teacher: Classifier) -> Classifier | None:
    """The teacher with its linear layers quantised dynamically, or None where this build of torch cannot do that."""
    quantised = as_shipped(teacher, "cpu")
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ao.quantization.quantize_dynamic(quantised.model, {torch.nn.Linear}, inplace=True)
    except (AttributeError, RuntimeError):
        warn("This build of torch has no dynamic quantisation, so the teacher in int8 is left out.")
        return None
    return quantised


def int8_name(teacher: Classifier) -> str:
    return f"{layers_in_words(teacher.model.config.num_hidden_layers)}, int8"


def as_shipped(classifier: Classifier, device: Any) -> Classifier:
    """A copy with the attention kernel that from_pretrained would choose."""
    shipped = copy.copy(classifier)
    shipped.model = copy.deepcopy(classifier.model).to(device)
    shipped.model.set_attn_implementation("sdpa" if shipped.model._supports_sdpa else "eager")
    return shipped


def inference(classifier: Classifier, rows: np.ndarray) -> Callable[[], object]:
    """A function that runs the model on these rows, and waits for the answers."""
    batches = [classifier.inputs(rows[places]) for places in classifier.batches(rows)]
    return torch.inference_mode()(lambda: [classifier.model(**batch).logits.cpu() for batch in batches])


def seconds_in_turns(works: Sequence[Callable[[], object]], rounds: int) -> np.ndarray:
    """(rounds, works). They take turns forwards and backwards, after a round that warms up."""
    seconds = np.empty((1 + rounds, len(works)))
    for number in range(len(seconds)):
        report(number / len(seconds), "Timing the models")
        for place in range(len(works))[:: -1 if number % 2 else 1]:
            started = time.perf_counter()
            works[place]()
            seconds[number, place] = time.perf_counter() - started
    return seconds[1:]


def time_models(job: SpeedJob) -> Tables:
    teacher = stand_in_teacher(job.teacher)
    depth, device = teacher.model.config.num_hidden_layers, "cpu" if job.on_cpu else teacher.model.device.type
    timed = {(True, layers_in_words(depth)): as_shipped(teacher, device)}
    for name, student in job.students:
        timed[False, name] = as_shipped(of_the_same_speed(student, job.teacher, teacher), device)
    if job.with_int8 and (quantised := in_int8(teacher)):
        timed[False, int8_name(teacher)] = quantised
    rows = teacher.first_rows(teacher.rows_of("dev"), TIMED_TOKENS)
    with watching_for_other_work():
        seconds = seconds_in_turns([inference(each, rows) for each in timed.values()], ROUNDS)
    logs = np.log(seconds[:, :1] / seconds)
    mean, half = logs.mean(axis=0), t95(ROUNDS - 1) * logs.std(axis=0, ddof=1) / np.sqrt(ROUNDS)
    if half.max() > _WIDEST_INTERVAL:
        warn(f"The speeds are good only to about {half.max():.0%}: the machine was busy, or the models are tiny.")
    columns = {
        "texts_per_second": len(rows) / np.median(seconds, axis=0),
        "speed_up": np.exp(mean),
        "speed_up_low": np.exp(mean - half),
        "speed_up_high": np.exp(mean + half),
        "device": device,
    }
    return {"speed": pd.DataFrame(timed.keys(), columns=["is_teacher", "architecture"]).assign(**columns)}


def stand_in_teacher(job: TeacherJob) -> Classifier:
    """A model that is as fast as the teacher, and needs no fine-tuning first."""
    return fresh_classifier(job.model, job.rows, job.rows.seed)
