"""Read a published table by its known layout. Nothing is guessed: a file that differs from its entry is refused."""

import csv
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from core.errors import InputError
from core.storage import workspace
from core.tasks.catalogue.entry import Part

# The Hub's code for "no label": all of a hidden test set, and the pairs on which SNLI's labellers disagreed.
_UNLABELLED = -1


def read_part(path: Path, part: Part, labels: Mapping[str, str]) -> pd.DataFrame:
    """The columns `label`, `text` and for pairs `text_b`, without the rows that lack a label or a text."""
    try:
        table, code_names = _read_table(path, part)
        if part.where:
            table = table[table[part.where[0]].str.strip() == part.where[1]]
        *texts, label = (table[column] for column in part.columns)
    except KeyError as error:
        raise _changed(path, f"it lacks {error}") from error
    except (ValueError, zipfile.BadZipFile) as error:
        raise _changed(path, f"it cannot be read ({error})") from error

    rows = pd.DataFrame({"label": label, **dict(zip(("text", "text_b"), texts, strict=False))})
    rows = rows[rows["label"] != _UNLABELLED].dropna()
    for column in rows.columns[1:]:
        rows[column] = rows[column].astype(str).str.replace(r"\s+", " ", regex=True).str.strip()
        rows = rows[rows[column] != ""]
    if rows.empty:
        raise _changed(path, "it has no labelled rows")
    if not labels:
        # Scores are stored in 32 bits, which turns 3.8 into 3.7999999523.
        return rows.assign(label=rows["label"].astype(float).round(5))
    if pd.api.types.is_integer_dtype(rows["label"]):
        # The order that the file itself declares outranks the one in the entry.
        rows["label"] = rows["label"].replace(dict(enumerate(code_names or labels)))
    if unknown := sorted(set(map(str, rows["label"].unique())) - set(labels)):
        raise _changed(path, f"it has the unknown label '{unknown[0][:40]}'")
    return rows.assign(label=rows["label"].map(labels).astype(str))


def _read_table(path: Path, part: Part) -> tuple[pd.DataFrame, list[str]]:
    """The table, and the names of its label codes where the file declares them."""
    if path.suffix == ".parquet":
        import pyarrow.parquet as pq

        table = pq.read_table(path)
        declared = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
        feature = declared.get("info", {}).get("features", {}).get(part.columns[-1], {})
        return table.to_pandas(), feature.get("names", [])
    if path.suffix == ".jsonl":
        return pd.DataFrame([json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]), []
    layout = {"sep": "\t", "quoting": csv.QUOTE_NONE, "dtype": str, "na_filter": False}
    if part.member:
        with zipfile.ZipFile(path) as archive, archive.open(part.member) as member:
            return pd.read_csv(member, index_col=False, **layout), []
    return pd.read_csv(path, header=None, **layout).rename(columns=str), []


def _changed(path: Path, how: str) -> InputError:
    return InputError(
        f"The downloaded file {path.name} is not as the catalogue describes it: {how}. Delete "
        f"{workspace('downloads')} and try again. If the publisher has changed the file, upload it as a task instead."
    )
