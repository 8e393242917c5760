"""Transfer results from elsewhere, as a table with the columns source, target, score and, if wished, seed."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from core.errors import InputError
from core.progress import warn
from core.tasks import ReadOptions
from core.tasks.formats import read_documents
from core.tasks.reading import Log
from core.tasks.sources import file_source
from core.tasks.table import Table, no_rows
from core.transfer.spec import NO_TRANSFER, Measurement, TransferSpec

_NEEDED = ("source", "target", "score")
_NO_SOURCE = ("", "-", "none", "no transfer", NO_TRANSFER)


def read_measurements(path: str | Path) -> tuple[Measurement, ...]:
    """Any table that a task could come in. Higher scores are better; the source "none" is no transfer."""
    return parse_measurements(file_source(Path(path)).read(), Path(path).name)


def parse_measurements(data: bytes, name: str) -> tuple[Measurement, ...]:
    log = Log()
    try:
        table = read_documents(data, name, ReadOptions(), log)[0]
    except InputError as error:
        if str(error) != str(no_rows(name)):
            raise
        raise InputError(f"{name} has no results. Add a line for each source and target.") from error
    cells = _under_header(table.cells if isinstance(table, Table) else pd.DataFrame(), name)
    if log.dropped:
        raise InputError(f"Line {log.dropped[0][1]} of {name} has {log.dropped[0][2]}. Mend or delete that line.")
    measurements = []
    for line, row in zip(cells.index, cells.to_dict("records"), strict=True):
        row = {column: cell.replace("\xa0", " ").strip() for column, cell in row.items()}
        source = NO_TRANSFER if row["source"].lower() in _NO_SOURCE else row["source"]
        score = _number(row["score"], f"Line {line} of {name}")
        measurements.append(Measurement(source=source, target=row["target"], score=score, seed=row.get("seed", "")))
    if not measurements:
        raise InputError(f"{name} has no results under its header. Add a line for each source and target.")
    return tuple(measurements)


def _under_header(cells: pd.DataFrame, name: str) -> pd.DataFrame:
    """The task reader looks for other headings, so it may have taken ours for a row."""
    rows = [list(cells.columns), *cells.head(30).to_numpy().tolist()]
    for number, row in enumerate(rows):
        if set(_NEEDED) <= set(header := [str(cell).strip().lower() for cell in row]):
            return cells.iloc[number:].set_axis(header, axis=1)
    raise InputError(f"{name} needs a header with the columns source, target and score, and may have seed. Add it.")


def _number(cell: str, place: str) -> float:
    try:
        value = float(cell.replace(",", ".").replace("−", "-").removesuffix("%"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{place} has the score '{cell}', which is no number. Mend or delete that line.")
    return value


def as_trainings(spec: TransferSpec) -> pd.DataFrame:
    """In the shape of our own trainings. A line without a seed gets one of its own, so it is paired with none."""
    table = pd.DataFrame([measurement.model_dump() for measurement in spec.measured])
    table["seed"] = table["seed"].where(table["seed"] != "", "unpaired " + table.index.astype(str))
    wanted = {(source.name, target.name) for source, target in spec.pairs()}
    wanted |= {(NO_TRANSFER, target) for _, target in wanted}
    known = np.array([pair in wanted for pair in zip(table["source"], table["target"], strict=True)])
    if not known.all():
        source, target = table[~known].iloc[0][["source", "target"]]
        warn(f"{(~known).sum()} of your results are for pairs outside this run, such as '{source}' to '{target}'.")
    return table[known].assign(status="finished", dev_score=np.nan, base_rate=np.nan).reset_index(drop=True)
