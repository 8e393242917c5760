"""What the charts of a flow share: colours, layout, hover text, and the marks that take clicks."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.emd.tables import format_distance
from core.figures.theme import NEUTRAL, PALETTE, faded, shortened, styled

DISTANCE_COLOUR, FLOW_COLOUR = PALETTE[0], PALETTE[2]
LAYER_COLOURS = ["#7C6FD0", PALETTE[0], PALETTE[5], "#44AA99", PALETTE[2]]
"""A scale from the first layer to the last."""
CLEAR = "rgba(0,0,0,0)"
Trace = dict[str, Any]
"""A Plotly trace as a plain dict, so that it is validated once, when its figure is built."""
SILENT: Trace = {"hoverinfo": "skip", "showlegend": False}
"""The settings of a trace that has neither hover text nor an entry in the legend."""
_TITLE_PIXELS = 30


class MappingStyle(NamedTuple):
    """How charts name and draw a mapping of layers."""

    name: str
    colour: str
    dash: str = "solid"


MAPPINGS = {
    "emd": MappingStyle("EMD", FLOW_COLOUR),
    "skip": MappingStyle("Skip", PALETTE[1]),
    "last": MappingStyle("Last", PALETTE[4], "3px,2px"),
    "even": MappingStyle("Even spread", NEUTRAL),
}


class ModelNames(NamedTuple):
    """What charts call the two models."""

    teacher: str = ""
    student: str = ""
    has_roles: bool = True
    """Whether they are a teacher and a student. Otherwise they go by their names alone."""

    def label(self, model: str) -> str:
        """Return the role of "teacher" or "student" as a label, or its name if the models have no roles."""
        return model.capitalize() if self.has_roles else shortened(getattr(self, model), 32)

    def caption(self, model: str) -> str:
        """Return the name of "teacher" or "student", after its role if it has one."""
        name = shortened(getattr(self, model), 36)
        return f"{self.label(model)}: {name}" if self.has_roles else name

    def axis_title(self, model: str) -> str:
        """Return the title of an axis of one model's layers. The student's is upright, with room for its name alone."""
        if not getattr(self, model):
            return f"{self.label(model)} layer"
        return f"Layer of {shortened(self.teacher, 32)}" if model == "teacher" else shortened(self.student, 24)


class Plot(NamedTuple):
    """Traces on one pair of axes, which can be a figure by themselves or one of several in a figure."""

    title: str
    traces: list[Trace]
    xaxis: dict[str, Any]
    yaxis: dict[str, Any]
    annotations: Sequence[dict[str, Any]] = ()

    def alone(self, *, height: int, **layout: Any) -> go.Figure:
        """Return the plot as a figure."""
        parts = {"xaxis": self.xaxis, "yaxis": self.yaxis, "annotations": self.annotations}
        return figure_from(self.traces, height=height, title=self.title, **parts, **layout)


def side_by_side(
    rows: Sequence[Sequence[Plot]], *, height: int, gap: float = 0.035, row_gap: float = 0.17, **layout: Any
) -> go.Figure:
    """Return rows of plots as one figure, each under its title. The gaps are shares of the figure's size."""
    traces, annotations, axes = [], [], dict[str, Any]()
    for (bottom, top), plots in zip(reversed(_stretches(len(rows), row_gap)), rows, strict=True):
        for (left, right), plot in zip(_stretches(len(plots), gap), plots, strict=True):
            number = str(len(axes) // 2 + 1) if axes else ""
            x, y = f"x{number}", f"y{number}"
            axes[f"xaxis{number}"] = _shared_layout()["xaxis"] | plot.xaxis | {"domain": [left, right], "anchor": y}
            axes[f"yaxis{number}"] = _shared_layout()["yaxis"] | plot.yaxis | {"domain": [bottom, top], "anchor": x}
            traces += [trace | {"xaxis": x, "yaxis": y} for trace in plot.traces]
            annotations += [note | {"xref": x, "yref": y} for note in plot.annotations]
            place = {"x": left, "y": top, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
            annotations.append({"text": f"<b>{plot.title}</b>", "showarrow": False, "font": {"size": 14}, **place})
    layout = _merged({"margin": {"t": _TITLE_PIXELS}, "showlegend": False}, layout)
    return figure_from(traces, height=height, title="", annotations=annotations, **axes, **layout)


def _stretches(count: int, gap: float) -> list[tuple[float, float]]:
    """Cut the range from 0 to 1 into equal stretches with a gap between them."""
    step = (1 + gap) / count
    return [(place * step, min(1, (place + 1) * step - gap)) for place in range(count)]


def colour_scale(colour: str) -> list[tuple[float, str]]:
    """Return a scale from nearly clear to `colour`, which serves a light page and a dark one."""
    return [(0, faded(NEUTRAL, 0.07)), (0.5, faded(colour, 0.42)), (1, faded(colour, 1))]


def _hover_text(link: Any, names: ModelNames) -> str:
    """Describe one pair of layers, from its row of the `flow` table."""
    text = f"<b>{names.label('teacher')} layer {link.teacher_layer}<br>"
    text += f"{names.label('student')} layer {link.student_layer}</b>"
    text += f"<br>Distance {format_distance(link.distance)}"
    if pd.notna(getattr(link, "distance_low", None)):
        text += f" (95%: {format_distance(link.distance_low)} to {format_distance(link.distance_high)})"
    text += f"<br>Flow {link.flow:.3f}"
    if getattr(link, "support", 0) > 0:
        text += f", used in {link.support:.0%} of resamples"
    return text


def click_targets(rows: pd.DataFrame, x: Sequence[float], y: Sequence[float], names: ModelNames) -> Trace:
    """Return invisible points that take clicks and show hover text, since heatmaps and areas report no clicks.

    There is one for each of `rows`, and its `customdata` is (teacher layer, student layer).
    """
    return {
        "type": "scatter",
        "x": x,
        "y": y,
        "mode": "markers",
        "marker": {"size": 16, "color": CLEAR},
        "customdata": rows[["teacher_layer", "student_layer"]].to_numpy().tolist(),
        "hovertext": [_hover_text(link, names) for link in rows.itertuples()],
        "hoverinfo": "text",
        "hoverlabel": {"align": "left"},
        "showlegend": False,
    }


def mapping_lines(name: str, x: np.ndarray, y: np.ndarray) -> Trace:
    """Draw the mapping "skip" or "last" as lines to lay over a figure. A NaN separates one line from the next."""
    style = MAPPINGS[name]
    line = {"color": style.colour, "width": 2, "dash": style.dash}
    return {"x": x, "y": y, "mode": "lines", "line": line, "name": style.name, "showlegend": True, "hoverinfo": "skip"}


def figure_from(traces: Sequence[Any], *, height: int, title: str, **layout: Any) -> go.Figure:
    """Build a figure with the shared layout, overridden by `layout`.

    The page redraws a dozen figures at each change, and one constructor is far quicker than `update_layout` calls.
    """
    layout = _merged({"height": height, "title": {"text": title}}, layout)
    return go.Figure(list(traces), _merged(_shared_layout(), layout))


@cache
def _shared_layout() -> dict[str, Any]:
    theme = styled(go.Figure()).layout.to_plotly_json()
    theme.pop("template", None)
    # These figures are small grids: a drag should not zoom them.
    axis = {"showgrid": False, "zeroline": False, "fixedrange": True, "automargin": True}
    title = {"font": {"size": 15}, "x": 0, "y": 1, "yanchor": "top", "pad": {"t": 10, "l": 2}}
    legend = {"y": 0, "yanchor": "top", "font": {"size": 11}, "bgcolor": CLEAR}
    legend |= {"itemclick": False, "itemdoubleclick": False}
    rest = {"hovermode": "closest", "hoverdistance": 40, "dragmode": False, "plot_bgcolor": CLEAR}
    return _merged(theme, {"xaxis": axis, "yaxis": axis, "title": title, "legend": legend, **rest})


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Merge two nested dicts. Where both have a value, that of `over` wins."""
    nested = [key for key in under.keys() & over.keys() if isinstance(under[key], dict)]
    return under | over | {key: _merged(under[key], over[key]) for key in nested}
