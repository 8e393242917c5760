"""Tables to Plotly figures and to findings in words. Nothing here is public."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from core.analysis.options import Option
from core.analysis.registry import figures_named
from core.errors import InputError
from core.figures.view import Chart, Tab, View
from core.runs import Result

T = TypeVar("T")


def tabs_of(result: Result) -> list[Tab]:
    return [tab for tab in figures_named(result.spec.analysis).FIGURES if tab.when(result.tables)]


class _Undecided(Exception):
    def __init__(self, option: Option, every: list[Any]) -> None:
        self.option, self.every = option, every


class _ViewOfAll(View):
    def answer(self, option: Option, every: list[Any]) -> Any:
        if every and len(option.choices or ()) > 1 and option.name not in self.given:
            raise _Undecided(option, every)
        return super().answer(option, every)


def in_every_view(
    result: Result, draw: Callable[[View], T], given: Mapping[str, Any] | None = None
) -> Iterator[tuple[list[str], T]]:
    """What `draw` gives for each choice that a report shows in turn, with the labels of those choices."""
    try:
        yield [], draw(_ViewOfAll(result, given))
    except _Undecided as choice:
        for value in choice.every:
            for labels, drawn in in_every_view(result, draw, {**(given or {}), choice.option.name: value}):
                yield [(choice.option.choices or {})[value], *labels], drawn


def finding_of(result: Result) -> str:
    """A line for each task, target or set that the page offers in turn."""
    return "\n".join(
        dict.fromkeys(line for _, line in in_every_view(result, figures_named(result.spec.analysis).first_line))
    )


def charts_of(view: View) -> Iterator[Chart]:
    """Each is drawn only when it is asked for."""
    return (block for tab in tabs_of(view.result) for block in tab.draw(view) if isinstance(block, Chart))


def chart_names(result: Result) -> list[str]:
    return list(dict.fromkeys(chart.name for chart in charts_of(View(result))))


def chart_named(result: Result, name: str | None = None, choices: Mapping[str, Any] | None = None) -> Chart:
    """By default the first."""
    view = View(result, choices)
    if (chart := next((each for each in charts_of(view) if name in (None, each.name)), None)) is None:
        raise InputError(
            f"This result has no figure '{name or ''}'. It has: {', '.join(chart_names(result)) or 'none'}."
        )
    if unused := [choice for choice in view.given if choice not in view.chosen]:
        raise InputError(
            f"The figure '{chart.name}' has no choice '{unused[0]}'. It takes: {', '.join(view.chosen) or 'none'}."
        )
    return chart
