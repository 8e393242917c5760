"""Read sentence vectors that were computed elsewhere: NumPy files, JSON, or rows of numbers."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from core.errors import InputError
from core.tasks.text import numbered_lines

FORMS = (
    "Give an array of (rows, width), or (rows, 2, width) for pairs: as .npy, in an .npz as X or as u and v, "
    "as JSON Lines with a list on each line, or as rows of numbers."
)
_VECTOR_KEYS = ("embedding", "vector")
_LABEL_HEADINGS = {"label", "labels", "class", "target"}
_LINES_TO_JUDGE_BY = 20


def read_vectors(path: Path) -> np.ndarray:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    with path.open("rb") as stream:
        if stream.read(6).startswith((b"\x93NUMPY", b"PK")):
            return _from_numpy(path)
    lines = numbered_lines(path)
    if not (start := list(islice(lines, _LINES_TO_JUDGE_BY))):
        raise InputError(f"{path.name} is empty. {FORMS}")
    is_json = start[0][1].lstrip().startswith(("[", "{"))
    rows = list(_json_rows(chain(start, lines), path) if is_json else _table_rows(start, lines, path))
    if not rows:
        raise InputError(f"{path.name} has no line that holds numbers alone. {FORMS}")
    if odd := [number for number, row in enumerate(rows) if row.shape != rows[0].shape]:
        raise InputError(
            f"Row {odd[0]} (from 0) of {path.name} has {rows[odd[0]].size} numbers, and row 0 has {rows[0].size}. "
            "Give vectors of one width."
        )
    return np.stack(rows) if is_json else _without_numbering(np.stack(rows))


def _from_numpy(path: Path) -> np.ndarray:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            if "u" in loaded and "v" in loaded:
                return np.stack([loaded["u"], loaded["v"]], axis=1)
            return np.asarray(loaded[loaded.files[0] if len(loaded.files) == 1 else "X"])
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path.name} does not hold the vectors as NumPy arrays of numbers. {FORMS}") from error


def _json_rows(lines: Iterator[tuple[int, str]], path: Path) -> Iterator[np.ndarray]:
    """JSON Lines, or one JSON list of the same entries."""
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
            yield np.array(_vector_in(entry), dtype=np.float64)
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


def _vector_in(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    fields = {key.casefold(): value for key, value in entry.items()}
    return next((fields[key] for key in _VECTOR_KEYS if key in fields), None) or [fields["u"], fields["v"]]


def _table_rows(start: list[tuple[int, str]], rest: Iterator[tuple[int, str]], path: Path) -> Iterator[np.ndarray]:
    separator = next((mark for mark in "\t;|," if mark in start[-1][1]), None)
    if separator == "," and re.search(r"\d,\d+ +-?\d", start[-1][1]):
        separator = None  # decimal commas between spaces
    started = False
    for number, line in chain(start, rest):
        cells = [cell.strip(' "').replace(",", ".") for cell in line.rstrip(f"{separator or ''} ").split(separator)]
        if not started and _LABEL_HEADINGS & {cell.casefold() for cell in cells}:
            raise InputError(f"{path.name} has a column of labels, which would become a dimension. Take it out.")
        if not any(cells) or (not started and _is_heading(cells)):
            continue
        started = True
        try:
            yield np.array([cell or "nan" for cell in cells], dtype=np.float64)
        except ValueError as error:
            raise InputError(f"Line {number} of {path.name} holds something other than numbers. {FORMS}") from error


def _is_heading(cells: list[str]) -> bool:
    """Words, or the column numbers that pandas writes. A data row taken for one shows up in the row count."""
    named = [cell for cell in cells if cell]
    if len(named) > 2 and named == [str(column) for column in range(len(named))]:
        return True
    return not re.fullmatch(r"[-+]?(\d*\.?\d+(e[-+]?\d+)?|nan|inf)", named[-1], re.IGNORECASE)


def _without_numbering(table: np.ndarray) -> np.ndarray:
    """Row numbers left in would be a dimension, and in a file sorted by label the best one."""
    is_numbered = len(table) > 2 and table[0, 0] in (0, 1) and (np.diff(table[:, 0]) == 1).all()
    return table[:, 1:] if is_numbered else table
