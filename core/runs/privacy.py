"""A result as it may leave this machine: without the user's texts, labels and paths."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

import pandas as pd

from core.access import is_shared
from core.analysis import Spec
from core.analysis.registry import analysis_named, parse_pinned
from core.runs.results import Result
from core.warnings import FAILURE, as_record

_FAMILY = r"(?:untrained|sif|mean|infersent|python):"
_ROOT = r"(?:[/\\]|~[/\\]|\.\.?[/\\]|[A-Za-z]:[/\\])"
_PATH_IN_A_SENTENCE = re.compile(rf"(?<![\w/\\.~]){_ROOT}(?!/)(?:[^\s/\\]+[/\\])+")


def without_texts(result: Result) -> Result:
    """A warning keeps its caution, and loses what it cites."""
    analysis = analysis_named(result.spec.analysis)
    fields = result.spec.model_dump(mode="json", exclude=set(analysis.fields_with_data))
    tables = {name: table for name, table in result.tables.items() if name not in analysis.tables_with_data}
    tables = analysis.redact(tables)
    fields["as_typed"] = {
        name: each for name, each in fields["as_typed"].items() if name not in analysis.fields_with_data
    }
    warnings = list(dict.fromkeys(as_record(each).without_citations() for each in result.warnings))
    failures = [str(each) for each in warnings if each.kind == FAILURE]
    about = result.about.model_copy(update={"with_texts": False, "failures": failures})
    return without_paths(Result(result.run, parse_pinned(fields), tables, warnings, about))


def spec_without_paths(spec: Spec) -> Spec:
    return without_paths(Result("", spec, {}, [])).spec


def spec_to_show(spec: Spec) -> dict[str, Any]:
    """Return the spec as JSON holds it. A shared dashboard keeps its server's folders to itself."""
    return (spec_without_paths(spec) if is_shared() else spec).model_dump(mode="json")


def without_paths(result: Result) -> Result:
    """Files and folders keep their own names, so a spec finds them in the folder where it is run."""
    fields = result.spec.model_dump(mode="json")
    short = _short_names(sorted(set(_paths(fields))))
    known = "|".join(map(re.escape, sorted(short, key=len, reverse=True))) or "(?!)"
    pattern = re.compile(rf"(?<![\w/\\.])(?:{known})(?![\w-])")

    def renamed(text: str) -> str:
        return pattern.sub(lambda found: short[found[0]], text)

    def cleared(message: str) -> str:
        return _PATH_IN_A_SENTENCE.sub("", renamed(message))

    about = result.about.model_dump()
    return replace(
        result,
        spec=parse_pinned(
            _with_strings(fields, lambda key, text: cleared(text) if key == "problem" else renamed(text))
        ),
        tables={name: _renamed_in(table, renamed) if short else table for name, table in result.tables.items()},
        warnings=[
            each.changed(message=cleared(each), about=map(renamed, each.about), cites=map(cleared, each.cites))
            for each in map(as_record, result.warnings)
        ],
        about=type(result.about)(**_with_strings(about, lambda _, text: cleared(text))),
    )


def _as_path(text: str) -> str | None:
    path = re.sub(rf"^{_FAMILY}| \((?:mean|cls|max|last)\)$", "", text)
    return path if re.match(_ROOT, path) else None


def _paths(value: Any) -> Iterator[str]:
    if isinstance(value, str) and (path := _as_path(value)):
        yield path
    elif isinstance(value, list | dict):
        children = list(value.values() if isinstance(value, dict) else value)
        yield from (path for child in children for path in _paths(child))
    # The name of what comes from a file is its path as typed, which may be a relative one.
    if isinstance(value, dict) and _as_path(str(value.get("source") or value.get("path"))):
        name = _as_path("./" + re.sub(f"^{_FAMILY}", "", str(value.get("name")))) or ""
        if re.search(r"[/\\]", name[2:]):
            yield name[2:]


def _short_names(paths: list[str]) -> dict[str, str]:
    """Each path is cut to its last part, which is numbered where different files would share it."""
    short, files = {}, dict[str, list[tuple[str, ...]]]()
    for path in sorted(paths, key=lambda each: not PureWindowsPath(each).root):
        parts = tuple(part for part in PureWindowsPath(path).parts if part not in ("..", "~")) or ("folder",)
        namesakes = files.setdefault(parts[-1], [])
        # A relative path is the file whose absolute path ends in it.
        number = next((n for n, other in enumerate(namesakes) if other[-len(parts) :] == parts), len(namesakes))
        namesakes[number:] = namesakes[number:] or [parts]
        short[path] = f"{number + 1}-{parts[-1]}" if number else parts[-1]
    return short


def _with_strings(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_strings(each, change, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_with_strings(each, change, key) for each in value]
    return change(key, value) if isinstance(value, str) else value


def _renamed_in(table: pd.DataFrame, renamed: Callable[[str], str]) -> pd.DataFrame:
    columns = {}
    for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
        texts = {each for each in column if isinstance(each, str)}
        if changes := {text: new for text in texts if (new := renamed(text)) != text}:
            columns[name] = column.astype(object).replace(changes).astype("str")
    return table.assign(**columns)
