"""Distances and flows as grids, with the teacher's layers across and the student's down."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.emd.flows import matrix
from core.emd.transport import one_to_one
from core.figures.flow.marks import CLEAR, DISTANCE_COLOUR, FLOW_COLOUR, MAPPINGS, click_targets, still, wash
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
    return _clickable(_grid(closeness, labels, wash(DISTANCE_COLOUR), title), lines, overlays, selected)


def flow_matrix(
    lines: pd.DataFrame, *, title: str = "Flow", overlays: Sequence[str] = (), selected: Cell | None = None
) -> go.Figure:
    """Labelled in percent of the whole flow."""
    flow = matrix(lines, "flow")
    percent = 100 * flow / flow.sum()
    labels = np.select([percent >= 0.05, percent > 0], [np.char.mod("%.1f", percent), "≈0"], "")
    return _clickable(_grid(flow / flow.max(), labels, wash(FLOW_COLOUR), title), lines, overlays, selected)


def difference_matrix(first: pd.DataFrame, second: pd.DataFrame, *, title: str) -> go.Figure:
    """The second task's distances less the first's."""
    change = matrix(second, "distance") - matrix(first, "distance")
    colours = [(0, faded(DISTANCE_COLOUR, 0.7)), (0.5, faded(NEUTRAL, 0.07)), (1, faded(PALETTE[3], 0.7))]
    labels = np.vectorize(lambda value: "+−"[int(value < 0)] + _brief(abs(value)))(change)
    figure = _grid(0.5 + change / (2 * np.abs(change).max() or 1), labels, colours, title, white_above=1)
    hover = "Teacher %{x}, student %{y}: %{customdata:+.3f}<extra></extra>"
    return figure.update_traces(customdata=change.T, hovertemplate=hover, hoverinfo=None, selector={"type": "heatmap"})


def _brief(value: float) -> str:
    if value < 0.995:
        return f"{value:.2f}".removeprefix("0")
    return f"{value:.1f}" if value < 9.95 else f"{value:.0f}" if value < 1000 else f"{value / 1000:.0f}k"


def _grid(
    strength: np.ndarray, labels: np.ndarray, colours: list, title: str, white_above: float = _WHITE_TEXT_ABOVE
) -> go.Figure:
    places = np.indices(strength.shape) + 1
    teacher, student = places[0], places[1]
    cells = {"x": teacher[:, 0], "y": student[0], "z": strength.T, "xgap": 2, "ygap": 2}
    figure = go.Figure(go.Heatmap(**cells, zmin=0, zmax=1, colorscale=colours, showscale=False, hoverinfo="skip"))
    rows, columns = strength.shape
    if rows <= _MOST_LABELLED_COLUMNS:
        for where, colour in (strength > white_above, "white"), (strength <= white_above, None):
            font = {"size": 11, "color": colour}
            text = {"x": teacher[where], "y": student[where], "text": labels[where].tolist(), "textfont": font}
            figure.add_scatter(**text, mode="text", hoverinfo="skip", showlegend=False)
    else:
        ends = [int(strength.argmin()), int(strength.argmax())]
        key = {"tickvals": strength.flat[ends], "ticktext": [label or "0" for label in labels.flat[ends]]}
        figure.update_traces(showscale=True, colorbar={**key, "thickness": 10})
    still(figure, height=100 + min(32 * columns, 440), title=title)
    figure.update_layout(legend={"y": -36 / min(32 * columns, 440), "font": {"size": 11}, "bgcolor": CLEAR})
    figure.update_xaxes(title={"text": "Teacher layer", "standoff": 4}, range=[0.45, rows + 0.55], tickangle=0)
    figure.update_xaxes(dtick=1 if rows <= _MOST_LABELLED_COLUMNS else 2)
    return figure.update_yaxes(title={"text": "Student layer", "standoff": 4}, dtick=1, range=[columns + 0.55, 0.45])


def _clickable(figure: go.Figure, lines: pd.DataFrame, overlays: Sequence[str], selected: Cell | None) -> go.Figure:
    mappings = one_to_one(lines["teacher_layer"].max(), lines["student_layer"].max())
    for name in sorted(mappings.keys() & overlays, reverse=True):
        look = MAPPINGS[name]
        # The frames differ in size, since the two mappings always share their final cell.
        half = 0.47 if name == "skip" else 0.4
        frames = np.argwhere(mappings[name])[:, None] + 1 + half * _FRAME
        x, y = frames.reshape(-1, 2).T
        line = {"color": look.colour, "width": 2, "dash": look.dash}
        figure.add_scatter(x=x, y=y, mode="lines", line=line, name=look.name, showlegend=True, hoverinfo="skip")
    if selected:
        x, y = selected
        corner = {"symbol": "triangle-nw", "size": 11, "color": PALETTE[3], "line": {"color": "white", "width": 1}}
        figure.add_scatter(x=[x - 0.3], y=[y - 0.27], mode="markers", marker=corner, hoverinfo="skip", showlegend=False)
    return figure.add_trace(click_targets(lines, lines["teacher_layer"].tolist(), lines["student_layer"].tolist()))
