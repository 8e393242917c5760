"""Tables of rows as the user knows them: by their position in the file, with that file's other columns."""

from collections.abc import Iterable

import pandas as pd

from core.analysis import Tables, joined
from core.tasks import Task
from core.tasks.identity import with_file_rows

TYPED = -1
"""The row of a typed sentence, which stands in no file."""
ROW_NUMBERS = "Row is the position among the data rows of the task's file, from 0."
# A column of the user's file gets another name if it has one of these, so that no filter or figure mistakes it.
_OUR_COLUMNS = [
    *("task", "encoder", "layer", "row", "task_row", "text", "label", "label_score"),
    *("predicted", "predicted_set", "predicted_score", "probability", "error", "other"),
    *("dimension", "end", "value", "answer", "token"),
]


def in_file_terms(tables: Tables, tasks: Iterable[Task]) -> Tables:
    """Return the tables with every `row` as the position in the user's file, and that file's other columns added.

    Positions can repeat, as for the words of one sentence. So the index in `task.rows` stays, as `task_row`.
    """
    of_rows = {name: table for name, table in tables.items() if "row" in table}
    return tables | joined(
        {name: _of_one_task(table[table["task"] == task.name], task) for name, table in of_rows.items()}
        for task in tasks
    )


def _of_one_task(table: pd.DataFrame, task: Task) -> pd.DataFrame:
    in_file = table.loc[table["row"] != TYPED, ["row"]].reindex(columns=_OUR_COLUMNS)
    found = with_file_rows(in_file, task)
    positions = found["row"].reindex(table.index, fill_value=TYPED)
    return table.assign(row=positions, task_row=table["row"]).join(found.drop(columns=_OUR_COLUMNS))


def file_columns(rows: pd.DataFrame) -> dict[str, str]:
    """Return the names and titles of the columns that came from the user's file."""
    return {name: name for name in rows.columns.drop(_OUR_COLUMNS, errors="ignore")}


def without_unused_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one task's rows without the columns that only the files of the run's other tasks have."""
    return rows.drop(columns=[name for name in file_columns(rows) if rows[name].isna().all()])
