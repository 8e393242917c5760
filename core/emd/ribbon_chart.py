"""A Sankey diagram of a flow, from the teacher's layers on top to the student's below.

It is drawn from filled areas, because Plotly's own Sankey trace drops a layer that moves nothing, cannot show weight
that is left over, and takes no lines on top.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from core.emd.chart_style import LAYER_COLOURS, SILENT, ModelNames, Plot, Trace, click_targets, mapping_lines
from core.emd.tables import matrix
from core.emd.transport import one_to_one
from core.figures.theme import NEUTRAL, faded

# The diagram is one unit wide, and its ribbons run from y = 0 to y = 1.
_WIDTH_OF_ALL_GAPS = 0.16
_BAR_HEIGHT = 0.07
_MOST_NUMBERS = 16
_RIBBON_Y = np.linspace(0, 1, 25)
# How far a ribbon has moved sideways at each of those heights: a smooth step from 0 to 1.
_RIBBON_SHIFT = _RIBBON_Y**2 * (3 - 2 * _RIBBON_Y)


def sankey(
    rows: pd.DataFrame,
    weights: pd.DataFrame,
    *,
    names: tuple[str, str] | ModelNames,
    title: str = "",
    overlays: Sequence[str] = (),
) -> go.Figure:
    """Draw `ribbon_plot` as a figure of its own. `names` are those of the teacher and the student, or `ModelNames`."""
    plot = ribbon_plot(rows, weights, ModelNames(*names), title, overlays=overlays)
    layout = {"margin": {"l": 0, "r": 0, "b": 24}, "legend": {"x": 0.5, "xanchor": "center"}}
    return plot.alone(height=350, barmode="overlay", **layout)


def ribbon_plot(
    rows: pd.DataFrame, weights: pd.DataFrame, names: ModelNames, title: str, *, overlays: Sequence[str] = ()
) -> Plot:
    """Plot one flow as ribbons, each as wide as the weight that it carries. Its figure needs `barmode="overlay"`.

    Args:
        rows: One row for each pair of layers, with its `distance` and `flow`.
        weights: One row for each layer of each `model`, with its `weight`.
        names: The names of the teacher and the student.
        title: The plot's title.
        overlays: The fixed mappings to draw on top, of "skip" and "last".
    """
    flow = matrix(rows, "flow")
    teacher, student = (weights.loc[weights["model"] == model, "weight"].to_numpy() for model in ("teacher", "student"))
    unit = (1 - _WIDTH_OF_ALL_GAPS) / max(teacher.sum(), student.sum())
    top, bottom, widths = _left_edges(teacher * unit), _left_edges(student * unit), flow * unit
    # The left edge of each ribbon, where it leaves the teacher and where it arrives at the student.
    leaves = top[:, None] + widths.cumsum(axis=1) - widths
    arrives = bottom + widths.cumsum(axis=0) - widths
    colours = sample_colorscale(LAYER_COLOURS, np.linspace(0, 1, len(student)).tolist())

    traces = [
        *_layers(names.label("teacher"), top, teacher, unit, bar_y=-_BAR_HEIGHT, label_y=-_BAR_HEIGHT - 0.07),
        *_layers(names.label("student"), bottom, student, unit, bar_y=1, label_y=1 + _BAR_HEIGHT + 0.08),
    ]
    links = rows[rows["flow"] > 0]
    i, j = (links[column].to_numpy() - 1 for column in ("teacher_layer", "student_layer"))
    for link in zip(i.tolist(), j.tolist(), strict=True):
        ribbon = _ribbon(leaves[link], arrives[link], widths[link], colours[link[1]])
        traces.append(ribbon | {"meta": [link[0] + 1, link[1] + 1]})  # by which the page finds a hovered pair's ribbon
    traces.append(_bars(leaves[i, j], widths[i, j], -_BAR_HEIGHT, [colours[layer] for layer in j]))
    traces.append(_bars(bottom, widths.sum(axis=0), 1, colours))
    traces += _overlays(overlays, top + teacher * unit / 2, bottom + student * unit / 2)

    # A ribbon takes clicks at a few points along its middle.
    along = slice(3, None, 6)
    middles = (leaves + widths / 2)[i, j, None] + (arrives - leaves)[i, j, None] * _RIBBON_SHIFT[along]
    repeated = links.loc[links.index.repeat(middles.shape[1])]
    heights = np.tile(_RIBBON_Y[along], len(links))
    traces.append(click_targets(repeated, middles.ravel().tolist(), heights.tolist(), names))

    captions = [
        {"x": 0.5, "y": y, "text": names.caption(model), "showarrow": False, "font": {"size": 12}}
        for model, y in [("teacher", -0.27), ("student", 1.29)]
    ]
    across, down = {"visible": False, "range": [-0.01, 1.01]}, {"visible": False, "range": [1.36, -0.34]}
    return Plot(title, traces, across, down, captions)


def _left_edges(widths: np.ndarray) -> np.ndarray:
    """Return the left edges that spread bars of these widths evenly over the diagram."""
    gap = (1 - widths.sum()) / len(widths)
    return np.cumsum(widths + gap) - widths - gap / 2


def _layers(
    model: str, edges: np.ndarray, weights: np.ndarray, unit: float, *, bar_y: float, label_y: float
) -> tuple[Trace, Trace]:
    """Draw a model's layers as grey bars with their numbers. Grey stays visible where weight is not moved."""
    step = 1 if len(weights) <= _MOST_NUMBERS else 2
    labels = {
        "x": edges + weights * unit / 2,
        "y": [label_y] * len(weights),
        "text": ["" if layer % step else layer for layer in range(1, len(weights) + 1)],
        "hovertext": [f"{model} layer {layer}<br>Weight {weight:.3f}" for layer, weight in enumerate(weights, 1)],
        "hoverinfo": "text",
        "mode": "text",
        "showlegend": False,
    }
    return _bars(edges, weights * unit, bar_y, faded(NEUTRAL, 0.25)), labels


def _ribbon(start: float, end: float, width: float, colour: str) -> Trace:
    edge = start + (end - start) * _RIBBON_SHIFT
    outline = {"x": np.append(edge, edge[::-1] + width), "y": np.append(_RIBBON_Y, _RIBBON_Y[::-1])}
    return {**outline, "fill": "toself", "fillcolor": colour, "opacity": 0.5, "mode": "none", **SILENT}


def _bars(edges: np.ndarray, widths: np.ndarray, y: float, colour: str | list[str]) -> Trace:
    boxes = {"x": edges + widths / 2, "width": widths, "y": [_BAR_HEIGHT] * len(edges), "base": y}
    return {"type": "bar", **boxes, "marker": {"color": colour, "line": {"width": 0}}, **SILENT}


def _overlays(names: Sequence[str], top: np.ndarray, bottom: np.ndarray) -> Iterator[Trace]:
    """Yield the named fixed mappings as curves between the middles of the layers."""
    for name, plan in one_to_one(len(top), len(bottom)).items():
        if name in names:
            curves = [np.append(top[i] + (bottom[j] - top[i]) * _RIBBON_SHIFT, np.nan) for i, j in np.argwhere(plan)]
            yield mapping_lines(name, np.concatenate(curves), np.tile(np.append(_RIBBON_Y, np.nan), len(curves)))
