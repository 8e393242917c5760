"""Tables of the rows that a reader has selected, on screen and as a download."""

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.density.predictions import shown_texts
from core.explore.choices import Panel, file_columns, of_task, points_table
from core.explore.rows import INPUT_COLUMNS
from core.explore.spec import NEAREST

_DOWNLOADED = ("row", "split", *INPUT_COLUMNS, "label", "predicted", "predicted_score", "probability", "x", "y")


def short_texts(tables: Tables, task: str) -> pd.Series:
    """Return each point's text as one short line. It is empty where the result holds no texts."""
    rows = of_task(tables, "rows", task)
    if "text" not in rows:
        return pd.Series(dtype="str")
    inputs = rows[[name for name in INPUT_COLUMNS if name in rows]]
    return pd.Series(shown_texts(inputs.astype({end: int for end in ("start", "end") if end in inputs})), dtype="str")


def search(tables: Tables, task: str, query: str) -> np.ndarray:
    """Return the points whose text contains `query`, whatever the case. For a task on words, the word must."""
    rows = of_task(tables, "rows", task)
    if "start" in rows:
        sides = [pd.Series([text[int(a) : int(b)] for text, a, b in rows[["text", "start", "end"]].to_numpy()])]
    else:
        sides = [rows[side] for side in ("text", "text_b") if side in rows]
    found = [side.str.lower().str.contains(query.strip().lower(), regex=False).to_numpy() for side in sides]
    return np.flatnonzero(np.any(found, axis=0))


def with_neighbours(tables: Tables, panel: Panel, point: int) -> np.ndarray:
    """Return a point, and then its nearest points in the full vectors if those have been found yet."""
    neighbours = panel._replace(is_condensed=False).rows_in(tables, "neighbours")
    return np.array([point, *(neighbours.loc[point, NEAREST] if len(neighbours) else ())], dtype=int)


def rows_to_download(tables: Tables, panel: Panel) -> pd.DataFrame:
    """Return a map's points with their whole texts, the probe's answers, and the other columns of the user's file."""
    table = points_table(tables, panel)
    table = table[[name for name in _DOWNLOADED if name in table]]
    for name, cells in file_columns(tables, panel.task).items():
        heading = str(name)
        while heading in table:
            heading += " (file)"
        table[heading] = cells
    return table
