"""Tables on disk: a folder of Parquet files, and a JSON file that lists them."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from core.analysis import Spec, Tables
from core.errors import InputError
from core.storage import atomic, read_json, write_json

_INDEX = "tables.json"


@dataclass(frozen=True)
class Result:
    run: str
    spec: Spec
    tables: Tables
    warnings: list[str]
    """What qualifies the figures, and the cause of each cell that failed."""


def save_tables(folder: Path, tables: Tables, warnings: list[str]) -> None:
    """The list is written last, so a folder that has one is whole."""
    for name, table in tables.items():
        with atomic(folder / f"{name}.parquet") as scratch:
            table.to_parquet(scratch, index=False, compression="zstd")
    write_json(folder / _INDEX, {"tables": list(tables), "warnings": warnings})


def has_tables(folder: Path) -> bool:
    return (folder / _INDEX).is_file()


def load_tables(folder: Path) -> tuple[Tables, list[str]]:
    try:
        index = read_json(folder / _INDEX)
        return {name: pd.read_parquet(folder / f"{name}.parquet") for name in index["tables"]}, index["warnings"]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"The tables in {folder} are missing or damaged. Run the analysis again.") from error
