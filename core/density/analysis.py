"""Density, as the runner sees it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from core.analysis import Analysis, Cell, Tables
from core.density import cell
from core.density.spec import DensityOptions, DensitySpec
from core.density.summary import leaderboard, summary_at
from core.encoders import encode_task
from core.errors import InputError
from core.probes.splits import row_groups


def _cells(spec: DensitySpec, _: Tables) -> list[Cell]:
    options = DensityOptions(**spec.model_dump(include=set(DensityOptions.model_fields)))
    return [Cell(job.label, cell.compute, (job, options), partial(cell.seconds, job, options)) for job in spec.jobs()]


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


DENSITY = Analysis(
    DensitySpec, (_cells,), _combine, tables_with_data=frozenset({"values", "extremes"}), shows_partial=True
)


def reduced_vectors(
    spec: DensitySpec, *, task: str, encoder: str, layer: int, dimensions: Sequence[int]
) -> dict[str, np.ndarray]:
    """The arrays of an .npz task that holds only `dimensions` of a run's vectors, unscaled."""
    for job in spec.jobs():
        if (job.task.name, job.encoder.name) == (task, encoder) and layer in job.encoder.layers:
            loaded = job.load()
            ((_, vectors),) = encode_task(loaded, job.encoder.at_layer(int(layer)))  # a table gives NumPy's
            return {
                "X": vectors[..., list(dimensions)],
                "y": loaded.rows["label"].to_numpy(dtype=str),
                "split": loaded.rows["split"].to_numpy(dtype=str),
                "row": loaded.rows.index.to_numpy(),
                "dimensions": np.array(dimensions),
            }
    raise InputError(f"This run has no {task} on {encoder} at layer {layer}. Take the names from its summary.")
