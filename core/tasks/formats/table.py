"""A table of text cells, which is what every kind of file and every DataFrame is first turned into."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pandas.api.types import is_list_like

from core.errors import InputError
from core.tasks import limits
from core.tasks.reading import Log

NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    cells: pd.DataFrame
    """Text only, with "" for an empty cell. The index holds the line numbers."""
    has_header: bool = True
    split: str = ""
    spans: pd.DataFrame | None = None
    """For a task on words: `start` and `end`, the characters of each word in its text."""
    tags: tuple[str, list[str]] | None = None
    """Where the cells were made from a file's words and tags: the column of the tags, and those that could be."""
    vectors: np.ndarray | None = None
    """For a task that brings its own vectors: one for each row, or two for pairs."""


class NoRowsError(InputError):
    """A reader that knows what the rows should be can say it better."""


def no_rows(name: str) -> InputError:
    return NoRowsError(f"{name} is empty: it has no rows of data. Give one example on each row.")


def too_many(bad: int, total: int) -> bool:
    """A few broken rows are dropped and reported. More than that means that the file is being misread."""
    return bad > max(2, total / 20)


def heading_key(name: str) -> str:
    """Headings are compared without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def as_number(cell: str) -> float | None:
    """The finite number in a cell, which may have a decimal comma."""
    number = float(cell.replace(",", ".").replace("−", "-")) if NUMBER.fullmatch(cell := cell.strip()) else math.nan
    return number if math.isfinite(number) else None


def matches(texts: pd.Series, pattern: str) -> np.ndarray:
    """Which texts hold the pattern. Unlike `str.contains`, this searches on all cores."""
    search = {"found": pc.match_substring_regex(pc.field("text"), pattern)}
    return ds.dataset(pa.table({"text": texts})).to_table(columns=search, batch_size=25_000)["found"].to_numpy()


def table_from_frame(name: str, frame: pd.DataFrame, log: Log) -> Table:
    """The frame's index holds the line numbers, and its cells may be of any type."""
    if frame.empty:
        raise no_rows(name)
    limits.check_rows(len(frame), name)
    limits.check_columns(len(frame.columns), name)
    columns = [_as_text(column, name, log) for _, column in frame.items()]
    return Table(name, pd.concat(columns, axis=1, keys=column_names(map(str, frame.columns))))


def _as_text(column: pd.Series, name: str, log: Log) -> pd.Series:
    if column.dtype != object:
        return column.astype("str").fillna("")
    cells = [cell if isinstance(cell, str) else _cell(cell) for cell in column.tolist()]
    try:
        return pd.Series(cells, column.index, dtype="str")
    except UnicodeEncodeError:
        log.warn(f"{name} has halves of characters, as when an emoji is cut in two. Each became a question mark.")
        return pd.Series([cell.encode(errors="replace").decode() for cell in cells], column.index, dtype="str")


def _cell(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray) and np.iterable(value):
        if len(value) <= 1:
            return _cell(value[0]) if len(value) else ""
        if len(value) > 50 and isinstance(value[0], float | np.floating) and not set(value) <= {0, 1}:
            return '["…", "…"]'  # An embedding beside the texts would take long to spell out, and is never read.
        value = value.tolist() if isinstance(value, np.ndarray) else value
    if is_list_like(value):
        return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if pd.isna(value) else str(value)


def column_names(header: Iterable[str]) -> list[str]:
    """A column without a name goes by its number, and a repeated name gets its number added."""
    names: list[str] = []
    for number, cell in enumerate(header):
        name = " ".join(cell.encode(errors="replace").decode().lstrip("\ufeff").split()) or str(number)
        while name in names:
            name += f" ({number})"
        names.append(name)
    return names
