"""Read texts without labels as a task, for analyses that fit no probe. Every row is a training row with no label."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from core.access import may_name
from core.errors import InputError
from core.tasks import limits
from core.tasks.columns import choose_columns, text_columns
from core.tasks.formats.headings import find_column
from core.tasks.formats.plain_texts import checked_texts, read_table
from core.tasks.formats.table import Table
from core.tasks.from_files import default_name
from core.tasks.in_memory import table_of
from core.tasks.options import ReadOptions
from core.tasks.provenance import Provenance, text_lengths
from core.tasks.reading import Log, Reading, counted
from core.tasks.rows import tidy_texts
from core.tasks.task import NO_LABELS, Task


def has_labels(task: Task) -> bool:
    """Tell whether any row of a task has a label."""
    return task.is_regression or task.is_multilabel or task.classes != [NO_LABELS]


def lacks_labels(source: Any, options: ReadOptions) -> bool:
    """Tell whether a file, or data in memory, is a table of texts in which no column could hold labels."""
    with suppress(InputError, OSError):
        table = _table(source, options, "data")
        return table.cells.shape[1] == 1 or choose_columns(table, options, Log()).label is None
    return False


def read_unlabelled(source: Any, options: ReadOptions, name: str | None = None) -> Reading:
    """Read texts or pairs without labels. The rows keep their positions, and the other columns are remembered.

    Args:
        source: The path of a table or of a file with a text on each line, a list of texts, or a table in memory.
        options: How to read it. `text` and `text_b` name the columns of the texts, and `label` is not used.
        name: The name of the task. The default is that of the file.
    """
    name = name or default_name(Path(source).name, is_folder=False)
    table, log = _table(source, options, name), Log()
    named = [find_column(table, options.text, "text"), find_column(table, options.text_b, "second text")]
    columns = list(filter(None, named)) if options.text else list(table.cells)
    if len(columns) > 1 and not options.text:
        columns = text_columns(table)
    texts = checked_texts(table, columns).reset_index(drop=True).apply(tidy_texts)
    limits.check_rows(len(texts), name)
    positions = np.flatnonzero((texts != "").all(axis=1))
    if len(positions) < len(texts):
        log.note(f"Left out {counted(len(texts) - len(positions), 'row')} without a text.", "empty_texts")
    rows = texts.iloc[positions].set_axis(["text", "text_b"][: len(columns)], axis=1).reset_index(drop=True)
    rows = rows.assign(split="train", label=NO_LABELS)
    provenance = Provenance(
        pd.DataFrame({"position": positions, "text_length": text_lengths(rows)}),
        table.cells.drop(columns=columns).iloc[positions].reset_index(drop=True),
        text_columns=tuple(columns) if table.has_header else (),
    )
    return Reading(Task(name, rows, provenance=provenance), log.all_warnings())


def _table(source: Any, options: ReadOptions, name: str) -> Table:
    if isinstance(source, str | Path):
        if not (may_name(source) and Path(source).expanduser().is_file()):
            raise InputError(f"There is no file {source}. Texts without labels must be in one file.")
        return read_table(Path(source).expanduser(), options, ())
    is_list = isinstance(source, list | pd.Series | np.ndarray) and np.ndim(source[:1]) == 1
    return table_of({"text": source} if is_list and isinstance(next(iter(source), ""), str) else source, name, Log())
