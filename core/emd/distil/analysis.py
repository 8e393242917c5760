"""Distillation, as the runner sees it: the teacher, then the students, then their speed."""

from pathlib import Path

import pandas as pd

from core.analysis import Analysis, Cell, Tables
from core.emd.distil.checks import check_spec
from core.emd.distil.jobs import StudentJob, TeacherJob, student_jobs, teacher_job
from core.emd.distil.spec import TEACHER, DistilSpec
from core.emd.distil.summary import KEYS, chosen_training, lines_of, summarise
from core.encoders import model_list
from core.errors import InputError
from core.progress import warn
from core.storage import copy_model

_TIMING_SECONDS = 15.0


# These import late, since they need torch.
def teacher(job: TeacherJob) -> Tables:
    from core.emd.distil.training import ready_teacher

    return ready_teacher(job)


def student(job: StudentJob) -> Tables:
    from core.emd.distil.training import train_student

    return train_student(job)


def speed(*jobs: StudentJob) -> Tables:
    from core.emd.distil.timing import time_models

    return time_models(*jobs)


def _teacher_cells(spec: DistilSpec, _: Tables) -> list[Cell]:
    job = teacher_job(spec)
    return [Cell("The teacher", teacher, (job,), job.seconds, name="teacher")]


def _student_cells(spec: DistilSpec, tables: Tables) -> list[Cell]:
    jobs = student_jobs(spec, tuple(tables["labels"]["output"].tolist()))
    return [
        Cell(f"{j.method}, {j.layers} layers, seed {j.seed}", student, (j,), j.seconds, name="student") for j in jobs
    ]


def _speed_cells(spec: DistilSpec, _: Tables) -> list[Cell]:
    jobs = {job.layers: job for job in student_jobs(spec)}
    return [Cell("Speed", speed, tuple(jobs.values()), lambda: _TIMING_SECONDS, name="speed")]


def _later_seconds(spec: DistilSpec) -> float:
    return sum(job.seconds() for job in student_jobs(spec)) + _TIMING_SECONDS


def _combine(spec: DistilSpec, tables: Tables) -> Tables:
    own = spec.student.name if spec.student else None
    names = {"task": spec.task.name, "teacher": spec.teacher.name, "student": own}
    about = pd.DataFrame([{**names, "measure": teacher_job(spec).rows.measure}])
    if "trainings" not in tables:
        return {"about": about, **tables}
    trainings, speeds = tables.pop("trainings"), tables.pop("speed", None)
    # Everything later takes the first student for one of the leading method, whichever training ended first.
    order = [TEACHER, *spec.methods]
    trainings = trainings.sort_values("method", key=lambda names: names.map(order.index), kind="stable")
    summary = summarise(trainings := trainings.reset_index(drop=True))
    if len(summary) > 1 and (leading := summary["method"].iloc[1]) != spec.methods[0]:
        warn(f"No student by {spec.methods[0]} has finished, so {leading} is compared and saved in its place.")
    if speeds is not None:
        summary = summary.assign(is_teacher=summary["method"] == TEACHER).merge(speeds).drop(columns="is_teacher")
    elif len(summary) == 1 and "flows" not in tables:
        warn("No student has finished.")
    if (taught := summary.iloc[0])["score_low"] <= taught["base_rate"]:
        warn("The teacher does not clearly beat the base rate, so it has little to teach. Give it more rows or epochs.")
    result = {"summary": summary, "trainings": trainings.drop(columns="resampled"), "about": about}
    if (chosen := chosen_training(trainings)) is not None and "flows" in tables:
        flows = lines_of(tables["flows"], chosen)
        if len(flows):
            result["flow"] = flows[flows["step"] == chosen["kept_step"]].drop(columns=[*KEYS, "step"])
    for name, columns in ("flows", ["distance", "flow"]), ("weights", ["weight"]), ("losses", ["loss"]):
        if name in tables:
            tables[name] = tables[name].astype(dict.fromkeys(columns, "float32"))
    return result | tables


def save_student(tables: Tables, folder: str | Path, *, method: str | None = None, layers: int | None = None) -> Path:
    """Copy the student that is best on dev to a new or empty folder. By default it is one of the run's first method."""
    chosen = chosen_training(tables["trainings"], method, layers)
    if chosen is None or "models" not in tables or (kept := lines_of(tables["models"], chosen)).empty:
        raise InputError("This run has no such student. Name a method and a depth from its summary.")
    return copy_model(kept["model"].iloc[0], folder)


def _save_and_offer(tables: Tables, folder: Path) -> Path:
    model_list.add(str(saved := save_student(tables, folder)))
    return saved


ANALYSIS = Analysis(
    DistilSpec,
    (_teacher_cells, _student_cells, _speed_cells),
    _combine,
    _later_seconds,
    tables_with_data=frozenset({"labels"}),
    shows_partial=True,
    fields_with_data=frozenset({"teacher_labels"}),
    check=check_spec,
    save=_save_and_offer,
)
