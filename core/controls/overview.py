"""A job's first cell: encode every layer in one pass, and describe the task and its controls."""

import pandas as pd

from core.analysis import Tables, TaskJob
from core.controls import codes
from core.controls.data import Data, choose, meaning, why_not
from core.controls.spec import CONTROL_TASKS, CONTROLS, Procedure
from core.encoders import Encoder, encode_task
from core.encoders.encode import encoding_seconds
from core.probes.splits import label_type_of, require_rows
from core.progress import step
from core.warnings import warn


def _encoders(job: TaskJob, procedure: Procedure) -> list[Encoder]:
    trained = choose(procedure, job.task.load(), job.encoder).trained
    layers = sorted({*job.encoder.layers, *[0] * ("embedding" in trained)})
    encoder = job.encoder.model_copy(update={"layers": tuple(layers)})
    return [encoder] + [job.encoder.untrained()] * ("untrained" in trained)


def seconds(job: TaskJob, procedure: Procedure) -> float:
    task = job.load()
    return sum(encoding_seconds(task, encoder) for encoder in _encoders(job, procedure))


def compute(job: TaskJob, procedure: Procedure) -> Tables:
    require_rows(job.load())
    data, encoders = Data(job), _encoders(job, procedure)
    task, layout = data.task, data.layout
    for number, encoder in enumerate(encoders):
        with step(number / len(encoders), (number + 1) / len(encoders)):
            for _ in encode_task(task, encoder):
                pass

    chosen = choose(procedure, task, job.encoder)
    for asked, used in (procedure.control_task, chosen.task), (procedure.control_function, chosen.function):
        if asked and asked != used:
            warn(f"{job.label}: {used} takes the place of {asked}. {why_not(asked, task, job.encoder)}")
    names = {"task": job.task.name, "encoder": job.encoder.name}
    controls = [
        {
            **names,
            "control": control,
            "replaces": "labels" if control in CONTROL_TASKS else "vectors",
            "meaningful": not (reason := why_not(control, task, job.encoder)),
            "trained": control in chosen.trained,
            "in_criteria": control in (chosen.task, chosen.function),
            "note": reason or meaning(control, task),
        }
        for control in CONTROLS
    ]
    about = {
        **names,
        "task_kind": task.kind,
        "label_type": label_type_of(task),
        "classes": layout.classes,
        "train_rows": layout.train.stop,
        "dev_rows": layout.dev.stop - layout.dev.start,
        "test_rows": layout.test.stop - layout.test.start,
        "base_rate": codes.base_rate(data.labels()[layout.test]),
        "label_entropy": codes.surprisal(data.labels()[layout.test]).mean(),
        "control_task": chosen.task,
        "control_function": chosen.function,
    }
    return {"tasks": pd.DataFrame([about]), "controls": pd.DataFrame(controls)}
