"""What a task, an encoder and a layer are called together."""

from collections import Counter

import numpy as np
import pandas as pd

from core.density.summary import KEYS
from core.figures.theme import short_encoders


def reader_names(table: pd.DataFrame) -> pd.Series:
    """The encoder of each line, with the layer where the table has several of that encoder."""
    pairs = list(zip(table["encoder"].tolist(), table["layer"].tolist(), strict=True))
    layers = Counter(encoder for encoder, _ in set(pairs))
    short = short_encoders(layers)
    names = [short[encoder] + f", layer {layer}" * (layers[encoder] > 1) for encoder, layer in pairs]
    return pd.Series(names, table.index, dtype="str")


def curve_names(table: pd.DataFrame) -> pd.Series:
    """Only as much as tells the lines apart."""
    readers = reader_names(table)
    if readers.nunique() == 1:
        return table["task"]
    return readers if table["task"].nunique() == 1 else table["task"] + " on " + readers


def lines_of(table: pd.DataFrame, line: dict) -> pd.DataFrame:
    """The part of a table that belongs to one line of the summary."""
    return table[np.logical_and.reduce([np.asarray(table[key].array == line[key], dtype=bool) for key in KEYS])]
