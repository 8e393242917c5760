"""Layer flow, as the runner sees it."""

from functools import partial
from typing import Any

from core.analysis import Analysis, Cell, Tables
from core.emd.flow.flows import with_weights
from core.emd.flow.spec import DistanceOptions, FlowJob, FlowSpec, shape_of
from core.emd.flow.texts import texts_of
from core.emd.transport import checked_weights

_CHARACTERS_PER_TOKEN = 4
_ASSUMED_FLOPS = 6e10
_LOADING_SECONDS = 4


def distances(job: FlowJob) -> Tables:
    from core.emd.flow.cell import measure  # late, since it needs torch

    return measure(job)


def _seconds(job: FlowJob) -> float:
    teacher, student = shape_of(job.teacher), shape_of(job.student)
    flops = sum(30 * model.layers * model.width**2 for model in (teacher, student))
    if job.options.hidden_distance != "cka":
        flops += 2 * teacher.layers * teacher.width * student.layers * student.width
    lengths = (sum(map(len, text)) / _CHARACTERS_PER_TOKEN + 2 for texts in texts_of(job) for text in texts)
    return _LOADING_SECONDS + sum(min(length, job.options.max_length) for length in lengths) * flops / _ASSUMED_FLOPS


def _check(spec: FlowSpec) -> None:
    checked_weights(spec.teacher_weights, shape_of(spec.teacher).layers, "teacher")
    checked_weights(spec.student_weights, shape_of(spec.student).layers, "student")


def _cells(spec: FlowSpec, _: Tables) -> list[Cell]:
    shared: dict[str, Any] = {
        "teacher": spec.teacher,
        "student": spec.student,
        "max_rows": spec.max_rows,
        "seed": spec.seed,
    }
    jobs = [FlowJob(task=task, options=spec.only(DistanceOptions), **shared) for task in spec.tasks]
    if spec.typed():
        jobs.append(jobs[0].model_copy(update={"typed": spec.typed()}))
    return [Cell(job.name, distances, (job,), partial(_seconds, job), name="distances") for job in jobs]


def _combine(spec: FlowSpec, tables: Tables) -> Tables:
    tables["measured"] = tables["measured"].assign(teacher=spec.teacher.name, student=spec.student.name)
    return with_weights({"flow": tables.pop("distances"), **tables}, spec, seed=spec.seed)


ANALYSIS = Analysis(
    FlowSpec,
    (_cells,),
    _combine,
    tables_with_data=frozenset({"samples", "tokens"}),
    fields_with_data=frozenset({"sentence", "sentence_b"}),
    shows_partial=True,
    check=_check,
)
