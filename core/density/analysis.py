"""Density, as the runner sees it."""

import io
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from core.analysis import Analysis, Cell, Tables, TaskJob
from core.density import cell
from core.density.spec import DensityOptions, DensitySpec
from core.density.summary import leaderboard, summary_at
from core.encoders import encode_task
from core.errors import InputError
from core.probes.splits import row_groups


def _cells(spec: DensitySpec, _: Tables) -> list[Cell]:
    options = spec.only(DensityOptions)
    return [
        Cell(job.label, cell.compute, (job, options), partial(cell.seconds, job, options), name="curves")
        for job in spec.jobs()
    ]


def _combine(spec: DensitySpec, tables: Tables) -> Tables:
    fits = tables.pop("fits")
    test_groups = {}
    for job in {job.task.name: job for job in spec.jobs() if job.task.name in set(fits["task"])}.values():
        task = job.load()
        groups = row_groups(task)
        test_groups[task.name] = None if groups is None else groups[task.in_split("test")]
    return {
        "summary": summary_at(fits.drop(columns="hits"), tables["curve"], spec.retention),
        "leaderboard": leaderboard(fits, test_groups, seed=spec.seed),
        **tables,
    }


ANALYSIS = Analysis(
    DensitySpec, (_cells,), _combine, tables_with_data=frozenset({"values", "extremes"}), shows_partial=True
)


def _job_of(spec: DensitySpec, task: str, encoder: str, layer: int) -> TaskJob:
    for job in spec.jobs():
        if (job.task.name, job.encoder.name) == (task, encoder) and layer in job.encoder.layers:
            return job.model_copy(update={"encoder": job.encoder.at_layer(int(layer))})  # a table gives NumPy's
    raise InputError(f"This run has no {task} on {encoder} at layer {layer}. Take the names from its summary.")


def has_vectors(spec: DensitySpec, *, task: str, encoder: str, layer: int) -> bool:
    """Whether `reduced_vectors` would only read the cache, and encode nothing."""
    return not _job_of(spec, task, encoder, layer).encoding_seconds()


def reduced_vectors(
    spec: DensitySpec, *, task: str, encoder: str, layer: int, dimensions: Sequence[int]
) -> dict[str, np.ndarray]:
    """The arrays of an .npz task that holds only `dimensions` of a run's vectors, unscaled."""
    job = _job_of(spec, task, encoder, layer)
    ((_, vectors),) = encode_task(loaded := job.load(), job.encoder)
    return {
        "X": vectors[..., list(dimensions)],
        "y": loaded.rows["label"].to_numpy(dtype=str),
        "split": loaded.rows["split"].to_numpy(dtype=str),
        "row": loaded.rows.index.to_numpy(),
        "dimensions": np.array(dimensions),
    }


def reduced_vectors_file(spec: DensitySpec, **which: Any) -> bytes:
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **reduced_vectors(spec, **which))
    return buffer.getvalue()
