"""Find the columns of a table that are the dimensions of its vectors."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks.formats.headings import is_identifier
from core.tasks.formats.lists import list_in
from core.tasks.formats.table import heading_key

VECTOR_KEYS = ("embedding", "embeddings", "vector", "vectors")
LABEL_HEADINGS = frozenset({"label", "labels", "class", "target"})
# Fewer rows could look like labels or ids by chance.
_ROWS_TO_JUDGE_BY = 10


def from_columns(table: pd.DataFrame, name: str, labels: Sequence[object] | None) -> np.ndarray:
    """Return the vectors in a table: a column with a list in each cell, or else the columns of numbers.

    Columns of text are passed over. `name` is the file's name, and `labels` are as for `only_dimensions`.
    """
    keys = {heading_key(str(column)): column for column in table}
    lists = [column for column in table if len(table) and _is_list(table[column].iloc[0])]
    headed_as_vectors = [keys[key] for key in VECTOR_KEYS if keys.get(key) in lists]
    lists = headed_as_vectors[:1] or lists
    if len(lists) > 1:
        raise InputError(f"{name} has several columns of lists. Head the one with the vectors 'embedding'.")
    if lists:
        return _stacked(table[lists[0]], name)
    numbers = table.apply(lambda cells: pd.to_numeric(_with_decimal_points(cells), errors="coerce"))
    numbers = numbers.loc[:, numbers.notna().mean() > 0.5]
    if numbers.empty:
        raise InputError(f"{name} has no column of numbers, and none with a list of them in each cell. Add one.")
    for column in numbers:
        if heading_key(str(column)) in LABEL_HEADINGS:
            raise _not_a_dimension(name, f"'{column}'", "labels")
    return only_dimensions(numbers.to_numpy(dtype=np.float64), list(map(str, numbers)), name, labels)


def _is_list(cell: object) -> bool:
    return isinstance(cell, np.ndarray | list) or (isinstance(cell, str) and cell.lstrip().startswith("["))


def _with_decimal_points(cells: pd.Series) -> pd.Series:
    return cells.str.replace(",", ".") if cells.dtype == "str" else cells


def _stacked(cells: pd.Series, name: str) -> np.ndarray:
    """Turn a column with a list in each cell into an array."""
    rows: list[np.ndarray] = []
    for number, cell in enumerate(cells):
        try:
            # NumPy prints an array with spaces in place of commas.
            values = cell
            if isinstance(cell, str):
                values = json.loads(cell) if "," in cell else cell.strip("[] ").split()
            rows.append(np.array(list(values), dtype=np.float64))
            np.stack([rows[0], rows[-1]])
        except (TypeError, ValueError):
            raise InputError(
                f"Row {number} (from 0) of {name} holds no whole list of numbers as wide as the others. "
                "Write each with tolist(), since NumPy shortens long arrays, or save them as .npy."
            ) from None
    return np.stack(rows)


def only_dimensions(
    table: np.ndarray, headings: Sequence[str], name: str, labels: Sequence[object] | None
) -> np.ndarray:
    """Return a table of numbers without its row numbers and its columns that are headed as ids.

    A column that holds the task's `labels`, or what look like ids, is refused. Labels would be the best dimension, and
    so would ids in a file that is sorted by label.
    """
    is_whole, kept = (table == np.round(table)).all(axis=0), np.ones(table.shape[1], dtype=bool)
    starts_with_row_numbers = len(table) > 2 and table[0, 0] in (0, 1) and (np.diff(table[:, 0]) == 1).all()
    kept[0] = not starts_with_row_numbers
    if labels is not None and len(labels) == len(table) >= _ROWS_TO_JUDGE_BY:
        copies = _columns_like(labels, table)
        if copies:
            heading = f"'{headings[copies[0]]}'" if len(headings) == table.shape[1] else f"{copies[0]} (from 0)"
            raise _not_a_dimension(name, heading, "the task's labels")
    for place in np.flatnonzero(is_whole & kept).tolist():
        values, heading = table[:, place], headings[place] if len(headings) == table.shape[1] else ""
        column, distinct = f"'{heading}'" if heading else f"{place} (from 0)", len(np.unique(values))
        if is_identifier(heading):
            kept[place] = False
        elif len(table) < _ROWS_TO_JUDGE_BY or is_whole.mean() > 0.5:
            continue
        elif distinct == len(table):
            raise _not_a_dimension(name, column, "what look like ids")
        elif labels is not None and len(labels) == len(table):
            pairs = pd.DataFrame({"value": values, "label": list(labels)}).drop_duplicates()
            if distinct > 1 and len(pairs) == distinct == pairs["label"].nunique():
                raise _not_a_dimension(name, column, "the task's labels")
    return table if kept.all() else table[:, kept]


def _columns_like(labels: Sequence[object], table: np.ndarray) -> list[int]:
    """Return the columns that correlate perfectly with the scores, or with the 0 and 1 of some label."""
    cells = pd.Series(labels)
    if cells.dtype.kind != "f":
        each = cells.astype(str).map(lambda cell: list_in(cell) or [cell]).explode()
        having = pd.get_dummies(each).groupby(level=0).max()
        cells = having.loc[:, having.sum() >= _ROWS_TO_JUDGE_BY // 4]  # a sparse dimension can match a rare label
    targets = cells.to_numpy(dtype=float).reshape(len(table), -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        first, second = ((each - each.mean(axis=0)) / each.std(axis=0) for each in (table, targets))
    return np.flatnonzero((np.abs(first.T @ second) > (1 - 1e-7) * len(table)).any(axis=1)).tolist()


def _not_a_dimension(name: str, column: str, what: str) -> InputError:
    return InputError(
        f"In {name}, the column {column} holds {what}, which would become a dimension. Take it out, or save the "
        "vectors as .npy if it really is one."
    )
