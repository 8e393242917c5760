"""A training, step by step."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from core.emd.distil.spec import TEACHER
from core.figures.distil.words import METHOD_COLOURS, METHOD_NAMES, layers_in_words
from core.figures.theme import DASHES, NEUTRAL, PALETTE, SEQUENTIAL, styled

_TERMS = {
    "total": ("Total", NEUTRAL),
    "prediction": ("Prediction", PALETTE[3]),
    "embedding": ("Embedding", PALETTE[1]),
    "hidden": ("Hidden states", PALETTE[0]),
    "attention": ("Attention", PALETTE[2]),
}


def _over_steps(traces: list[go.Scatter], title: str, height: int = 340) -> go.Figure:
    figure = styled(go.Figure(traces), height=height).update_layout(hovermode="x unified", showlegend=True)
    return figure.update_xaxes(title="Step", rangemode="tozero").update_yaxes(title=title)


def loss_curves(losses: pd.DataFrame) -> go.Figure:
    """From the `losses` lines of one training."""
    traces = [
        go.Scatter(x=own["step"], y=own["loss"], name=name, line={"color": colour}, yhoverformat=".3g")
        for term, (name, colour) in _TERMS.items()
        if len(own := losses[losses["term"] == term])
    ]
    return (
        _over_steps(traces, "Loss").update_traces(mode="lines").update_yaxes(type="log", dtick="D2", tickformat=".2g")
    )


def dev_curves(dev: pd.DataFrame, measure: str, teacher_score: float | None) -> go.Figure:
    """Means over the seeds. A fine-tuned teacher's own curve is drawn only until a student has one."""
    if (is_student := dev["method"] != TEACHER).any():
        dev = dev[is_student]
    depths, traces = list(dev["layers"].unique()), []
    for (layers, method), own in dev.groupby(["layers", "method"], sort=False):
        means = own.groupby("step")["dev_score"].mean()
        name = METHOD_NAMES[method] + f", {layers_in_words(layers)}" * (len(depths) > 1)
        line = {"color": METHOD_COLOURS[method], "dash": DASHES[depths.index(layers) % len(DASHES)]}
        traces.append(go.Scatter(x=means.index, y=means, name=name, line=line, yhoverformat=".3f"))
    figure = _over_steps(traces, f"Dev {measure}").update_traces(mode="lines+markers", marker_size=5)
    if teacher_score is not None and is_student.any():
        place = {"annotation_text": "Teacher", "annotation_position": "bottom left"}
        figure.add_hline(teacher_score, line={"color": NEUTRAL, "dash": "dot"}, **place)
    return figure


def weight_bands(weights: pd.DataFrame, model: str) -> go.Figure:
    """From the `weights` lines of one training: a band a layer, the first at the bottom."""
    grid = weights[weights["model"] == model].pivot(index="step", columns="layer", values="weight")
    colours = sample_colorscale(SEQUENTIAL, np.linspace(0.15, 0.9, grid.shape[1]).tolist())
    traces = [
        go.Scatter(x=grid.index, y=grid[layer], name=str(layer), fillcolor=colour, yhoverformat=".3f")
        for layer, colour in zip(grid, colours, strict=True)
    ]
    figure = _over_steps(traces, f"Weight of each {model} layer", 300)
    figure.update_traces(stackgroup="layers", mode="lines", line={"width": 0.7, "color": "white"})
    legend = {"traceorder": "normal", "font_size": 11, "entrywidth": 12}
    return figure.update_layout(legend=legend).update_yaxes(range=[0, 1])
