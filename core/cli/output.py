"""Results go to standard output; progress and warnings go to standard error."""

import json
import re
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from core.analysis import Spec

_LOG_EVERY_SECONDS = 5
_PRINTED_ROWS = 60
run_flags: ContextVar[dict[str, Any]] = ContextVar("run_flags")
"""The flags that say how a run is computed. They belong to no spec, so `grouped` hands them to `run_and_show`."""


def _printable(text: str) -> str:
    """A label must not be able to send commands to the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def say(message: str) -> None:
    print(_printable(message), file=sys.stderr)


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(_printable(text).encode(encoding, "replace").decode(encoding))


def show_table(table: "pd.DataFrame") -> None:
    printed = table.head(_PRINTED_ROWS).to_string(index=False, na_rep="-", float_format="{:.3f}".format)
    show("\n" + printed.replace("<NA>", "   -"))
    if len(table) > _PRINTED_ROWS:
        show(f"... and {len(table) - _PRINTED_ROWS:,} more lines, which --json gives.")


def show_json(run: str | None, spec: Any, warnings: Sequence[str], tables: Mapping[str, "pd.DataFrame"]) -> None:
    """Missing and infinite values are null, since JSON has no other way to say so."""
    records = {name: json.loads(table.to_json(orient="records", double_precision=15)) for name, table in tables.items()}
    print(json.dumps({"run": run, "spec": spec, "warnings": list(warnings), "tables": records}))


class ProgressLine:
    """One line that is rewritten on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._due = 0.0

    def __call__(self, fraction: float, message: str) -> None:
        line = _printable(f"{fraction:4.0%} {' '.join(message.split())}")
        if sys.stderr.isatty():
            print(f"\r{line:79.79}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() >= self._due:
            self._due = time.monotonic() + _LOG_EVERY_SECONDS
            say(line)

    def clear(self) -> None:
        if sys.stderr.isatty():
            print(f"\r{'':79}\r", end="", file=sys.stderr)


def run_and_show(spec: "Spec", warnings: Sequence[str], *, as_json: bool) -> None:
    """Compute, then print everything as JSON, or the finding and the headline tables."""
    from core.figures import figures_of
    from core.runs import run

    progress = ProgressLine()
    try:
        with redirect_stdout(sys.stderr):  # some libraries print
            result = run(spec, progress=progress, **run_flags.get({}))
    finally:
        progress.clear()
    warnings = list(dict.fromkeys([*warnings, *result.warnings]))
    for warning in warnings:
        say(f"Warning: {warning}")
    if as_json:
        show_json(result.run, spec.model_dump(mode="json"), warnings, result.tables)
        return
    figures = figures_of(spec.analysis)
    show(figures.finding(result.tables))
    for table in figures.headline(result.tables):
        show_table(table)
    say(f"\nSaved as {result.run}. The dashboard draws it: encoderscope app")
