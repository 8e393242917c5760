"""Compare, as the runner sees it."""

from functools import partial

from core.analysis import Analysis, Cell, Tables, TaskJob
from core.compare import cell, floors
from core.compare.spec import CompareOptions, CompareSpec
from core.compare.summary import leaderboard, recommending, with_losses
from core.density.analysis import PREDICTION_TABLES, about_predictions, rows_of_test, tasks_with_results
from core.density.saved_probe import save_probe
from core.density.summary import KEYS
from core.encoders.encoder import OWN_VECTORS
from core.errors import InputError


def _cells(spec: CompareSpec, _: Tables) -> list[Cell]:
    options = spec.only(CompareOptions)
    plain = [TaskJob(task=task, encoder=OWN_VECTORS, max_rows=spec.max_rows, seed=spec.seed) for task in spec.tasks]
    return [
        *(
            Cell(job.label, cell.compute, (job, options), partial(cell.seconds, job, options), name="encoder")
            for job in spec.jobs()
        ),
        *(
            Cell(
                f"The floors of {job.task.name}",
                floors.compute,
                (job, options),
                partial(floors.seconds, job),
                name="floors",
            )
            for job in plain
        ),
    ]


def _combine(spec: CompareSpec, tables: Tables) -> Tables:
    if "forms" not in tables:
        raise InputError("No encoder is left to compare.")
    done = tables["forms"]["task"]
    tables = {name: table[table["task"].isin(done)].reset_index(drop=True) for name, table in tables.items()}
    tasks = tasks_with_results(spec, tables["fits"])
    tests = {task.name: rows_of_test(task) for task in tasks}
    return {
        "leaderboard": leaderboard(tables.pop("fits"), tests, seed=spec.seed),
        "compression": recommending(with_losses(tables.pop("forms"), tests, seed=spec.seed), spec.tolerance),
        **{name: table[[*KEYS, *table.columns.drop(KEYS)]] for name, table in tables.items()},
        **about_predictions(tasks, tables["predictions"]),
    }


ANALYSIS = Analysis(CompareSpec, (_cells,), _combine, tables_with_data=PREDICTION_TABLES, save=save_probe)
