"""Finished studies that ship in the package, so that a page has a real result before the user's first run."""

import json
import os
import shutil
from pathlib import Path

from core.runs.registry import analysis_named, parse_spec
from core.runs.results import Result, load_tables, save_tables
from core.storage import read_json, write_json

FOLDER = Path(__file__).parents[1] / "examples"


def list_examples(analysis: str) -> dict[str, str]:
    """Titles by name. A name starts with its analysis, and the shortest comes first."""
    folders = sorted(path.parent for path in FOLDER.glob(f"{analysis}*/example.json"))
    return {folder.name: read_json(folder / "example.json")["title"] for folder in folders}


def load_example(name: str) -> Result:
    return Result(name, parse_spec(read_json(FOLDER / name / "spec.json")), *load_tables(FOLDER / name / "tables"))


def save_example(result: Result, name: str, title: str, *, with_data: bool = False) -> None:
    """Keep the computed figures, and nothing of this machine. `with_data` is for the starter tasks alone."""
    private = frozenset() if with_data else analysis_named(result.spec.analysis).tables_with_data
    tables = {key: table for key, table in result.tables.items() if key not in private}
    # Messages put what they cite from the data in single quotation marks.
    warnings = [warning for warning in result.warnings if with_data or " '" not in warning]
    spec = result.spec.model_dump_json()
    if data := os.environ.get("ENCODERSCOPE_DATA"):
        spec = spec.replace(json.dumps(f"{Path(data).resolve()}{os.sep}")[1:-1], "")
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    save_tables(FOLDER / name / "tables", tables, warnings)
    write_json(FOLDER / name / "spec.json", json.loads(spec))
    write_json(FOLDER / name / "example.json", {"title": title})
