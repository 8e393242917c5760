"""Distances and flows as grids, with the teacher's layers across and the student's down."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.emd.chart_style import (
    DISTANCE_COLOUR,
    FLOW_COLOUR,
    SILENT,
    ModelNames,
    Plot,
    Trace,
    click_targets,
    colour_scale,
    mapping_lines,
)
from core.emd.tables import matrix
from core.emd.transport import one_to_one
from core.figures.theme import NEUTRAL, PALETTE, faded

_UNNAMED = ModelNames()
_MOST_LABELLED_COLUMNS = 16
_WHITE_TEXT_ABOVE = 0.75
_FRAME = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1), (np.nan, np.nan)])


def distance_plot(
    rows: pd.DataFrame,
    names: ModelNames,
    title: str,
    *,
    overlays: Sequence[str] = (),
    scale: Sequence[float] = (),
) -> Plot:
    """Plot the distance of each pair of layers, with closer pairs in a stronger colour.

    Args:
        rows: One row for each pair of layers, with its `distance` and `flow`.
        names: What the axes call the models.
        title: The plot's title.
        overlays: The fixed mappings to frame, of "skip" and "last".
        scale: Further distances that the colours must span, so that two plots can share them.
    """
    distances = matrix(rows, "distance")
    span = np.append(distances, scale)
    closeness = (span.max() - distances) / (np.ptp(span) or 1)
    # Squared, since the differences that matter are among the closest layers.
    closeness = closeness**2
    labels = np.vectorize(_cell_label)(distances)
    cells = _cells(closeness, labels, colour_scale(DISTANCE_COLOUR))
    return _grid([*cells, *_marks(rows, overlays, names)], names, title)


def flow_plot(rows: pd.DataFrame, names: ModelNames, title: str, *, overlays: Sequence[str] = ()) -> Plot:
    """Plot the flow of each pair of layers, in percent of the whole. The arguments are as for `distance_plot`."""
    flow = matrix(rows, "flow")
    percent = 100 * flow / flow.sum()
    labels = np.select([percent >= 0.05, percent > 0], [np.char.mod("%.1f", percent), "≈0"], "")
    cells = _cells(flow / flow.max(), labels, colour_scale(FLOW_COLOUR))
    return _grid([*cells, *_marks(rows, overlays, names)], names, title)


def matrix_figure(plot: Plot) -> go.Figure:
    """Return the plot of a matrix as a figure of its own."""
    height = min(max(32 * len(plot.traces[0]["y"]), 160), 440)
    return plot.alone(height=100 + height, legend={"x": 1, "xanchor": "right", "y": 1, "yanchor": "top"})


def distance_matrix(rows: pd.DataFrame, *, title: str = "Distance", names: ModelNames = _UNNAMED) -> go.Figure:
    """Draw `distance_plot` as a figure of its own."""
    return matrix_figure(distance_plot(rows, names, title))


def difference_matrix(first: pd.DataFrame, second: pd.DataFrame, names: ModelNames, *, title: str) -> go.Figure:
    """Draw the distances in the rows `second` minus those in the rows `first`."""
    change = matrix(second, "distance") - matrix(first, "distance")
    colours = [(0, faded(DISTANCE_COLOUR, 0.7)), (0.5, faded(NEUTRAL, 0.07)), (1, faded(PALETTE[3], 0.7))]
    labels = np.vectorize(lambda value: ("−" if value < 0 else "+") + _cell_label(abs(value)))(change)
    traces = _cells(0.5 + change / (2 * np.abs(change).max() or 1), labels, colours, white_above=1)
    hover = "Layers %{x} and %{y}: %{customdata:+.3f}<extra></extra>"
    traces[0] |= {"customdata": change.T, "hovertemplate": hover, "hoverinfo": None}
    return matrix_figure(_grid(traces, names, title))


def _cell_label(value: float) -> str:
    """Write a distance in about three characters."""
    if value < 0.995:
        return f"{value:.2f}".removeprefix("0")
    if value < 9.95:
        return f"{value:.1f}"
    return f"{value:.0f}" if value < 1000 else f"{value / 1000:.0f}k"


def _cells(
    strength: np.ndarray, labels: np.ndarray, colours: list, white_above: float = _WHITE_TEXT_ABOVE
) -> list[Trace]:
    """Draw a heatmap of strengths from 0 to 1 with its labels, or with a colour bar where they would not fit."""
    places = np.indices(strength.shape) + 1
    teacher, student = places[0], places[1]
    cells = {"x": teacher[:, 0], "y": student[0], "z": strength.T, "xgap": 2, "ygap": 2}
    shades = {"zmin": 0, "zmax": 1, "colorscale": colours, "showscale": False}
    traces = [{"type": "heatmap", **cells, **shades, "hoverinfo": "skip"}]
    if len(strength) > _MOST_LABELLED_COLUMNS:
        ends = [int(strength.argmin()), int(strength.argmax())]
        key = {"tickvals": strength.flat[ends], "ticktext": [label or "0" for label in labels.flat[ends]]}
        return [traces[0] | {"showscale": True, "colorbar": {**key, "thickness": 10}}]
    for where, colour in (strength > white_above, "white"), (strength <= white_above, None):
        font = {"size": 11, "color": colour}
        text = {"x": teacher[where], "y": student[where], "text": labels[where].tolist(), "textfont": font}
        traces.append({**text, "mode": "text", **SILENT})
    return traces


def _marks(rows: pd.DataFrame, overlays: Sequence[str], names: ModelNames) -> list[Trace]:
    """Draw the frames of the fixed mappings, and the points that take clicks."""
    traces = []
    mappings = one_to_one(rows["teacher_layer"].max(), rows["student_layer"].max())
    for name in sorted(mappings.keys() & overlays, reverse=True):
        # The frames differ in size, since the two mappings always share their final cell.
        half = 0.47 if name == "skip" else 0.4
        frames = np.argwhere(mappings[name])[:, None] + 1 + half * _FRAME
        traces.append(mapping_lines(name, *frames.reshape(-1, 2).T))
    return [*traces, click_targets(rows, rows["teacher_layer"].tolist(), rows["student_layer"].tolist(), names)]


def _grid(traces: list[Trace], names: ModelNames, title: str) -> Plot:
    """Put traces on axes of layers. The first trace is the heatmap."""
    student, teacher = traces[0]["z"].shape
    across = {"title": {"text": names.axis_title("teacher"), "standoff": 6}, "range": [0.45, teacher + 0.55]}
    down = {"title": {"text": names.axis_title("student"), "standoff": 14}, "range": [student + 0.55, 0.45]}
    steps = [1 if layers <= _MOST_LABELLED_COLUMNS else 2 for layers in (teacher, student)]
    return Plot(title, traces, across | {"dtick": steps[0], "tickangle": 0}, down | {"dtick": steps[1]})
