"""Read sentence vectors that were computed elsewhere: NumPy files, JSON, tables, or rows of numbers."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from core.encoders.vector_tables import LABEL_HEADINGS, VECTOR_KEYS, from_columns, only_dimensions
from core.errors import InputError
from core.tasks.formats.delimited import delimited_table, header_line
from core.tasks.formats.text import numbered_lines, read_text
from core.tasks.options import ReadOptions
from core.tasks.reading import Log

FORMS = (
    "Give an array of (rows, width), or (rows, 2, width) for pairs, with any layers as the second axis: as .npy, "
    "in an .npz as X or as u and v, "
    "as JSON Lines with a list on each line, as a table with a list in each cell, or as rows of numbers."
)
_VECTOR_KEYS = ("embedding", "vector")
_BESIDE_NUMBERS = frozenset({"text", "sentence", "split", *VECTOR_KEYS})
_LINES_TO_JUDGE_BY = 20


class FileVectors(NamedTuple):
    """The vectors in a file."""

    array: np.ndarray
    names_sides: bool = False
    """Whether the file calls them u and v, the two sides of pairs. Those are then the array's last axis but one."""


def stacked_sides(u: Any, v: Any) -> np.ndarray:
    """Join the two sides of pairs as (..., 2, width), so that any layers stay in front of the sides."""
    return np.stack([u, v], axis=-2)


def read_vectors(path: Path) -> np.ndarray:
    """Return the array of vectors in a file."""
    return read_vector_file(path).array


def read_vector_file(path: Path, labels: Sequence[object] | None = None) -> FileVectors:
    """Read a file of vectors, whose format is told by its content.

    Given the rows' `labels`, it refuses a table with a column that only repeats them.
    """
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    with path.open("rb") as stream:
        mark = stream.read(6)
    if mark.startswith((b"\x93NUMPY", b"PK")):
        return _from_numpy(path)
    if mark.startswith(b"PAR1"):
        return FileVectors(from_columns(_parquet(path), path.name, labels))
    lines = numbered_lines(path)
    start = list(islice(lines, _LINES_TO_JUDGE_BY))
    if not start:
        raise InputError(f"{path.name} is empty. {FORMS}")
    if start[0][1].lstrip().startswith(("[", "{")):
        entries = list(_json_rows(chain(start, lines), path))
        return FileVectors(_stacked([each.array for each in entries], path), all(each.names_sides for each in entries))
    if header_line([line for _, line in start], _BESIDE_NUMBERS) is not None:
        table = delimited_table(read_text(path), _BESIDE_NUMBERS, ReadOptions(header=True), Log())
        return FileVectors(from_columns(table.cells, path.name, labels))
    headings: list[str] = []
    numbers = _stacked(list(_table_rows(start, lines, path, headings)), path)
    return FileVectors(only_dimensions(numbers, headings, path.name, labels))


def _stacked(rows: list[np.ndarray], path: Path) -> np.ndarray:
    """Stack a file's rows, or name the first one whose shape differs."""
    if not rows:
        raise InputError(f"{path.name} has no line that holds numbers alone. {FORMS}")
    for number, row in enumerate(rows):
        if row.shape != rows[0].shape:
            raise InputError(
                f"Row {number} (from 0) of {path.name} has {row.size} numbers, and row 0 has {rows[0].size}. "
                "Give vectors of one width."
            )
    return np.stack(rows)


def _parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path.name} is a damaged Parquet file ({error}). Export or download it again.") from error


def _from_numpy(path: Path) -> FileVectors:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return FileVectors(loaded)
        with loaded:
            if "u" in loaded and "v" in loaded:
                return FileVectors(stacked_sides(loaded["u"], loaded["v"]), names_sides=True)
            return FileVectors(np.asarray(loaded[loaded.files[0] if len(loaded.files) == 1 else "X"]))
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path.name} does not hold the vectors as NumPy arrays of numbers. {FORMS}") from error


def _json_rows(lines: Iterator[tuple[int, str]], path: Path) -> Iterator[FileVectors]:
    """Yield the vector of each entry in JSON Lines, or in one JSON list."""
    first, second = next(lines), next(lines, None)
    try:
        json.loads(first[1])
        is_one_document = second is None
    except ValueError:
        is_one_document = True
    lines = chain([first], [second] if second else [], lines)
    if is_one_document:
        document = _parsed("\n".join(line for _, line in lines), path.name)
        entries = iter(document if isinstance(document, list) else [document])
    else:
        entries = (_parsed(line, f"Line {number} of {path.name}") for number, line in lines)
    for row, entry in enumerate(entries):
        try:
            yield _vector_in(entry)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"Row {row} (from 0) of {path.name} holds no vector. Give a list of numbers, or an object with "
                "'embedding' or 'vector', or with 'u' and 'v' for a pair."
            ) from error


def _parsed(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{place} is not valid JSON ({error}). {FORMS}") from error


def _vector_in(entry: Any) -> FileVectors:
    """Return the vector of one JSON entry: a list, or an object that holds one, or one for each side of a pair."""
    if isinstance(entry, dict):
        fields = {key.casefold(): value for key, value in entry.items()}
        entry = next((fields[key] for key in _VECTOR_KEYS if key in fields), None)
        if not entry:
            return FileVectors(stacked_sides(fields["u"], fields["v"]).astype(np.float64), names_sides=True)
    return FileVectors(np.array(entry, dtype=np.float64))


def _table_rows(
    start: list[tuple[int, str]], rest: Iterator[tuple[int, str]], path: Path, headings: list[str]
) -> Iterator[np.ndarray]:
    """Yield each line of numbers, and fill `headings` with the last line above them."""
    separator = next((mark for mark in "\t;|," if mark in start[-1][1]), None)
    if separator == "," and re.search(r"\d,\d+ +-?\d", start[-1][1]):
        separator = None  # decimal commas between spaces
    started = False
    for number, line in chain(start, rest):
        cells = [cell.strip(' "').replace(",", ".") for cell in line.rstrip(f"{separator or ''} ").split(separator)]
        if not started and LABEL_HEADINGS & {cell.casefold() for cell in cells}:
            raise InputError(f"{path.name} has a column of labels, which would become a dimension. Take it out.")
        if not any(cells) or (not started and _is_heading(cells)):
            headings[:] = cells if any(cells) else headings
            continue
        started = True
        try:
            yield np.array([cell or "nan" for cell in cells], dtype=np.float64)
        except ValueError as error:
            raise InputError(f"Line {number} of {path.name} holds something other than numbers. {FORMS}") from error


def _is_heading(cells: list[str]) -> bool:
    """Tell whether a line holds words, or the column numbers that pandas writes.

    A data row that is mistaken for a heading shows up in the row count.
    """
    named = [cell for cell in cells if cell]
    if len(named) > 2 and named == [str(column) for column in range(len(named))]:
        return True
    return not re.fullmatch(r"[-+]?(\d*\.?\d+(e[-+]?\d+)?|nan|inf)", named[-1], re.IGNORECASE)
