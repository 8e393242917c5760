"""Read the user's own vectors with their labels: the arrays X, y and perhaps split, in an .npz or in memory."""

import io
import zipfile
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.formats.lists import as_list
from core.tasks.formats.table import Table, no_rows, table_from_frame
from core.tasks.reading import Log, listed

_HOW = "Write it with numpy.savez(path, X=vectors, y=labels)."
# Where the vectors came from, in the files that the density analysis exports.
_EXPORT_ARRAYS = ("row", "dimensions", "about")


def npz_table(data: bytes, name: str, log: Log) -> Table:
    """Read the bytes of an .npz file, without unpickling anything."""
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
    if unused := [original for key, original in keys.items() if key not in (*arrays, *_EXPORT_ARRAYS)]:
        log.note(f"These arrays of {log.cite(name)} were not read: {log.quote(*unused)}.", "parts_not_read")
    # Density exports one layer at a time, so two vectors in a row of its files are a pair.
    return replace(vectors_table(arrays, name, log), holds_pairs=keys.keys() >= set(_EXPORT_ARRAYS))


def vectors_table(arrays: dict[str, np.ndarray], name: str, log: Log, first_line: int = 1) -> Table:
    """Return a table of labels and splits that carries the vectors.

    Args:
        arrays: The vectors under "x", the labels under "y", and perhaps the splits under "split".
        name: The name of the source, for messages.
        log: Records warnings.
        first_line: The number by which messages refer to the first row.
    """
    values = arrays["x"]
    if values.dtype.kind not in "fiub":
        raise InputError(f"X in {name} holds {values.dtype}, not real numbers. Give a vector of numbers for each row.")
    if not (values.ndim in (2, 3) or (values.ndim == 4 and values.shape[2] in (1, 2))):
        raise InputError(
            f"X in {name} has shape {values.shape}. Give (rows, width) or (rows, layers, width), or for pairs "
            "(rows, 2, width) or (rows, layers, 2, width)."
        )
    limits.check_bytes(4 * values.size, name)
    if not values.size:
        raise no_rows(name)
    labels = pd.DataFrame(index=range(first_line, first_line + len(values)))
    for column, key in (("label", "y"), ("split", "split")):
        if key not in arrays:
            continue
        array = one_cell_a_row(arrays[key]) if key == "y" else arrays[key]
        if array.shape not in ((len(values),), (len(values), 1)) or array.dtype.kind not in "fiubSUO":
            raise InputError(
                f"{key} in {name} has shape {array.shape} and type {array.dtype}, but X has {len(values):,} rows. "
                "Give one number or word for each row of X."
            )
        labels[column] = array.ravel().astype(object if array.dtype.kind in "SU" else array.dtype.newbyteorder("="))
    return replace(table_from_frame(name, labels, log), vectors=finite_float32(values, f"X in {name}"))


def one_cell_a_row(labels: np.ndarray) -> np.ndarray:
    """Turn a matrix of 0 and 1, or of names, into a cell with a list for each row. Return other labels as they are."""
    if labels.ndim != 2 or labels.shape[1] < 2 or (labels.dtype.kind == "f" and not np.isin(labels, (0, 1)).all()):
        return labels
    rows = (labels.astype(int) if labels.dtype.kind in "fb" else labels).tolist()
    return np.array([as_list(list(map(str, row))) for row in rows], dtype=object)


def finite_float32(vectors: np.ndarray, what: str) -> np.ndarray:
    """Return the vectors as float32, and refuse them unless all are finite. `what` names them in the message."""
    with np.errstate(over="ignore"):
        vectors = vectors.astype(np.float32, copy=False)
    bad = np.flatnonzero(~np.isfinite(vectors).reshape(len(vectors), -1).all(axis=1))
    if len(bad):
        raise InputError(
            f"Row {bad[0]} (from 0) of {what} holds a value that is missing, NaN, infinite or too large. "
            "Compute that vector again."
        )
    return vectors
