"""Runs of format 1: their specs, tables and warnings. Each analysis's own steps are in the module of its name."""

import copy
import json
import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from core.warnings import FAILURE, LEFT_OUT, WarningRecord

if TYPE_CHECKING:
    import pandas as pd

Fields = dict[str, Any]
_ANALYSES = ("density", "compare", "transfer", "controls", "ablate", "flow", "distil", "stories")
# Format 1 stored a warning as its message alone, and put what it cited from the data in quotation marks.
_CITED = re.compile(r"""(?<!\w)['"“].*['"”]""", re.DOTALL)
_NOTES = re.compile(
    "Duplicates: |Conflicting labels: |Shared texts: |constant dimensions are set aside|The minutes allow "
    "|means of the heads are compared|left out of training| share texts: |takes the place of"
    r"|Overlap between splits: \d row|under 1% of the texts|Rare classes: \[left out"
)


def was_stored_by_format_1(fields: Fields) -> bool:
    """Tell a spec that format 1 wrote from one written by hand, which has no format either.

    A stored spec holds every option, and pins its data by digest.
    """
    return "format" not in fields and {"seed", "max_rows"} <= fields.keys() and '"digest"' in json.dumps(fields)


def spec(fields: Fields) -> Fields:
    """Return a stored spec in today's format, with every option at the value that the run was made with."""
    if not _needs_migrating(fields):
        return fields
    migrated = import_module(f"core.migrations.{fields['analysis']}").spec(copy.deepcopy(fields))
    return migrated | {"as_typed": _encoder_options(fields.get("encoders") or []) | migrated.get("as_typed", {})}


def result(
    fields: Fields, tables: dict[str, "pd.DataFrame"], warnings: list[Any], failures: list[str]
) -> tuple[dict[str, "pd.DataFrame"], list[WarningRecord]]:
    """Return a stored run's tables and warnings in today's format. `fields` is its spec as it was stored."""
    records = [_record(each, fields, failures) if isinstance(each, str) else WarningRecord(**each) for each in warnings]
    if not _needs_migrating(fields):
        return tables, records
    steps = import_module(f"core.migrations.{fields['analysis']}")
    return steps.tables(dict(tables), fields), records + steps.warnings(fields)


def state(fields: Fields, folder: Path) -> Fields:
    """Return the state of the run in `folder`. The earliest runs listed their models in a table alone."""
    if fields.get("models") is not None:
        return fields
    table = folder / "tables" / "models.parquet"
    if not table.is_file():
        return fields | {"models": []}
    import pandas as pd

    return fields | {"models": list(pd.read_parquet(table).get("model", []))}


def _needs_migrating(fields: Fields) -> bool:
    return "format" not in fields and fields.get("analysis") in _ANALYSES


def _record(message: str, fields: Fields, failures: list[str]) -> WarningRecord:
    """Recover the facts about a warning from its wording."""
    kind = FAILURE if message in failures else "earlier_release"
    message = message.replace("'…'", LEFT_OUT)
    data = [each for key in ("task", "concept", "tasks", "stories") for each in _as_list(fields.get(key))]
    about = [each["name"] for each in data if re.search(rf"(?<![\w-]){re.escape(each['name'])}(?![\w-])", message)]
    cause = message.partition(" failed. ")[2] if kind == FAILURE else ""
    cites = cause or _CITED.findall(message)
    return WarningRecord(message, kind, caution=not _NOTES.search(message), about=about, cites=cites)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _encoder_options(encoders: list[Fields]) -> Fields:
    """Work out encoder options that lead to these pinned encoders, since format 1 did not store what was typed."""
    if not encoders:
        return {}
    names = [each["name"].removesuffix(f" ({each['pooling']})") for each in encoders]
    options: Fields = {"encoder": list(dict.fromkeys(names))}
    options["word_counts"] = next((each["word_counts"] for each in encoders if each["word_counts"]), None)
    models = [each for each in encoders if each["family"] in ("model", "untrained") and not each["problem"]]
    if not models:
        return options
    options["site"] = models[0].get("site", "residual")
    for name in "max_length", "prefix":
        if len({each[name] for each in models}) == 1:
            options[name] = models[0][name] or None
    if not any(each["own_output"] for each in models):
        options["pooling"] = list(dict.fromkeys(each["pooling"] for each in models))
    layers = [each["layers"] for each in models]
    if all(each == layers[0] for each in layers):
        options["layer"] = list(map(str, layers[0]))
    elif all(len(each) > 2 and each == list(range(each[0], each[-1] + 1)) for each in layers):
        options["layer"] = ["all"]
    else:
        options["layer"] = [*map(str, layers[0][:-1]), "last"]
    return options
