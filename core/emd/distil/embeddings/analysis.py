"""The stages of an encoder's distillation: the students, and then their speed."""

from pathlib import Path

import pandas as pd

from core.analysis import Cell, Tables
from core.costs import Work
from core.emd.distil.embeddings import jobs
from core.emd.distil.spec import DistilSpec
from core.errors import InputError
from core.storage import copy_model
from core.warnings import warn

TIMING = Work(seconds=10)


# The cells import their module late, since it needs torch.
def student(job: jobs.EncoderJob) -> Tables:
    from core.emd.distil.embeddings.cells import train_encoder

    return train_encoder(job)


def speed(job: jobs.TimingJob) -> Tables:
    from core.emd.distil.embeddings.cells import time_encoders

    return time_encoders(job)


def student_cells(spec: DistilSpec, _: Tables) -> list[Cell]:
    """Return a cell for the student, and one for its baseline."""
    return [
        Cell(jobs.METHOD_NAMES[job.names["method"]], student, (job,), name="encoder", work=job.work)
        for job in jobs.student_jobs(spec)
    ]


def speed_cells(spec: DistilSpec, tables: Tables) -> list[Cell]:
    """Return the cell that times the teacher and the models that were trained."""
    students = tuple(zip(tables["models"]["method"], tables["models"]["model"], strict=True))
    job = jobs.TimingJob(data=jobs.texts_of_spec(spec), teacher=spec.teacher, students=students)
    return [Cell("Speed", speed, (job,), name="encoder_speed", work=lambda: TIMING)]


def combine(spec: DistilSpec, tables: Tables) -> Tables:
    """Return the result's tables, with each model's speed beside its fidelity."""
    about = pd.DataFrame([{"task": spec.task.name, "teacher": spec.teacher.name}])
    if "fidelity" in tables and "encoder_speed" in tables:
        tables["fidelity"] = tables["fidelity"].merge(tables["encoder_speed"], "left", "method")
        asked, first = jobs.asked_speed_up(spec), tables["fidelity"].iloc[0]
        if asked and first["speed_up_high"] < asked:
            warn(
                f"A speed-up of {asked:g} was asked for, and the student was measured at {first['speed_up']:.1f}. "
                "Ask for a little more.",
                "speed_up_missed",
            )
    return {"encoder_about": about, **tables}


def student_key(tables: Tables) -> str:
    """Return the key under which the workspace holds a run's student."""
    keys = dict(zip(tables["models"]["method"], tables["models"]["model"], strict=True)) if "models" in tables else {}
    if jobs.STUDENT not in keys:
        raise InputError("This run has no student. Its failure says why.")
    return str(keys[jobs.STUDENT])


def save_encoder(tables: Tables, folder: str | Path) -> Path:
    """Copy a run's student to a new or empty folder, which sentence-transformers loads."""
    return copy_model(student_key(tables), folder)
