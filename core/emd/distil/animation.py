"""The flow over a training, as charts that the browser plays by itself."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.emd.matrix_charts import distance_matrix
from core.emd.ribbon_chart import sankey
from core.emd.tables import KIND_NAMES
from core.figures.theme import NEUTRAL
from core.figures.view import Chart

_MOST_FRAMES, _FRAME_MILLISECONDS = 16, 450
_SQUARED_ERROR = "squared error", "The mean since the step logged before; the scaled recipe divides by the variance."


def played_flow(
    flows: pd.DataFrame,
    weights: pd.DataFrame,
    names: tuple[str, str],
    shown: int | None = None,
    *,
    distance: tuple[str, str] = _SQUARED_ERROR,
) -> list[Chart]:
    """Return the ribbons and then the distances for each kind of state, with frames at evenly spaced steps.

    Args:
        flows: One training's rows, with kind, step, teacher_layer, student_layer, distance and flow.
        weights: Its rows with step, model, layer and weight.
        names: The names of the teacher and the student.
        shown: The step that the charts open on, and that a PDF shows. By default it is the last.
        distance: The name of the distance, and a sentence on how it was measured.
    """
    logged = np.unique(flows["step"])
    shown = int(logged[-1]) if shown is None else shown
    steps = sorted({shown, *logged[np.linspace(0, len(logged) - 1, _MOST_FRAMES).round().astype(int)].tolist()})
    ribbons, distances = [], []
    for kind, rows in flows.groupby("kind", sort=False):
        title, at = KIND_NAMES[kind], {step: rows[rows["step"] == step] for step in steps}
        frames = {step: sankey(at[step], weights[weights["step"] == step], names=names, title=title) for step in steps}
        caption = "Play the training, or drag the slider over its steps."
        ribbons.append(Chart(f"flow_{kind}", "The flow", animated(frames, shown), rows, caption, half=True))
        frames = {step: distance_matrix(at[step], title=f"{title}: {distance[0]}") for step in steps}
        caption = f"{distance[1]} Bluer is closer."
        distances.append(Chart(f"distance_{kind}", "Distances", animated(frames, shown), rows, caption, half=True))
    return ribbons + distances


def animated(figures: Mapping[int, go.Figure], shown: int) -> go.Figure:
    """Join the figures of some training steps into one that the browser plays, with a slider and two buttons.

    The result's own traces, which are all that a PDF draws, are those of the step `shown`.
    """
    figure = go.Figure(figures[shown])
    if len(figures) == 1:
        return figure
    # Plotly merges a frame into the traces by position, so every frame needs the same traces in the same places.
    by_kind = {step: _traces_by_kind(each) for step, each in figures.items()}
    most: dict[tuple[str, ...], list[Any]] = {}
    for kinds in by_kind.values():
        most |= {kind: traces for kind, traces in kinds.items() if len(traces) > len(most.get(kind, ()))}

    def padded(step: int) -> list[dict[str, Any]]:
        traces = []
        for kind, longest in most.items():
            present = by_kind[step].get(kind, [])
            traces += [each | {"visible": True} for each in present]
            traces += [each | {"visible": False} for each in longest[len(present) :]]
        return traces

    def jump(milliseconds: int) -> dict[str, Any]:
        return {"frame": {"duration": milliseconds, "redraw": True}, "transition": {"duration": 0}, "mode": "immediate"}

    frames = [{"name": str(step), "data": padded(step)} for step in figures]
    stops = [{"label": str(step), "method": "animate", "args": [[str(step)], jump(0)]} for step in figures]
    gap = 55 if figure.layout.xaxis.title.text else 20
    below = {"y": 0, "yanchor": "top", "xanchor": "left"}
    slider = {"steps": stops, "active": list(figures).index(shown), "x": 0.3, "len": 0.7, "pad": {"t": gap}, **below}
    slider |= {"font": {"size": 11}, "tickcolor": NEUTRAL, "bordercolor": NEUTRAL}
    slider["currentvalue"] = {"prefix": "Step ", "xanchor": "right", "offset": 4}
    buttons = [
        {"label": "Play", "method": "animate", "args": [None, jump(_FRAME_MILLISECONDS)]},
        {"label": "Pause", "method": "animate", "args": [[None], jump(0)]},
    ]
    menu = {"type": "buttons", "direction": "left", "showactive": False, "x": 0, "pad": {"t": gap + 22}, **below}
    menu |= {"buttons": buttons, "font": {"color": NEUTRAL}, "bordercolor": NEUTRAL}
    layout = figure.update_layout(sliders=[slider], updatemenus=[menu], height=figure.layout.height + 70).layout
    return go.Figure(padded(shown), layout, frames)


def _traces_by_kind(figure: go.Figure) -> dict[tuple[str, ...], list[dict[str, Any]]]:
    """Group a figure's traces by the properties that they set, in the order in which each group first comes."""
    kinds: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for trace in figure.data:
        properties = trace.to_plotly_json()
        kinds.setdefault((trace.type, *sorted(properties)), []).append(properties)
    return kinds
