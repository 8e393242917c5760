"""Write corrected labels into the cells of the user's own file, so that all else in it stays as they wrote it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from core.access import may_name
from core.analysis import TaskRef
from core.errors import InputError
from core.storage import atomic, fingerprint, read_json, workspace, write_json
from core.tasks import ReadOptions, Task, read_task
from core.tasks.formats.lists import as_list
from core.tasks.formats.plain_texts import read_table
from core.tasks.identity import with_file_rows
from core.tasks.rows import tidy_texts
from core.tasks.store import provenance_digest
from core.tasks.task import LABEL_SET
from core.warnings import collecting_warnings

_OPTIONS = "options.json"


class SourceFile(NamedTuple):
    """The cells of a task's file, with every data row, whether the task uses it or not."""

    cells: pd.DataFrame
    label_columns: list[str]
    """One heading, or one for each label where those are columns of 0 and 1."""
    positions: pd.Series
    """The position in `cells` of each of the task's rows, under the task's index."""

    def corrected(self, task: Task, changes: dict[int, Any], dropped: list[int]) -> pd.DataFrame:
        """Return the cells with new labels in some rows and without others. Both are given by the task's index."""
        cells = self.cells.copy()
        written = self.cells.loc[self.positions, self.label_columns].set_axis(task.rows.index)
        spellings = {} if task.is_regression else _commonest_spellings(task, written)
        for row, label in changes.items():
            key = as_list(label) if task.is_multilabel else label
            cells.loc[self.positions[row], self.label_columns] = spellings.get(key) or _spelled(label, task, written)
        return cells.drop(self.positions[dropped])


def _commonest_spellings(task: Task, written: pd.DataFrame) -> dict[str, list[str]]:
    """Return the cells in which the file most often writes each class or set of labels."""
    labels = task.rows[LABEL_SET if task.is_multilabel else "label"]
    counts = pd.concat([labels, written], axis=1, ignore_index=True).value_counts(ascending=True)
    return {label: cells for label, *cells in counts.index}


def _spelled(label: Any, task: Task, written: pd.DataFrame) -> list[str]:
    """Write a score, or a set of labels that the file lacks, in the manner of the file's other cells."""
    column = written.iloc[:, 0]
    if task.is_regression:
        return [f"{label:.12g}".replace(".", "," if column.str.fullmatch(r"-?\d*,\d+").any() else ".")]
    sets = task.rows[LABEL_SET].map(json.loads)
    if written.shape[1] > 1:
        alike = ((name, sets.map(lambda each, name=name: (name in each) == (name in label))) for name in written)
        return [next(iter(written[name][rows]), str(int(name in label))) for name, rows in alike]
    if column.str.startswith("[").any():
        return [as_list(label)]
    example = next(iter(column[sets.map(len) > 1]), "")
    return [next((mark for mark in (", ", ",", "; ", ";", "|", "#", " ") if mark in example), ",").join(label)]


def _upload_folder(digest: str, provenance: str | None) -> Path:
    return workspace("tasks") / "uploads" / fingerprint([digest, provenance])


def keep_upload(task: Task, suffix: str, content: bytes, options: ReadOptions) -> None:
    """Keep the uploaded file that `task` was read from with `options`, so that it can be given back corrected."""
    with atomic(_upload_folder(task.digest, provenance_digest(task))) as scratch:
        scratch.mkdir()
        (scratch / f"upload{suffix}").write_bytes(content)
        write_json(scratch / _OPTIONS, options.model_dump(exclude_none=True))


def source_file(ref: TaskRef, task: Task, *, may_open_path: bool) -> SourceFile | None:
    """Return the single table that a task was read from, or None if it is gone, changed, or of another kind.

    Args:
        ref: The pinned task.
        task: All its rows.
        may_open_path: Whether the path in `ref` is the user's own. That of an imported run is a stranger's.
    """
    candidates = []
    if may_open_path and ref.path and may_name(ref.path):
        candidates.append((Path(ref.path), ref.options or ReadOptions()))
    for path in _upload_folder(ref.digest, ref.provenance).glob("upload*"):
        candidates.append((path, ReadOptions(**read_json(path.with_name(_OPTIONS)))))
    for path, options in candidates:
        if task.vectors is None and not options.bins and path.is_file():
            with suppress(InputError, OSError), collecting_warnings():
                if found := _read(path, options, task):
                    return found
    return None


def _read(path: Path, options: ReadOptions, task: Task) -> SourceFile | None:
    """Read a file's cells, if it gives this task and has one row with the text and the label for each of its rows."""
    reading = read_task(path, options)
    chosen = reading.chosen
    if reading.task.digest != task.digest or chosen.annotators or not chosen.text:
        return None
    table = read_table(path, options, [chosen.text])
    rows = with_file_rows(pd.DataFrame({"row": reading.task.rows.index}), reading.task, other_columns=False)
    positions = rows["row"].set_axis(task.rows.index)
    label_columns = [str(chosen.label)] if chosen.label in table.cells else task.classes
    if len(label_columns) > 1 and not task.is_multilabel:
        return None
    if not (label_columns and {chosen.text, *label_columns} <= set(table.cells) and positions.is_unique):
        return None
    texts = tidy_texts(table.cells[chosen.text]).reindex(positions)
    if texts.tolist() != tidy_texts(task.rows["text"]).tolist():
        return None
    if table.has_header:
        return SourceFile(table.cells, label_columns, positions)
    names = {chosen.text: "text", chosen.text_b: "text_b", chosen.label: "label", chosen.split_column: "split"}
    return SourceFile(table.cells.rename(columns=names), ["label"], positions)
