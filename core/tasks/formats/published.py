"""Read a published file whose layout the catalogue knows, so that nothing about it needs to be inferred."""

import csv
import json
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from core.tasks.formats.class_names import names_in_schema


def published_table(path: Path, member: str | None) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Return a file's table, and the class names that it declares for any columns of ids.

    Args:
        path: A Parquet file, JSON Lines, a zip, or else lines of cells between tabs, with no header and no quoting.
        member: The table inside the zip. It has tabs and a header.
    """
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        return table.to_pandas(), names_in_schema(table.schema)
    if path.suffix == ".jsonl":
        return pd.DataFrame([json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]), {}
    layout = {"sep": "\t", "quoting": csv.QUOTE_NONE, "dtype": str, "na_filter": False}
    if member:
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            return pd.read_csv(stream, index_col=False, **layout), {}
    return pd.read_csv(path, header=None, **layout).rename(columns=str), {}
