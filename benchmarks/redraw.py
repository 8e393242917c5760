"""How long the server takes to redraw each page's opening example, after a control or the tab has changed.

python -m benchmarks.redraw [ANALYSIS ...]

The times are the processor's, so other work on the machine hardly changes them. They cover what a change redraws: the
finding, the controls and the open tab. A change is the median of five. `benchmarks.startup` adds the browser's share.
"""

import os
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from streamlit.testing.v1 import AppTest

from core.analysis.options import Option
from core.analysis.registry import figures_named
from core.figures.drawing import tabs_of
from core.figures.view import View
from core.runs import Result
from core.runs.examples import list_examples, load_example
from pages.components.frame import ANALYSIS_PAGES, script_of
from pages.components.result import Extras, show_result

_TARGET_MS, _CHANGES = 200, 5


class _ControlFinder(View):
    """A view that notes each control that offers a choice."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.controls: list[Option] = []

    def answer(self, option: Option, every: list[Any]) -> Any:
        if option.widget != "none" and len(option.choices or ()) > 1:
            self.controls.append(option)
        return super().answer(option, every)


def first_control(result: Result) -> Option | None:
    """Return the first control above a result's main figure, if it has one."""
    view = _ControlFinder(result)
    figures_named(result.spec.analysis).first_line(view)
    list(tabs_of(result)[0].draw(view))
    return next(iter(view.controls), None)


def milliseconds(app: AppTest, **choices: str) -> float:
    """Return the processor time that a page takes to draw its result with these choices."""
    times = []

    def timed(result: Result, extras: Extras) -> None:
        started = time.process_time()
        show_result(result, extras)
        times.append(1000 * (time.process_time() - started))

    app.query_params = dict(choices)
    with patch("pages.components.run_panel.show_result", timed):
        app.run()
    assert not app.exception and not app.error
    return times[0]


def row_for(analysis: str) -> str:
    """Time one page, and return its row of the table."""
    title, result = ANALYSIS_PAGES[analysis].title, load_example(next(iter(list_examples(analysis))))
    app = AppTest.from_file(str(Path(__file__).parents[1] / "app.py"), default_timeout=120)
    app.switch_page(script_of(title))
    milliseconds(app)
    openings = {tab.title: [milliseconds(app, tab=tab.title) for _ in range(2)] for tab in tabs_of(result)}
    control = first_control(result)
    changes: list[dict[str, str]] = [{}]
    if control:
        values = sorted(control.choices or (), key=lambda value: value == control.default)
        changes = [{control.name: str(value)} for value in values]
    typical = median(milliseconds(app, **change) for change in islice(cycle(changes), _CHANGES))
    slowest = max(openings, key=openings.__getitem__)
    first, again = openings[slowest]
    name, verdict = control.title if control else "none", "yes" if typical <= _TARGET_MS else "no"
    return f"| {title} | {name} | {typical:.0f} | {verdict} | {slowest} | {first:.0f} | {again:.0f} |"


def main() -> None:
    print(f"| Page | Control | Change, ms | Within {_TARGET_MS} ms | Slowest tab | Opened, ms | Redrawn, ms |")
    print("| --- " * 7 + "|")
    with TemporaryDirectory() as home:
        os.environ["ENCODERSCOPE_HOME"] = home
        for analysis in sys.argv[1:] or ANALYSIS_PAGES:
            print(row_for(analysis), flush=True)


if __name__ == "__main__":
    main()
