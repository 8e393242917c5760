"""Density, as the runner sees it."""

import io
import json
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Analysis, Cell, EncodersSpec, Tables, TaskJob, joined
from core.density import cell, traces
from core.density.predictions import scores_by_class, texts_of_test
from core.density.saved_probe import save_probe
from core.density.spec import DensityOptions, DensitySpec
from core.density.summary import TestRows, leaderboard, summary_at
from core.encoders import encode_task
from core.encoders.encode import unit_width_of
from core.errors import InputError
from core.probes.splits import label_codes, row_groups
from core.tasks import Task
from core.tasks.task import LABEL_SET


def _cells(spec: DensitySpec, _: Tables) -> list[Cell]:
    options = spec.only(DensityOptions)
    return [
        Cell(job.label, cell.compute, (job, options), partial(cell.seconds, job, options), name="curves")
        for job in spec.jobs()
    ]


def tasks_with_results(spec: EncodersSpec, fits: pd.DataFrame) -> list[Task]:
    done = set(fits["task"])
    return [job.load() for job in {job.task.name: job for job in spec.jobs() if job.task.name in done}.values()]


def rows_of_test(task: Task) -> TestRows:
    is_test, groups = task.in_split("test"), row_groups(task)
    return TestRows(label_codes(task)[is_test], None if groups is None else groups[is_test])


def about_predictions(tasks: Iterable[Task], predictions: pd.DataFrame) -> Tables:
    return joined(
        {"classes": scores_by_class(task, predictions[predictions["task"] == task.name]), "texts": texts_of_test(task)}
        for task in tasks
    )


def _combine(spec: DensitySpec, tables: Tables) -> Tables:
    tasks = tasks_with_results(spec, fits := tables.pop("fits"))
    return {
        "summary": summary_at(fits.drop(columns="row_scores"), tables["curve"], spec.retention),
        "leaderboard": leaderboard(fits, {task.name: rows_of_test(task) for task in tasks}, seed=spec.seed),
        **tables,
        **about_predictions(tasks, tables["predictions"]),
    }


PREDICTION_TABLES = frozenset({"predictions", "classes", "texts"})
ANALYSIS = Analysis(
    DensitySpec,
    (_cells, traces.cells),
    _combine,
    tables_with_data=PREDICTION_TABLES | {"values", "extremes", "unit_values", "unit_extremes", "traces"},
    fields_with_data=frozenset({"sentence"}),
    shows_partial=True,
    save=save_probe,
)


def _job_of(spec: DensitySpec, task: str, encoder: str, layer: int) -> TaskJob:
    for job in spec.jobs():
        if (job.task.name, job.encoder.name) == (task, encoder) and layer in job.encoder.layers:
            return job.at_layer(int(layer))  # a table gives NumPy's
    raise InputError(f"This run has no {task} on {encoder} at layer {layer}. Take the names from its summary.")


def has_vectors(spec: DensitySpec, *, task: str, encoder: str, layer: int) -> bool:
    """Whether `reduced_vectors` would only read the cache, and encode nothing."""
    return not _job_of(spec, task, encoder, layer).encoding_seconds()


def reduced_vectors(
    spec: DensitySpec, *, task: str, encoder: str, layer: int, dimensions: Sequence[int]
) -> dict[str, np.ndarray]:
    """The arrays of an .npz task that holds only `dimensions` of a run's vectors, unscaled.

    `about` is a JSON text that says which task, rows and encoder they came from.
    """
    job = _job_of(spec, task, encoder, layer)
    ((_, vectors),) = encode_task(loaded := job.load(), job.encoder)
    labels = loaded.rows[LABEL_SET if loaded.is_multilabel else "label"]
    pinned = job.encoder.model_dump(include={"revision", "pooling", "max_length", "prefix", "site"})
    about = {**job.names(int(layer)), **pinned, "digest": job.task.digest, "max_rows": job.max_rows, "seed": job.seed}
    return {
        "X": vectors[
            ..., np.arange(vectors.shape[-1]).reshape(-1, unit_width_of(job.encoder))[list(dimensions)].ravel()
        ],
        "y": labels.to_numpy(dtype=float if loaded.is_regression else str),
        "split": loaded.rows["split"].to_numpy(dtype=str),
        "row": loaded.rows.index.to_numpy(),
        "dimensions": np.array(dimensions),
        "about": np.array(json.dumps(about | {"width": vectors.shape[-1]})),
    }


def reduced_vectors_file(spec: DensitySpec, **which: Any) -> bytes:
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **reduced_vectors(spec, **which))
    return buffer.getvalue()
