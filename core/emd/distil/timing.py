"""Measure the teacher's and the students' speed as shipped. Training changes no speed, so they are timed before it."""

import copy
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from core.analysis import Tables
from core.emd.distil.jobs import SpeedJob, TeacherJob
from core.emd.distil.shapes import layers_in_words
from core.emd.distil.students import unfitted_student
from core.emd.distil.task_model import TaskModel, new_classifier
from core.packaging.export import NotExportable, export_classifier
from core.packaging.graph import Precision
from core.packaging.timing import Answer, measure_speeds
from core.training.classifier import Text
from core.warnings import warn

CPU = torch.device("cpu")


def time_models(job: SpeedJob) -> Tables:
    """Return each model's speed as a package in float32 on one core, and its speed-up over the teacher."""
    teacher = unfitted_teacher(job.teacher)
    models = {(True, layers_in_words(teacher.model.config.num_hidden_layers)): teacher}
    models |= {(False, name): unfitted_student(student, job.teacher, teacher) for name, student in job.students}
    try:
        answers = {key: _packaged(model, "float32") for key, model in models.items()}
        if job.with_int8:
            answers[False, int8_name(teacher)] = _packaged(teacher, "int8")
    except NotExportable as error:
        warn(f"The models are timed in PyTorch. {error}", "timed_in_pytorch", caution=False, cites=str(error))
        answers = {key: _in_pytorch(model) for key, model in models.items()}
    speeds = measure_speeds(answers, [teacher.texts[row] for row in teacher.rows_of("dev")])
    names = pd.DataFrame(list(answers), columns=["is_teacher", "architecture"])
    return {"speed": names.join(speeds.reset_index(drop=True)).assign(device="cpu")}


def _packaged(source: TaskModel, precision: Precision) -> Answer:
    return export_classifier(source.classifier, precision, takes_pairs=source.task.is_pair).model.outputs


def _in_pytorch(source: TaskModel) -> Answer:
    classifier = as_shipped(source, CPU).classifier

    def answer(texts: Sequence[Text]) -> np.ndarray:
        return classifier.outputs(classifier.tokenize(texts))

    return answer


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
