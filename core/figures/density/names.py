"""What a task, an encoder and a layer are called together."""

import pandas as pd

from core.density.summary import KEYS
from core.figures.theme import short_encoders


def reader_names(table: pd.DataFrame) -> pd.Series:
    """The encoder of each line, with the layer where the table has several of that encoder."""
    several = table.groupby("encoder")["layer"].transform("nunique") > 1
    layer = (", layer " + table["layer"].astype(str)).where(several, "")
    return table["encoder"].map(short_encoders(table["encoder"])) + layer


def curve_names(table: pd.DataFrame) -> pd.Series:
    """Only as much as tells the lines apart."""
    readers = reader_names(table)
    if readers.nunique() == 1:
        return table["task"]
    return readers if table["task"].nunique() == 1 else table["task"] + " on " + readers


def lines_of(table: pd.DataFrame, line: dict) -> pd.DataFrame:
    """The part of a table that belongs to one line of the summary."""
    return table[(table[KEYS] == [line[key] for key in KEYS]).all(axis=1)]
