"""Controls, as the runner sees it."""

from functools import partial

from core.analysis import Analysis, Cell, Tables, TaskJob
from core.controls import online_code, overview, plan, sweep
from core.controls.spec import ControlsSpec, Procedure
from core.controls.summary import summarise
from core.warnings import warn


def _job_cells(spec: ControlsSpec, job: TaskJob) -> list[Cell]:
    procedure = spec.only(Procedure)
    cells = [
        Cell(job.label, overview.compute, (job, procedure), partial(overview.seconds, job, procedure), name="task")
    ]
    if job.encoder.problem:
        return cells
    train_rows = int(job.load().in_split("train").sum())
    portions = plan.portions(plan.planned_runs(spec, train_rows=train_rows, seed=spec.seed))
    for layer in job.encoder.layers:
        one = job.at_layer(layer)
        label = job.label + f", layer {layer}" * (len(job.encoder.layers) > 1)
        for number, portion in enumerate(portions, 1):
            part = f", part {number} of {len(portions)}" * (len(portions) > 1)
            arguments = (one, procedure, portion)
            cells.append(
                Cell(label + part, sweep.compute, arguments, partial(sweep.seconds, *arguments), name="probes")
            )
        if spec.description_length and not job.load().is_regression:  # a score has no finite code
            cells.append(
                Cell(
                    f"{label}, online code",
                    online_code.compute,
                    (one,),
                    partial(online_code.seconds, one),
                    name="online_code",
                )
            )
    return cells


def _cells(spec: ControlsSpec, _: Tables) -> list[Cell]:
    return [cell for job in spec.jobs() for cell in _job_cells(spec, job)]


def _combine(spec: ControlsSpec, tables: Tables) -> Tables:
    largest = max(size or 0 for size in spec.train_sizes)
    for task in tables["tasks"].itertuples() if "tasks" in tables else ():
        if largest > task.train_rows:
            warn(f"{task.task} has {task.train_rows:,} training rows, so larger training sizes are cut to that.")
    return summarise(tables, seed=spec.seed)


ANALYSIS = Analysis(ControlsSpec, (_cells,), _combine, shows_partial=True)
