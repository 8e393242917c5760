"""Results go to standard output; progress and warnings go to standard error."""

import json
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

from core.analysis import Spec
from core.analysis.registry import figures_named
from core.progress import Listener, disk_in_words, in_words
from core.warnings import collecting_warnings

if TYPE_CHECKING:
    import pandas as pd

    from core.runs import Result

_LOG_EVERY_SECONDS = 5
_PRINTED_ROWS = 60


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


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        say(f"Warning: {warning}")


def say_how_long(spec: Spec, *, again: bool) -> None:
    from core.runs.stages import seconds_of_work

    with collecting_warnings():  # the run will raise them
        if seconds := seconds_of_work(spec, again=again):
            say(f"This takes roughly {in_words(seconds)}.{disk_in_words(spec.disk_bytes())}")


@contextmanager
def progress_line() -> Iterator[Listener]:
    """One line that is rewritten on a terminal, and a line now and then in a log."""
    due = 0.0

    def tell(fraction: float, message: str) -> None:
        nonlocal due
        line = _printable(f"{fraction:4.0%} {' '.join(message.split())}")
        if sys.stderr.isatty():
            print(f"\r{line:79.79}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() >= due:
            due = time.monotonic() + _LOG_EVERY_SECONDS
            say(line)

    try:
        with redirect_stdout(sys.stderr):  # some libraries print
            yield tell
    finally:
        if sys.stderr.isatty():
            print(f"\r{'':79}\r", end="", file=sys.stderr)


def show_result(result: "Result", *, as_json: bool) -> None:
    """Print everything as JSON, or the finding and the headline tables."""
    from core.figures.drawing import finding_of

    show_warnings(result.warnings)
    if as_json:
        show_json(result.run, result.spec.model_dump(mode="json"), result.warnings, result.tables)
        return
    show(finding_of(result))
    for table in figures_named(result.spec.analysis).headline(result.tables):
        show_table(table)
    say(f"\nSaved as {result.run}. The dashboard draws it: encoderscope app")
