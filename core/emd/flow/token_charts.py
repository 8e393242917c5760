"""One text up close: a layer's attention map, and the tokens at which two layers differ most."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.emd.chart_style import DISTANCE_COLOUR, colour_scale, figure_from
from core.emd.tables import format_distance
from core.figures.theme import NEUTRAL, PALETTE, faded, shortened

_MOST_TOKENS = 8
_NOTICEABLE_REST = 0.03


def attention_map(lines: pd.DataFrame, tokens: Sequence[str], *, title: str, strongest: float) -> go.Figure:
    """From the `attention_maps` lines of one layer. Colours reach their full strength at `strongest`."""
    weights = lines.pivot(index="position", columns="attends_to", values="weight").to_numpy()
    labels = [shortened(token, 14) for token in tokens]
    places = list(range(len(labels)))
    look = {"zmin": 0, "showscale": False, "xgap": 1, "ygap": 1, "y": places, "hoverinfo": "text"}
    hover = [[f"{a} → {b}: {weights[i, j]:.3f}" for j, b in enumerate(labels)] for i, a in enumerate(labels)]
    main = go.Heatmap(
        z=weights, x=places, zmax=strongest or 1, colorscale=colour_scale(DISTANCE_COLOUR), text=hover, **look
    )
    traces, columns = [main], dict(zip(map(float, places), labels, strict=True))
    rest = np.clip(1 - weights.sum(axis=1, keepdims=True), 0, 1)
    if rest.max() > _NOTICEABLE_REST:
        hover = [[f"{label} → tokens not shown: {share:.2f}"] for label, (share,) in zip(labels, rest, strict=True)]
        x = len(labels) + 0.4
        traces.append(
            go.Heatmap(z=rest, x=[x - 0.5, x + 0.5], zmax=1, colorscale=colour_scale(NEUTRAL), text=hover, **look)
        )
        columns[x] = "<i>special</i>"
    font = {"size": 12 if len(labels) <= 24 else 9}
    return figure_from(
        traces,
        height=int(np.clip(130 + 19 * len(labels), 300, 720)),
        title=title,
        xaxis={"tickvals": list(columns), "ticktext": list(columns.values()), "tickangle": -60, "tickfont": font},
        yaxis={"tickvals": places, "ticktext": labels, "autorange": "reversed", "tickfont": font},
    )


def differing_tokens(lines: pd.DataFrame, *, title: str, overall: float) -> go.Figure:
    """From `token_distances` lines with their `token`, beside the distance over all measured tokens."""
    top = lines.dropna(subset="distance").nlargest(_MOST_TOKENS, "distance")
    places = list(range(len(top)))
    bars = go.Bar(
        x=top["distance"],
        y=places,
        orientation="h",
        width=0.6,
        marker={"color": faded(PALETTE[3], 0.55), "cornerradius": 3},
        text=top["distance"].map(format_distance).tolist(),
        textposition="outside",
        cliponaxis=False,
        hovertext=[f"Token {position}" for position in top["position"]],
        hoverinfo="text",
    )
    dashed = {"color": NEUTRAL, "dash": "dash", "width": 1.5}
    return figure_from(
        [bars],
        height=80 + 24 * len(top),
        title=title,
        shapes=[{"type": "line", "x0": overall, "x1": overall, "y0": 0, "y1": 1, "yref": "paper", "line": dashed}],
        xaxis={"range": [0, 1.18 * max([overall, *top["distance"]]) or 1]},
        yaxis={"tickvals": places, "ticktext": [shortened(each, 18) for each in top["token"]], "autorange": "reversed"},
    )
