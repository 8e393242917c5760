"""Give a task's rows and labels back as the user had them."""

import pandas as pd

from core.tasks.provenance import Agreement, LabelValue, Provenance
from core.tasks.task import Task


def provenance_of(task: Task) -> Provenance | None:
    """Return what is known of the file behind the task's present rows, or None where nothing is."""
    return task.provenance.for_rows(task.rows) if task.provenance else None


def with_file_rows(table: pd.DataFrame, task: Task, *, other_columns: bool = True) -> pd.DataFrame:
    """Return a table whose `row` is the position in the user's file, with that file's other columns at its end.

    Args:
        table: Any table with a column `row` of values from `task.rows.index`. They may repeat.
        task: The task that the table is about. One that remembers no file leaves the table as it is.
        other_columns: Whether to add the user's columns, which are as private as the texts. One whose name the table
            already has gets " (file)" added to it.
    """
    provenance = task.provenance if provenance_of(task) else None
    if provenance is None:
        return table
    rows = table["row"].to_numpy()
    table = table.assign(row=provenance.rows["position"].loc[rows].to_numpy())
    if other_columns:
        for name, cells in provenance.other_columns.loc[rows].items():
            heading = str(name)
            while heading in table:
                heading += " (file)"
            table[heading] = cells.array
    return table


def label_values(task: Task) -> dict[str, LabelValue]:
    """Return the user's own value for each of `task.classes`, in the user's order.

    Class names are always text, such as "true" or "-1", where the user may have given True or -1. The order is that of
    the columns of 0 and 1, the ClassLabel names or the categories, and otherwise that of the sorted values.
    """
    known = task.provenance.label_values if task.provenance else {}
    classes = set(task.classes)
    if not classes <= known.keys():
        return {name: name for name in task.classes}
    return {name: value for name, value in known.items() if name in classes}


def agreement_of(task: Task) -> Agreement | None:
    """Return the agreement of the task's annotators, or None if no item had several answers."""
    return task.provenance.agreement if task.provenance else None


def text_columns_of(task: Task) -> list[str]:
    """Return the headings that the texts were read from. Empty if they are unknown, or simply text and text_b."""
    return list(task.provenance.text_columns) if task.provenance else []
