"""Distances and flows as grids, with the teacher's layers across and the student's down."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.emd.flow.chart_style import DISTANCE_COLOUR, FLOW_COLOUR, click_targets, figure_from, mapping_lines, wash
from core.emd.flow.flows import matrix
from core.emd.transport import one_to_one
from core.figures.theme import NEUTRAL, PALETTE, faded

Cell = tuple[int, int]
"""(teacher layer, student layer)"""
_MOST_LABELLED_COLUMNS = 16
_WHITE_TEXT_ABOVE = 0.75
_FRAME = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1), (np.nan, np.nan)])


def distance_matrix(
    lines: pd.DataFrame,
    *,
    title: str = "Distance",
    overlays: Sequence[str] = (),
    selected: Cell | None = None,
    scale: Sequence[float] = (),
) -> go.Figure:
    """From the `flow` lines of one task and kind. Colours span `scale`, so that two figures can share them."""
    distances = matrix(lines, "distance")
    span = np.append(distances, scale)
    closeness = (span.max() - distances) / (np.ptp(span) or 1)
    # Squared, since the differences that matter are among the closest layers.
    closeness = closeness**2
    labels = np.vectorize(_brief)(distances)
    return _grid([*_cells(closeness, labels, wash(DISTANCE_COLOUR)), *_marks(lines, overlays, selected)], title)


def flow_matrix(
    lines: pd.DataFrame, *, title: str = "Flow", overlays: Sequence[str] = (), selected: Cell | None = None
) -> go.Figure:
    """Labelled in percent of the whole flow."""
    flow = matrix(lines, "flow")
    percent = 100 * flow / flow.sum()
    labels = np.select([percent >= 0.05, percent > 0], [np.char.mod("%.1f", percent), "≈0"], "")
    return _grid([*_cells(flow / flow.max(), labels, wash(FLOW_COLOUR)), *_marks(lines, overlays, selected)], title)


def difference_matrix(first: pd.DataFrame, second: pd.DataFrame, *, title: str) -> go.Figure:
    """The second task's distances less the first's."""
    change = matrix(second, "distance") - matrix(first, "distance")
    colours = [(0, faded(DISTANCE_COLOUR, 0.7)), (0.5, faded(NEUTRAL, 0.07)), (1, faded(PALETTE[3], 0.7))]
    labels = np.vectorize(lambda value: "+−"[int(value < 0)] + _brief(abs(value)))(change)
    traces = _cells(0.5 + change / (2 * np.abs(change).max() or 1), labels, colours, white_above=1)
    hover = "Teacher %{x}, student %{y}: %{customdata:+.3f}<extra></extra>"
    traces[0].update(customdata=change.T, hovertemplate=hover, hoverinfo=None)
    return _grid(traces, title)


def _brief(value: float) -> str:
    if value < 0.995:
        return f"{value:.2f}".removeprefix("0")
    return f"{value:.1f}" if value < 9.95 else f"{value:.0f}" if value < 1000 else f"{value / 1000:.0f}k"


def _cells(
    strength: np.ndarray, labels: np.ndarray, colours: list, white_above: float = _WHITE_TEXT_ABOVE
) -> list[Any]:
    """The heatmap, then its numbers. Where those would not fit, it has a colour bar."""
    places = np.indices(strength.shape) + 1
    teacher, student = places[0], places[1]
    cells = {"x": teacher[:, 0], "y": student[0], "z": strength.T, "xgap": 2, "ygap": 2}
    traces = [go.Heatmap(**cells, zmin=0, zmax=1, colorscale=colours, showscale=False, hoverinfo="skip")]
    if len(strength) > _MOST_LABELLED_COLUMNS:
        ends = [int(strength.argmin()), int(strength.argmax())]
        key = {"tickvals": strength.flat[ends], "ticktext": [label or "0" for label in labels.flat[ends]]}
        return [traces[0].update(showscale=True, colorbar={**key, "thickness": 10})]
    for where, colour in (strength > white_above, "white"), (strength <= white_above, None):
        font = {"size": 11, "color": colour}
        text = {"x": teacher[where], "y": student[where], "text": labels[where].tolist(), "textfont": font}
        traces.append(go.Scatter(**text, mode="text", hoverinfo="skip", showlegend=False))
    return traces


def _marks(lines: pd.DataFrame, overlays: Sequence[str], selected: Cell | None) -> list[go.Scatter]:
    traces = []
    mappings = one_to_one(lines["teacher_layer"].max(), lines["student_layer"].max())
    for name in sorted(mappings.keys() & overlays, reverse=True):
        # The frames differ in size, since the two mappings always share their final cell.
        half = 0.47 if name == "skip" else 0.4
        frames = np.argwhere(mappings[name])[:, None] + 1 + half * _FRAME
        traces.append(mapping_lines(name, *frames.reshape(-1, 2).T))
    if selected:
        place = {"x": [selected[0] - 0.3], "y": [selected[1] - 0.27]}
        corner = {"symbol": "triangle-nw", "size": 11, "color": PALETTE[3], "line": {"color": "white", "width": 1}}
        traces.append(go.Scatter(**place, mode="markers", marker=corner, hoverinfo="skip", showlegend=False))
    return [*traces, click_targets(lines, lines["teacher_layer"].tolist(), lines["student_layer"].tolist())]


def _grid(traces: list[Any], title: str) -> go.Figure:
    student, teacher = traces[0].z.shape
    height, every = min(32 * student, 440), 1 if teacher <= _MOST_LABELLED_COLUMNS else 2
    across = {"title": {"text": "Teacher layer", "standoff": 4}, "range": [0.45, teacher + 0.55], "tickangle": 0}
    down = {"title": {"text": "Student layer", "standoff": 4}, "range": [student + 0.55, 0.45], "dtick": 1}
    legend = {"x": 1, "xanchor": "right", "y": -36 / height}
    return figure_from(
        traces, height=100 + height, title=title, xaxis=across | {"dtick": every}, yaxis=down, legend=legend
    )
