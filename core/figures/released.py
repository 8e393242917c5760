"""Four packages of figures offered these functions of bare tables in the first release, so they keep working."""

from collections.abc import Callable
from typing import Any, NamedTuple

import plotly.graph_objects as go

from core.analysis import Tables
from core.analysis.registry import spec_named
from core.figures import chart_named, charts_of, finding_of
from core.figures.view import View
from core.runs import Result

NAMES = ["METHOD", "finding", "gallery", "headline", "main_figure"]


class Plate(NamedTuple):
    title: str
    figure: go.Figure
    caption: str = ""


def of_tables(analysis: str) -> tuple[Callable[..., Any], ...]:
    """`finding`, `gallery` and `main_figure`."""

    def result(tables: Tables) -> Result:
        return Result("", spec_named(analysis).model_construct(analysis=analysis), tables, [])

    def gallery(tables: Tables) -> list[Plate]:
        # A flow's captions name the distances of its spec, which bare tables do not have.
        return [Plate(c.title, c.figure, c.caption * (analysis != "flow")) for c in charts_of(View(result(tables)))]

    return (lambda tables: finding_of(result(tables))), gallery, (lambda tables: chart_named(result(tables)).figure)
