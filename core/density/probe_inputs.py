"""What a saved probe is given, from Python or from a file, checked against what its task had."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from core.encoders.vector_files import read_vectors
from core.errors import InputError
from core.tasks import ReadOptions
from core.tasks.formats.plain_texts import read_rows, read_words
from core.tasks.formats.vectors import finite_float32
from core.tasks.reading import counted
from core.tasks.rows import tidy_texts
from core.warnings import warn

Inputs: TypeAlias = pd.DataFrame | np.ndarray
"""Rows with a task's columns, or vectors."""
_COLUMNS = {"texts": ["text"], "pairs": ["text", "text_b"], "words": ["text", "start", "end"]}
_IN_PYTHON = {
    "texts": "single texts. Give a list of strings",
    "pairs": "pairs of texts. Give a list of (first, second)",
    "words": "words in sentences. Give a list of (sentence, start, end), with the word's place in characters",
    "vectors": "vectors. Give an array of (rows, width)",
    "pairs of vectors": "pairs of vectors. Give an array of (rows, 2, width)",
}


def inputs_of(given: Any, takes: str) -> Inputs:
    refusal = InputError(f"This probe was fitted on {_IN_PYTHON[takes]}.")
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise refusal
    items = given.to_numpy() if isinstance(given, pd.DataFrame | pd.Series) else given
    if (columns := _COLUMNS.get(takes)) is None:
        try:
            vectors = np.asarray(items, dtype=np.float64)
        except (TypeError, ValueError):
            raise refusal from None
        if vectors.shape[1:-1] != (2,) * (takes != "vectors") or vectors.ndim < 2:
            raise refusal
        return finite_float32(vectors, "the vectors") if len(vectors) else vectors
    rows = [list(item) if isinstance(item, list | tuple | np.ndarray) else [item] for item in items]
    kinds = [str if column.startswith("text") else Integral for column in columns]
    for number, row in enumerate(rows):
        if len(row) != len(kinds) or not all(map(isinstance, row, kinds)):
            raise InputError(f"{refusal} Item {number} (from 0) is something else.")
        if takes == "words" and not 0 <= row[1] < row[2] <= len(row[0]):
            raise InputError(f"The word of item {number} (from 0) lies outside its sentence. Check its start and end.")
    table = pd.DataFrame(rows, columns=columns)
    if takes != "words" and (empty := ((table := table.astype("str").apply(tidy_texts)) == "").any(axis=1)).any():
        raise InputError(f"Item {empty.idxmax()} (from 0) has an empty text. Leave it out.")
    return table


def read_inputs(
    path: Path, takes: str, options: ReadOptions, usual_columns: Sequence[str]
) -> tuple[pd.DataFrame, np.ndarray, Inputs]:
    """A file's rows, a mask of those that can be answered, and their inputs."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if takes not in _COLUMNS:
        try:
            vectors = inputs_of(read_vectors(path), takes)
        except InputError as error:
            raise InputError(f"This probe was fitted on {takes}, and cannot encode texts. {error}") from None
        return pd.DataFrame(index=range(len(vectors))), np.ones(len(vectors), dtype=bool), vectors
    if takes == "words":
        return (words := read_words(path, options)[_COLUMNS[takes]]), np.ones(len(words), dtype=bool), words
    rows = pd.DataFrame(read_rows(path, options, usual_columns))
    if rows.shape[1] != len(_COLUMNS[takes]):
        raise InputError(
            f"This probe was fitted on pairs of texts, and {path.name} has single texts. Name both columns with the "
            "options text and text_b."
            if takes == "pairs"
            else f"This probe was fitted on single texts, and {path.name} has pairs. Name one with the option text."
        )
    rows = rows.set_axis(_COLUMNS[takes], axis=1).astype("str").apply(tidy_texts)
    if not (is_whole := (rows != "").all(axis=1).to_numpy()).all():
        warn(f"{path.name} has {counted(int((~is_whole).sum()), 'row')} with a text missing, and no prediction there.")
    return rows, is_whole, rows[is_whole]
