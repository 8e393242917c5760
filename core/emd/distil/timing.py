"""How much quicker the students are. Training changes no speed, so they are timed as they start."""

import time

import numpy as np
import pandas as pd
import torch

from core.analysis import Tables
from core.emd.distil.classifier import student_of, teacher_of
from core.emd.distil.jobs import StudentJob
from core.probes.statistics import t95
from core.progress import report, warn

_TOKENS, _ROUNDS = 2000, 10
_WIDEST_INTERVAL = 0.15


def time_models(*jobs: StudentJob) -> Tables:
    """The teacher and one student of each depth take turns on the same dev texts, forwards and backwards."""
    teacher = teacher_of(jobs[0].teacher)
    timed = [teacher, *(student_of(job, teacher) for job in jobs)]
    rows = teacher.rows_of("dev")
    rows = rows[: 1 + np.searchsorted(teacher.lengths[rows].cumsum(), _TOKENS)]
    inputs = [[each.inputs(rows[places]) for places in each.batches(rows)] for each in timed]
    for each in timed:  # as from_pretrained would load it
        each.model.set_attn_implementation("sdpa" if each.model._supports_sdpa else "eager")
    seconds = np.empty((1 + _ROUNDS, len(timed)))
    for number in range(len(seconds)):
        report(number / len(seconds), "Timing the models")
        for place in range(len(timed))[:: -1 if number % 2 else 1]:
            seconds[number, place] = _seconds(timed[place].model, inputs[place])
    seconds = seconds[1:]  # the first round warms up
    logs = np.log(seconds[:, :1] / seconds)
    mean, half = logs.mean(axis=0), t95(_ROUNDS - 1) * logs.std(axis=0, ddof=1) / np.sqrt(_ROUNDS)
    if half.max() > _WIDEST_INTERVAL:
        warn(f"The speeds are good only to about {half.max():.0%}: the machine was busy, or the models are tiny.")
    columns = {
        "is_teacher": [each is teacher for each in timed],
        "layers": [each.model.config.num_hidden_layers for each in timed],
        "texts_per_second": len(rows) / np.median(seconds, axis=0),
        "speed_up": np.exp(mean),
        "speed_up_low": np.exp(mean - half),
        "speed_up_high": np.exp(mean + half),
        "device": teacher.model.device.type,
    }
    return {"speed": pd.DataFrame(columns)}


@torch.inference_mode()
def _seconds(model: torch.nn.Module, batches: list[dict[str, torch.Tensor]]) -> float:
    started = time.perf_counter()
    for batch in batches:
        model(**batch).logits.cpu()
    return time.perf_counter() - started
