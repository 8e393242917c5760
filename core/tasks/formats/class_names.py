"""The names of classes that the `datasets` library declares beside a column of ids, as a ClassLabel."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa
from pandas.api.types import is_list_like

from core.errors import InputError
from core.tasks.formats.table import Table, table_from_frame
from core.tasks.reading import Log, listed


def names_in_schema(schema: pa.Schema) -> dict[str, list[str]]:
    """Return the class names of each column of ids, or of lists of ids, that a Parquet file declares."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"].items()
    except (KeyError, ValueError, TypeError, AttributeError):
        return {}
    names = {}
    for column, feature in features:
        # A sequence of labels is written as [feature] or as {"feature": feature}, depending on the version.
        feature = feature[0] if isinstance(feature, list) and feature else feature
        feature = feature.get("feature", feature) if isinstance(feature, dict) else None
        if isinstance(feature, dict) and isinstance(feature.get("names"), list) and column in schema.names:
            names[column] = list(map(str, feature["names"]))
    return {column: classes for column, classes in names.items() if classes}


def table_with_names(name: str, frame: pd.DataFrame, names: Mapping[str, Sequence[str]], log: Log) -> Table:
    """Turn a DataFrame into a table in which class ids are replaced by their names. The id -1 becomes an empty cell."""
    frame = frame.copy(deep=False)
    for column, classes in names.items():
        name_of_id = {-1: "", **dict(enumerate(classes))}
        ids = frame[column].explode().dropna()
        if len(ids) and ids.map(type).eq(str).all():
            continue
        if len(unknown := ids[~ids.isin(list(name_of_id))]):
            raise InputError(
                f"The column '{column}' of {name} has the id {listed(unknown[:1])}, but names only {len(classes)} "
                "classes. Give it a ClassLabel with all the names, and save it again."
            )
        frame[column] = [
            [name_of_id.get(each, "") for each in cell] if is_list_like(cell) else name_of_id.get(cell, "")
            for cell in frame[column].tolist()
        ]
    table = table_from_frame(name, frame, log)
    return replace(table, class_orders={**table.class_orders, **names})
