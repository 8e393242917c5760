"""An .npz with the user's own vectors: arrays X and y, and optionally split."""

import io
import zipfile
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.reading import Log, listed
from core.tasks.table import Table, no_rows, text_frame

_HOW = "Write it with numpy.savez(path, X=vectors, y=labels)."
# Where the vectors came from, in the files that the density analysis exports.
_PROVENANCE = ("row", "dimensions")


@dataclass(frozen=True, eq=False)
class Vectors:
    labels: Table
    """The columns `label` and, where given, `split`. It has a row for each row of `values`."""
    values: np.ndarray


def read_vectors(data: bytes, name: str, log: Log) -> Vectors:
    return vectors_from(_arrays(data, name, log), name, log)


def vectors_from(arrays: dict[str, np.ndarray], name: str, log: Log, first_line: int = 1) -> Vectors:
    """`arrays` has the keys x and y, and may have split."""
    values = arrays["x"]
    if values.dtype.kind not in "fiub":
        raise InputError(f"X in {name} holds {values.dtype}, not real numbers. Give a vector of numbers for each row.")
    if not (values.ndim == 2 or (values.ndim == 3 and values.shape[1] == 2)):
        raise InputError(f"X in {name} has shape {values.shape}. Give (rows, width), or (rows, 2, width) for pairs.")
    if not values.size:
        raise no_rows(name)
    limits.check_rows(len(values), name)
    limits.check_bytes(4 * values.size, name)
    with np.errstate(over="ignore"):
        values = values.astype(np.float32, copy=False)
    if len(bad := np.flatnonzero(~np.isfinite(values).reshape(len(values), -1).all(axis=1))):
        raise InputError(
            f"X in {name} has NaN, infinite or too large values in row {listed(bad, quote=False)} (counted from 0). "
            "Compute those vectors again, or remove the rows."
        )
    named = {"label": "y", "split": "split"}
    columns = {column: _cells(arrays[key], key, len(values), name) for column, key in named.items() if key in arrays}
    return Vectors(Table(name, text_frame(columns, range(first_line, len(values) + first_line), name, log)), values)


def _arrays(data: bytes, name: str, log: Log) -> dict[str, np.ndarray]:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            keys = {key.casefold(): key for key in archive.files}
            arrays = {key: np.asarray(archive[keys[key]]) for key in ("x", "y", "split") if key in keys}
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"{name} holds Python objects, which are unsafe to load. Save the labels as numpy.array(y, dtype=str)."
            ) from error
        raise InputError(f"{name} is a damaged .npz file ({error}). {_HOW}") from error
    if "x" not in arrays or "y" not in arrays:
        raise InputError(f"{name} needs the arrays X and y, and has {listed(keys.values())}. {_HOW}")
    if unused := [original for key, original in keys.items() if key not in (*arrays, *_PROVENANCE)]:
        log.warn(f"These arrays of {name} were not read: {listed(unused)}.")
    return arrays


def _cells(array: np.ndarray, key: str, rows: int, name: str) -> list[str]:
    if array.shape not in ((rows,), (rows, 1)) or array.dtype.kind not in "fiubSU":
        raise InputError(
            f"{key} in {name} has shape {array.shape} and type {array.dtype}, but X has {rows:,} rows. "
            "Give one number or word for each row of X."
        )
    array = array.ravel()
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8", errors="backslashreplace")
    return list(map(str, np.where(pd.isna(array), "", array.astype(str))))
