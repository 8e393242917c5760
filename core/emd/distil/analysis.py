"""Distillation, as the runner sees it: the plan, the teacher, the models' speed, and then the students."""

from pathlib import Path

import pandas as pd

from core.analysis import Analysis, Cell, Tables
from core.emd.distil import jobs
from core.emd.distil.agreement import disagreement_tables, with_divergences
from core.emd.distil.checks import check_spec
from core.emd.distil.shapes import NARROWED_FAMILIES, full_shape, head_size
from core.emd.distil.spec import INT8, PRETRAINED, TEACHER, DistilSpec
from core.emd.distil.summary import KEYS, caveats, chosen_training, lines_of, students_of, summarise, with_architectures
from core.encoders import model_list
from core.errors import InputError
from core.storage import copy_model
from core.warnings import warn

_TIMING_SECONDS = 15.0
_ROW_COLUMNS = ["resampled", "outputs", "dev_outputs", "row_divergences"]


# These import late, since they need torch.
def plan(job: jobs.PlanJob) -> Tables:
    from core.emd.distil.planning import make_plan

    return make_plan(job)


def teacher(job: jobs.TeacherJob) -> Tables:
    from core.emd.distil.training import ready_teacher

    return ready_teacher(job)


def speed(job: jobs.SpeedJob) -> Tables:
    from core.emd.distil.timing import time_models

    return time_models(job)


def student(job: jobs.StudentJob) -> Tables:
    from core.emd.distil.training import train_student

    return train_student(job)


def int8(job: jobs.Int8Job) -> Tables:
    from core.emd.distil.training import score_int8

    return score_int8(job)


def _plan_cells(spec: DistilSpec, _: Tables) -> list[Cell]:
    seconds = _TIMING_SECONDS * bool(spec.speed_up or spec.minutes)
    return [Cell("The plan", plan, (jobs.plan_job(spec),), lambda: seconds, name="plan")]


def _teacher_cells(spec: DistilSpec, _: Tables) -> list[Cell]:
    job = jobs.teacher_job(spec)
    return [Cell("The teacher", teacher, (job,), job.seconds, name="teacher")]


def _speed_cells(spec: DistilSpec, tables: Tables) -> list[Cell]:
    students = {job.names["architecture"]: job.student for job in jobs.student_jobs(spec, tables["plan"])}
    job = jobs.SpeedJob(
        teacher=jobs.teacher_job(spec),
        students=tuple(students.items()),
        with_int8=spec.baselines,
        on_cpu=bool(spec.speed_up or spec.baselines),
    )
    return [Cell("Speed", speed, (job,), lambda: _TIMING_SECONDS, name="speed")] * ("labels" in tables)


def _student_cells(spec: DistilSpec, tables: Tables) -> list[Cell]:
    if "labels" not in tables:
        return []
    outputs = tuple(tables["labels"]["output"].tolist())
    cells = [
        Cell("{method}, {architecture}, seed {seed}".format(**job.names), student, (job,), job.seconds, name="student")
        for job in jobs.student_jobs(spec, tables["plan"], outputs)
    ]
    quantised = jobs.Int8Job(teacher=jobs.teacher_job(spec), teacher_outputs=outputs)
    return (
        cells + [Cell("The teacher in int8", int8, (quantised,), lambda: _TIMING_SECONDS, name="int8")] * spec.baselines
    )


def _later_seconds(spec: DistilSpec) -> float:
    job, full = jobs.plan_job(spec), full_shape(spec.teacher)
    if spec.minutes:
        trainings = spec.seeds * len(spec.methods)
        return job.teacher.seconds() * bool(job.teacher.fitting) + 60 * spec.minutes * (1 + trainings) / 2
    rows = job.teacher.rows.training_rows()
    amounts = jobs.usual_amounts(job, sum(file.rows for file in spec.unlabelled))
    guess = pd.DataFrame([shape.model_dump() for shape in jobs.likely_shapes(spec)]).assign(
        training_rows=rows, **amounts
    )
    extra = (amounts["unlabelled_rows"] + amounts["variations"]) / rows
    asking = job.teacher.seconds() + job.teacher.rows.seconds(full, 0) * extra
    return asking + sum(each.seconds() for each in jobs.student_jobs(spec, guess)) + _TIMING_SECONDS


def _combine(spec: DistilSpec, tables: Tables) -> Tables:
    if not tables.keys() & {"labels", "losses"}:
        raise InputError("No student was trained.")
    rows, own = jobs.teacher_job(spec).rows, spec.student.name if spec.student else None
    names = {"task": spec.task.name, "teacher": spec.teacher.name, "student": own}
    about = pd.DataFrame([{**names, "measure": rows.measure}])
    if "trainings" not in tables:
        return {"about": about, **tables}
    # Everything later takes the first student for one of the leading method, whichever training ended first.
    order = [TEACHER, *spec.all_methods(), PRETRAINED, INT8]
    trainings = tables.pop("trainings").sort_values("method", key=lambda each: each.map(order.index), kind="stable")
    trainings = with_divergences(trainings.reset_index(drop=True), rows.load())
    summary = summarise(trainings)
    if "speed" in tables:
        summary = summary.assign(is_teacher=summary["method"] == TEACHER).merge(tables.pop("speed"), "left")
        summary = summary.drop(columns="is_teacher")
    _warn_of(spec, summary, tables)
    result = {"summary": summary, "trainings": trainings.drop(columns=_ROW_COLUMNS), "about": about}
    if (chosen := chosen_training(trainings)) is not None:
        result |= disagreement_tables(trainings.iloc[0], chosen, rows.load())
        if "flows" in tables and len(flows := lines_of(tables["flows"], chosen)):
            result["flow"] = flows[flows["step"] == chosen["kept_step"]].drop(columns=[*KEYS, "layers", "step"])
    for name, columns in ("flows", ["distance", "flow"]), ("weights", ["weight"]), ("losses", ["loss"]):
        if name in tables:
            tables[name] = tables[name].astype(dict.fromkeys(columns, "float32"))
    return result | tables


def _warn_of(spec: DistilSpec, summary: pd.DataFrame, tables: Tables) -> None:
    students = students_of(summary)
    if students.empty:
        warn("No student has finished.")
    elif (leading := students["method"].iloc[0]) != spec.methods[0]:
        warn(f"No student by {spec.methods[0]} has finished, so {leading} is compared and saved in its place.")
    for caveat in caveats({**tables, "summary": summary}):
        warn(caveat)
    if (spec.recipe == "scaled" or spec.speed_up) and not (spec.student or head_size(spec.teacher)):
        warn(f"Only {NARROWED_FAMILIES} can be cut in width, so this student is cut in depth alone.")
    if spec.baselines and spec.pretrained and spec.pretrained.problem:
        warn(f"The pretrained baseline is left out. {spec.pretrained.problem}")
    if tables["plan"]["architecture"].duplicated().any():
        warn("Some of the speed-ups are met by the same shape, so there are fewer students than were asked for.")


def save_student(
    tables: Tables,
    folder: str | Path,
    *,
    method: str | None = None,
    layers: int | None = None,
    architecture: str | None = None,
) -> Path:
    """Copy the student that is best on dev to a new or empty folder. By default it is one of the run's first method."""
    tables = with_architectures(tables)
    chosen = chosen_training(tables["trainings"], method, layers, architecture)
    if chosen is None or "models" not in tables or (kept := lines_of(tables["models"], chosen)).empty:
        raise InputError("This run has no such student. Name a method and a depth or architecture from its summary.")
    return copy_model(kept["model"].iloc[0], folder)


def _save_and_offer(tables: Tables, folder: Path) -> Path:
    model_list.add(str(saved := save_student(tables, folder)))
    return saved


ANALYSIS = Analysis(
    DistilSpec,
    (_plan_cells, _teacher_cells, _speed_cells, _student_cells),
    _combine,
    _later_seconds,
    tables_with_data=frozenset({"labels", "disagreements"}),
    shows_partial=True,
    fields_with_data=frozenset({"teacher_labels"}),
    check=check_spec,
    save=_save_and_offer,
)
