"""Transfer results from elsewhere, as a table with the columns source, target, score and, if wished, seed."""

from pathlib import Path

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import ReadOptions
from core.tasks.formats.sources import file_source
from core.tasks.formats.table import NoRowsError, as_number
from core.tasks.formats.table_files import as_tables, text_or_tables
from core.tasks.reading import Log
from core.transfer.spec import NO_TRANSFER, Measurement, TransferSpec
from core.warnings import warn

_NEEDED = frozenset(["source", "target", "score"])
_NO_SOURCE = ("", "-", "none", "no transfer", NO_TRANSFER)


def read_measurements(path: str | Path) -> tuple[Measurement, ...]:
    """Any table that a task could come in. Higher scores are better; the source "none" is no transfer."""
    return parse_measurements(file_source(Path(path)).read(), Path(path).name)


def parse_measurements(data: bytes, name: str) -> tuple[Measurement, ...]:
    options, log = ReadOptions(), Log()
    try:
        table = as_tables(text_or_tables(data, name, _NEEDED, options, log), _NEEDED, options, log)[0]
    except NoRowsError as error:
        raise InputError(f"{name} has no results. Add a line for each source and target.") from error
    cells = table.cells.rename(columns=str.lower)
    if not set(cells) >= _NEEDED or cells.columns.has_duplicates:
        raise InputError(
            f"{name} needs a header that names source, target and score once each, and maybe seed. Mend it."
        )
    if log.dropped:
        raise InputError(f"Line {log.dropped[0][1]} of {name} has {log.dropped[0][2]}. Mend or delete that line.")
    measurements = []
    for line, row in zip(cells.index, cells.to_dict("records"), strict=True):
        row = {column: cell.replace("\xa0", " ").strip() for column, cell in row.items()}
        source = NO_TRANSFER if row["source"].lower() in _NO_SOURCE else row["source"]
        if (score := as_number(row["score"].removesuffix("%"))) is None:
            raise InputError(
                f"Line {line} of {name} has the score '{row['score']}', which is no number. Mend the line."
            )
        measurements.append(Measurement(source=source, target=row["target"], score=score, seed=row.get("seed", "")))
    return tuple(measurements)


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
