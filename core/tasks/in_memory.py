"""Data that a program holds, such as a DataFrame or arrays, to a task. It passes the same checks as a file."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_integer_dtype, is_list_like

from core.errors import InputError
from core.tasks.columns import SEPARATOR_HINT
from core.tasks.formats.table import Table, table_from_frame
from core.tasks.formats.vectors import one_cell_a_row, vectors_table
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, Reading, listed
from core.tasks.rows import reading_of_tables
from core.tasks.splits import split_in_name
from core.tasks.task import LABEL_SET, SPLITS, Task
from core.warnings import warn

_TAKEN = (
    "Give a pandas DataFrame, a dict of columns, (texts, labels), (texts, texts_b, labels), (X, y) with a vector in "
    "each row of X, a Dataset of the datasets library, a dict of those with the keys train, dev and test, or a Task."
)
_FILE_OPTIONS = ("separator", "quoting", "header", "skip_lines", "encoding", "sheet")
_QUOTED = re.compile(r"((?<!\w)'.*?'(?!\w))", re.DOTALL)
_OPTION = re.compile(rf"(?:the option |(?<=set ))({'|'.join(ReadOptions.model_fields)})\b(?: to (\w+))?")


def read_data(data: Any, options: ReadOptions | None = None, *, name: str | None = None) -> Reading:
    """Read a DataFrame, a dict of columns, `(texts, labels)`, `(X, y)`, a Dataset, a dict of splits or a Task.

    Messages and `Reading.dropped` give a row's position, counted from 0.
    """
    options, log = options or ReadOptions(), Log()
    name = name or (data.name if isinstance(data, Task) else "data")
    if unused := [option for option in _FILE_OPTIONS if getattr(options, option) is not None]:
        log.warn(f"{name} is not a file, so these keywords do not apply: {', '.join(unused)}.")
    try:
        if isinstance(data, Task):
            tables = [_from_task(data, name, log)]
            label_type = options.label_type or ("scores" if data.is_regression else "classes")
            label_type = "multilabel" if data.is_multilabel else label_type
            options = options.model_copy(
                update={"label_type": label_type, "second_axis": options.second_axis or "pair"}
            )
        else:
            parts = _splits(data, name, log).items()
            tables = [replace(_from_any(part, f"{name} ({split})", log), split=split) for split, part in parts]
        reading = reading_of_tables(tables or [_from_any(data, name, log)], name, options, log)
    except InputError as error:
        raise InputError(_in_python_terms(str(error))) from None
    task = replace(reading.task, note=data.note) if isinstance(data, Task) else reading.task
    return replace(reading, task=task, warnings=list(map(_in_python_terms, reading.warnings)))


def well_formed(task: Task) -> Task:
    """The task itself if it is as `Task` describes it. One that is not is read like any other data."""
    if _is_well_formed(task):
        return task if task.rows.index.is_unique else replace(task, rows=task.rows.reset_index(drop=True))
    reading = read_data(task)
    for warning in reading.warnings:
        warn(f"{task.name}: {warning}")
    return reading.task


def _is_well_formed(task: Task) -> bool:
    rows, vectors = task.rows, task.vectors
    if not isinstance(rows, pd.DataFrame) or rows.empty or not {"split", "label"} <= set(rows):
        return False
    if task.is_multilabel and not (_is_text(rows[LABEL_SET]) and rows[LABEL_SET].str.fullmatch(r'\[(".*")?\]').all()):
        return False
    if not rows["split"].isin(SPLITS).all() or not _is_text(rows["split"]):
        return False
    if not (np.isfinite(rows["label"].to_numpy(float)).all() if task.is_regression else _is_text(rows["label"])):
        return False
    if vectors is None:
        has_texts = "text" in rows and all(_is_text(rows[side]) for side in ("text", "text_b") if side in rows)
        return has_texts and ("start" not in rows or _has_spans(rows))
    if not isinstance(vectors, np.ndarray) or vectors.dtype.kind not in "fiub":
        return False
    is_layered = vectors.ndim == 4 and len(vectors) == len(rows) and vectors.shape[2] in (1, 2)
    return (is_layered or vectors.shape[:-1] in ((len(rows),), (len(rows), 2))) and bool(np.isfinite(vectors).all())


def _is_text(column: pd.Series) -> bool:
    return infer_dtype(column) == "string" and not column.hasnans


def _has_spans(rows: pd.DataFrame) -> bool:
    if not all(end in rows and is_integer_dtype(rows[end]) for end in ("start", "end")):
        return False
    lengths = rows["text"].astype("str").str.len()
    return bool(((rows["start"] >= 0) & (rows["start"] < rows["end"]) & (rows["end"] <= lengths)).all())


def _splits(data: Any, name: str, log: Log) -> dict[str, Any]:
    """The parts of a dict of splits, with train first. Any other data has none."""
    if not isinstance(data, Mapping) or not any(map(is_table, data.values())):
        return {}
    keys = {split: [key for key in data if split_in_name(str(key)) == split] for split in SPLITS}
    for split, same in keys.items():
        if len(same) > 1:
            raise InputError(f"{name} has several parts for {split}: {listed(same)}. Keep one, or join them.")
    if not any(keys.values()):
        raise InputError(f"The keys of {name} ({listed(data)}) name no split. Call them train, dev and test.")
    if unused := [key for key in data if not split_in_name(str(key))]:
        log.warn(f"These parts of {name} were not read: {listed(unused)}.")
    return {split: data[same[0]] for split, same in keys.items() if same}


def is_table(data: Any) -> bool:
    if isinstance(data, tuple):
        return len(data) in (2, 3) and all(map(is_list_like, data))
    return isinstance(data, pd.DataFrame | Mapping) or _is_dataset(data)


def _is_dataset(data: Any) -> bool:
    return all(hasattr(type(data), member) for member in ("features", "to_pandas", "__len__"))


def _from_any(data: Any, name: str, log: Log) -> Table:
    if not is_table(data):
        raise InputError(f"{name} is of the type {type(data).__name__}, and cannot be read as a task. {_TAKEN}")
    if isinstance(data, tuple):
        return _from_tuple(data, name, log)
    if isinstance(data, Mapping):
        return _table(_frame(data, name), name, log)
    return _table(_dataset_frame(data) if _is_dataset(data) else data, name, log)


def _from_tuple(data: tuple[Any, ...], name: str, log: Log) -> Table:
    *inputs, labels = (_array(part, name) for part in data)
    if (labels := one_cell_a_row(labels)).shape[1:] not in ((), (1,)):
        raise InputError(
            f"The labels of {name} have the shape {labels.shape}. Give each row a label, or a list of them."
        )
    if len(inputs) == 1 and inputs[0].ndim > 1 and inputs[0].dtype.kind in "fiubc":
        return vectors_table({"x": inputs[0], "y": labels}, name, log, first_line=0)
    if len(inputs) == 1 and inputs[0].shape[1:] in ((1,), (2,)):
        inputs = list(inputs[0].T)
    if any(side.size and (is_list_like(side[0]) or side.dtype.kind in "fiubc") for side in inputs):
        raise InputError(f"The inputs of {name} are not texts, pairs of texts or vectors of one width. {_TAKEN}")
    columns = dict(zip(("text", "text_b"), inputs, strict=False))
    return _table(_frame({**columns, "label": labels}, name), name, log)


def _array(values: Any, name: str) -> np.ndarray:
    """Numbers keep their type. Texts stay objects, since NumPy would pad each to the length of the longest."""
    if isinstance(values, Mapping | set | frozenset) or not is_list_like(values):
        raise InputError(f"{name} has a {type(values).__name__} where a value for each row should be. {_TAKEN}")
    if hasattr(values, "detach"):  # A torch tensor, which may be on a GPU or in a type that NumPy lacks.
        values = (values.float() if values.is_floating_point() else values).detach().cpu().numpy()
    if hasattr(values, "toarray"):  # A sparse matrix.
        values = values.toarray()
    try:
        array = np.asarray(values) if hasattr(values, "__array__") else np.array(list(values), dtype=object)
        if array.dtype == object and array.ndim == 1 and len(array) and is_list_like(array[0]):
            array = np.array(array.tolist(), dtype=object)  # A column with a vector or a pair in each cell.
    except ValueError as error:
        raise InputError(f"The rows of {name} differ in shape. Give vectors of one width.") from error
    is_numbers = array.ndim > 1 and infer_dtype(array.ravel()) in ("floating", "integer", "mixed-integer-float")
    return array.astype(np.float64) if array.dtype == object and is_numbers else array


def _frame(columns: Mapping[Any, Any], name: str) -> pd.DataFrame:
    """Rows are matched by position, whatever index a column has."""
    arrays = {key: _array(values, name) for key, values in columns.items()}
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{key} has {len(array):,}" for key, array in arrays.items())
        raise InputError(f"The columns of {name} differ in length ({lengths}). Give each one value a row.")
    return pd.DataFrame({key: array if array.ndim == 1 else array.tolist() for key, array in arrays.items()})


def _dataset_frame(dataset: Any) -> pd.DataFrame:
    """A ClassLabel's ids become its names. Its -1, which means no label, becomes an empty cell."""
    frame = dataset.to_pandas()
    for column, feature in dataset.features.items():
        if names := getattr(feature, "names", None):
            frame[column] = frame[column].map(dict(enumerate(names)))
        elif names := getattr(getattr(feature, "feature", None), "names", None):
            frame[column] = [[names[each] if each >= 0 else "" for each in own] for own in frame[column]]
    return frame


def _from_task(task: Task, name: str, log: Log) -> Table:
    needed = ["label"] if task.vectors is not None else ["text", "label"]
    if not isinstance(task.rows, pd.DataFrame) or not set(needed) <= set(task.rows):
        raise InputError(f"The rows of the task {name} must be a DataFrame with {listed(needed)} among its columns.")
    rows = task.rows.reset_index(drop=True)
    rows = rows.assign(label=rows[LABEL_SET]) if task.is_multilabel else rows
    if task.vectors is not None:
        splits = {"split": rows["split"].to_numpy()} if "split" in rows else {}
        arrays = {"x": _array(task.vectors, name), "y": rows["label"].to_numpy(), **splits}
        return vectors_table(arrays, name, log, first_line=0)
    table = _table(rows[[column for column in ("split", "text", "text_b", "label") if column in rows]], name, log)
    if "start" not in rows:
        return table
    if not _has_spans(rows):
        raise InputError(f"In the task {name}, start and end must be whole numbers that mark a word in the text.")
    return replace(table, spans=rows[["start", "end"]])


def _table(frame: pd.DataFrame, name: str, log: Log) -> Table:
    table = table_from_frame(name, frame.reset_index(drop=True), log)
    return replace(table, has_header=not is_integer_dtype(frame.columns))


def _in_python_terms(message: str) -> str:
    """The checks speak of lines and options. What they quote is the user's own, and stays as it is."""
    parts = _QUOTED.split(message.replace(SEPARATOR_HINT, ""))
    for number in range(0, len(parts), 2):
        part = re.sub(r"\bLine(?= \d)", "Row", re.sub(r"\bline(?=s? \d)", "row", parts[number]))
        parts[number] = _OPTION.sub(lambda found: f'{found[1]}="{found[2]}"' if found[2] else f"{found[1]}=", part)
    return "".join(parts)
