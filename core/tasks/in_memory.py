"""Read a task from data that a program holds, such as a DataFrame or arrays. It passes the same checks as a file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_integer_dtype, is_list_like

from core.errors import InputError
from core.tasks.columns import SEPARATOR_HINT
from core.tasks.formats.class_names import table_with_names
from core.tasks.formats.lists import as_list
from core.tasks.formats.table import Table
from core.tasks.formats.vectors import one_cell_a_row, vectors_table
from core.tasks.identity import provenance_of
from core.tasks.options import ReadOptions
from core.tasks.provenance import text_lengths
from core.tasks.reading import Log, Reading, listed
from core.tasks.rows import reading_of_tables
from core.tasks.splits import split_in_name
from core.tasks.task import LABEL_SET, SPLITS, Task
from core.warnings import WarningRecord, pass_on

_ACCEPTED_FORMS = (
    "Give a pandas DataFrame, a dict of columns, (texts, labels), (texts, texts_b, labels), (X, y) with a vector in "
    "each row of X, a Dataset of the datasets library, a dict of those with the keys train, dev and test, or a Task."
)
_FILE_OPTIONS = ("separator", "quoting", "header", "skip_lines", "encoding", "sheet")
_QUOTED = r"(?<!\w)'.*?'(?!\w)"
_OPTION = re.compile(rf"(?:the option |(?<=set ))({'|'.join(ReadOptions.model_fields)})\b(?: to (\w+))?")


def read_data(data: Any, options: ReadOptions | None = None, *, name: str | None = None) -> Reading:
    """Read a task from data in memory. Messages and `Reading.dropped` give a row's position, counted from 0.

    Args:
        data: A DataFrame, a dict of columns, `(texts, labels)`, `(texts, texts_b, labels)`, `(X, y)`, a Dataset, a
            dict of those by split, or a Task.
        options: The columns and other settings. What they leave out is inferred.
        name: The name of the task. The default is "data", or the name that a Task has.
    """
    options, log = options or ReadOptions(), Log()
    name = name or (data.name if isinstance(data, Task) else "data")
    if unused := [option for option in _FILE_OPTIONS if getattr(options, option) is not None]:
        log.note(f"{name} is not a file, so these keywords do not apply: {', '.join(unused)}.", "unused_option")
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
            tables = [replace(table_of(part, f"{name} ({split})", log), split=split) for split, part in parts]
        reading = reading_of_tables(tables or [table_of(data, name, log)], name, options, log)
    except InputError as error:
        raise InputError(_in_python_terms(str(error))) from None
    task = _with_history_of(data, reading.task) if isinstance(data, Task) else reading.task
    return replace(reading, task=task, warnings=[_warning_in_python_terms(each, name) for each in reading.warnings])


def _with_history_of(original: Task, task: Task) -> Task:
    """Give a task that was read again the note and the provenance of the original, for the rows that remain."""
    known = provenance_of(original)
    if known is None:
        return replace(task, note=original.note)
    kept = task.provenance.rows["position"].to_numpy() if task.provenance else np.arange(len(task.rows))
    rows = known.rows.iloc[kept].assign(text_length=text_lengths(task.rows))
    known = replace(known, rows=rows, other_columns=known.other_columns.iloc[kept])
    return replace(task, note=original.note, provenance=known.with_index(task.rows.index))


def well_formed(task: Task) -> Task:
    """Return the task itself if it is as `Task` describes it, and otherwise read it like any other data."""
    if _is_well_formed(task):
        if task.rows.index.is_unique:
            return task
        rows, provenance = task.rows.reset_index(drop=True), provenance_of(task)
        return replace(task, rows=rows, provenance=provenance.with_index(rows.index) if provenance else None)
    reading = read_data(task)
    for warning in reading.warnings:
        pass_on(warning.about_task(task.name))
    return reading.task


def _is_well_formed(task: Task) -> bool:
    """Return whether a task has the columns, types and shapes that `Task` describes."""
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
    """Return whether `start` and `end` mark at least one character of the text in every row."""
    if not all(end in rows and is_integer_dtype(rows[end]) for end in ("start", "end")):
        return False
    lengths = rows["text"].astype("str").str.len()
    return bool(((rows["start"] >= 0) & (rows["start"] < rows["end"]) & (rows["end"] <= lengths)).all())


def _splits(data: Any, name: str, log: Log) -> dict[str, Any]:
    """Return the parts of a dict of splits, with train first. Any other data has none."""
    if not isinstance(data, Mapping) or not any(map(is_table, data.values())):
        return {}
    keys = {split: [key for key in data if split_in_name(str(key)) == split] for split in SPLITS}
    for split, same in keys.items():
        if len(same) > 1:
            raise InputError(f"{name} has several parts for {split}: {listed(same)}. Keep one, or join them.")
    if not any(keys.values()):
        raise InputError(f"The keys of {name} ({listed(data)}) name no split. Call them train, dev and test.")
    if unused := [key for key in data if not split_in_name(str(key))]:
        log.note(f"These parts of {name} were not read: {log.quote(*unused)}.", "parts_not_read")
    return {split: data[same[0]] for split, same in keys.items() if same}


def is_table(data: Any) -> bool:
    """Return whether the data has the form of one table of rows: a DataFrame, a dict, a tuple or a Dataset."""
    if isinstance(data, tuple):
        return len(data) in (2, 3) and all(map(is_list_like, data))
    return isinstance(data, pd.DataFrame | Mapping) or _is_dataset(data)


def _is_dataset(data: Any) -> bool:
    return all(hasattr(type(data), member) for member in ("features", "to_pandas", "__len__"))


def table_of(data: Any, name: str, log: Log) -> Table:
    """Read the data of one split, or of a whole task."""
    if not is_table(data):
        raise InputError(
            f"{name} is of the type {type(data).__name__}, and cannot be read as a task. {_ACCEPTED_FORMS}"
        )
    if isinstance(data, tuple):
        return _from_tuple(data, name, log)
    if isinstance(data, Mapping):
        return _table(_frame(data, name), name, log)
    if _is_dataset(data):
        return _table(data.to_pandas(), name, log, _class_names(data))
    return _table(data, name, log)


def _from_tuple(data: tuple[Any, ...], name: str, log: Log) -> Table:
    """Read `(texts, labels)`, `(texts, texts_b, labels)` or `(X, y)`."""
    *inputs, labels = data
    inputs = [as_array(side, name) for side in inputs]
    if _is_frame_of_flags(labels):
        names = list(map(str, labels.columns))
        cells = np.array([as_list(list(compress(names, row))) for row in labels.to_numpy(bool)], dtype=object)
        table = _from_arrays(inputs, cells, name, log)
        are_strings = all(isinstance(column, str) for column in labels.columns)
        return replace(table, class_orders={"label": names}, string_columns=frozenset(["label"] if are_strings else []))
    table = _from_arrays(inputs, one_cell_a_row(as_array(labels, name)), name, log)
    if isinstance(getattr(labels, "dtype", None), pd.CategoricalDtype):
        return replace(table, class_orders={"label": list(map(str, labels.dtype.categories))})
    return table


def _is_frame_of_flags(labels: Any) -> bool:
    """Return whether the labels are a DataFrame with a named column of 0 and 1 for each label."""
    if not isinstance(labels, pd.DataFrame) or labels.shape[1] < 2 or isinstance(labels.columns, pd.RangeIndex):
        return False
    return all(cells.notna().all() and set(cells.unique()) <= {0, 1} for _, cells in labels.items())


def _from_arrays(inputs: list[np.ndarray], labels: np.ndarray, name: str, log: Log) -> Table:
    """Read one or two arrays of texts, or one of vectors, with one cell of labels for each row."""
    if labels.shape[1:] not in ((), (1,)):
        raise InputError(
            f"The labels of {name} have the shape {labels.shape}. Give each row a label or a list of them, or give "
            "each label a column with a 0 or a 1 in every row."
        )
    if len(inputs) == 1 and inputs[0].ndim > 1 and inputs[0].dtype.kind in "fiubc":
        return vectors_table({"x": inputs[0], "y": labels}, name, log, first_line=0)
    if len(inputs) == 1 and inputs[0].shape[1:] in ((1,), (2,)):
        inputs = list(inputs[0].T)
    for side in inputs:
        has_vectors = side.dtype == object and side.ndim == 1 and any(map(is_list_like, side[:100]))
        if has_vectors and pd.isna(side).any():
            raise InputError(
                f"Row {pd.isna(side).argmax()} of {name} is missing its vector. Compute it, or drop the row."
            )
        if side.size and (is_list_like(side[0]) or side.dtype.kind in "fiubc"):
            raise InputError(
                f"The inputs of {name} are not texts, pairs of texts or vectors of one width. {_ACCEPTED_FORMS}"
            )
    columns = dict(zip(("text", "text_b"), inputs, strict=False))
    return _table(_frame({**columns, "label": labels}, name), name, log)


def as_array(values: Any, name: str) -> np.ndarray:
    """Return a list, Series, DataFrame, tensor or sparse matrix as an array. `name` names it in messages.

    Missing numbers become NaN. Texts stay objects, since NumPy would pad each to the length of the longest.
    """
    if isinstance(values, Mapping | set | frozenset) or not is_list_like(values):
        raise InputError(
            f"{name} has a {type(values).__name__} where a value for each row should be. {_ACCEPTED_FORMS}"
        )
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
    if array.dtype != object or array.ndim == 1:
        return array
    is_missing = pd.isna(array)
    if infer_dtype(array[~is_missing]) not in ("floating", "integer", "mixed-integer-float"):
        return array
    return np.where(is_missing, np.nan, array).astype(np.float64)


def _frame(columns: Mapping[Any, Any], name: str) -> pd.DataFrame:
    """Join columns into a DataFrame. Rows are matched by position, whatever index a column has."""
    arrays = {key: as_array(values, name) for key, values in columns.items()}
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{key} has {len(array):,}" for key, array in arrays.items())
        raise InputError(f"The columns of {name} differ in length ({lengths}). Give each one value a row.")
    return pd.DataFrame({key: array if array.ndim == 1 else array.tolist() for key, array in arrays.items()})


def _class_names(dataset: Any) -> dict[str, Sequence[str]]:
    """Return the names of each column of a Dataset that is a ClassLabel, or a sequence of them."""
    features = {column: getattr(feature, "feature", feature) for column, feature in dataset.features.items()}
    return {column: feature.names for column, feature in features.items() if getattr(feature, "names", None)}


def _from_task(task: Task, name: str, log: Log) -> Table:
    """Return the rows of a hand-made task as a table."""
    needed = ["label"] if task.vectors is not None else ["text", "label"]
    if not isinstance(task.rows, pd.DataFrame) or not set(needed) <= set(task.rows):
        raise InputError(f"The rows of the task {name} must be a DataFrame with {listed(needed)} among its columns.")
    rows = task.rows.reset_index(drop=True)
    rows = rows.assign(label=rows[LABEL_SET]) if task.is_multilabel else rows
    if task.vectors is not None:
        splits = {"split": rows["split"].to_numpy()} if "split" in rows else {}
        arrays = {"x": as_array(task.vectors, name), "y": rows["label"].to_numpy(), **splits}
        return vectors_table(arrays, name, log, first_line=0)
    table = _table(rows[[column for column in ("split", "text", "text_b", "label") if column in rows]], name, log)
    if "start" not in rows:
        return table
    if not _has_spans(rows):
        raise InputError(f"In the task {name}, start and end must be whole numbers that mark a word in the text.")
    return replace(table, spans=rows[["start", "end"]])


def _table(frame: pd.DataFrame, name: str, log: Log, class_names: Mapping[str, Sequence[str]] | None = None) -> Table:
    table = table_with_names(name, frame.reset_index(drop=True), class_names or {}, log)
    return replace(table, has_header=not is_integer_dtype(frame.columns))


def _warning_in_python_terms(warning: WarningRecord, name: str) -> WarningRecord:
    """Reword a warning for Python. It no longer cites the data's name, which is the task's and not that of a file."""
    task_names = [name, *(f"{name} ({split})" for split in SPLITS)]
    cites = [cited for cited in warning.cites if cited not in task_names]
    return warning.changed(message=_in_python_terms(warning, cites), cites=cites)


def _in_python_terms(message: str, cites: Sequence[str] = ()) -> str:
    """Say "row" for "line", and `label=` for "the option label". What is quoted or cited from the data is unchanged."""
    protected = "|".join([*map(re.escape, sorted(cites, key=len, reverse=True)), _QUOTED])
    parts = re.split(f"({protected})", message.replace(SEPARATOR_HINT, ""), flags=re.DOTALL)
    for number in range(0, len(parts), 2):
        part = re.sub(r"\bLine(?= \d)", "Row", re.sub(r"\bline(?=s? \d)", "row", parts[number]))
        parts[number] = _OPTION.sub(lambda found: f'{found[1]}="{found[2]}"' if found[2] else f"{found[1]}=", part)
    return "".join(parts)
