"""The charts that only layer flow has: the cost of each mapping, and one text token by token."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.emd.chart_style import DISTANCE_COLOUR, MAPPINGS, colour_scale, figure_from
from core.emd.tables import format_distance
from core.figures.theme import NEUTRAL, PALETTE, faded, shortened

_MOST_TOKENS = 8
_NOTICEABLE_REST = 0.03


def cost_bars(costs: pd.DataFrame, *, longest: float = 0) -> go.Figure:
    """Draw the `costs` rows of one task and kind as bars. `longest` lets two figures share a scale."""
    styles = [MAPPINGS[name] for name in costs["mapping"]]
    names, margins = [style.name for style in styles], costs["cost_high"] - costs["cost"]
    labels = [
        f"  <b>{format_distance(cost)}</b>" + (f" ± {format_distance(margin)}" if pd.notna(margin) else "")
        for cost, margin in zip(costs["cost"], margins, strict=True)
    ]
    bars = go.Bar(
        x=costs["cost"],
        y=names,
        orientation="h",
        width=0.55,
        marker={"color": [style.colour for style in styles], "cornerradius": 3},
        error_x={"array": margins.fillna(0), "color": NEUTRAL, "thickness": 1.5, "width": 0},
        hoverinfo="skip",
    )
    ends = costs["cost_high"].fillna(costs["cost"])
    text = go.Scatter(x=ends, y=names, text=labels, mode="text", textposition="middle right", hoverinfo="skip")
    return figure_from(
        [bars, text],
        height=36 + 26 * len(costs),
        title="Cost of each mapping",
        showlegend=False,
        margin={"t": 34, "b": 0},
        xaxis={"visible": False, "range": [0, 1.45 * max(longest, ends.max()) or 1]},
        yaxis={"range": [len(costs) - 0.5, -0.5]},
    )


def attention_map(rows: pd.DataFrame, tokens: Sequence[str], *, title: str, strongest: float) -> go.Figure:
    """Draw one layer's attention from its `attention_maps` rows. Colours reach their full strength at `strongest`.

    A further column shows the attention that goes to tokens which are not compared, if that is noticeable.
    """
    weights = rows.pivot(index="position", columns="attends_to", values="weight").to_numpy()
    labels = [shortened(token, 14) for token in tokens]
    places = list(range(len(labels)))
    style = {"zmin": 0, "showscale": False, "xgap": 1, "ygap": 1, "y": places, "hoverinfo": "text"}
    hover = [[f"{a} → {b}: {weights[i, j]:.3f}" for j, b in enumerate(labels)] for i, a in enumerate(labels)]
    main = go.Heatmap(
        z=weights, x=places, zmax=strongest or 1, colorscale=colour_scale(DISTANCE_COLOUR), text=hover, **style
    )
    traces, columns = [main], dict(zip(map(float, places), labels, strict=True))
    rest = np.clip(1 - weights.sum(axis=1, keepdims=True), 0, 1)
    if rest.max() > _NOTICEABLE_REST:
        hover = [[f"{label} → tokens not shown: {share:.2f}"] for label, (share,) in zip(labels, rest, strict=True)]
        x = len(labels) + 0.4
        traces.append(
            go.Heatmap(z=rest, x=[x - 0.5, x + 0.5], zmax=1, colorscale=colour_scale(NEUTRAL), text=hover, **style)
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


def differing_tokens(rows: pd.DataFrame, *, title: str, overall: float) -> go.Figure:
    """Draw the tokens with the largest distances, beside the `overall` distance of all measured tokens.

    `rows` are those of `token_distances`, with a column `token`.
    """
    top = rows.dropna(subset="distance").nlargest(_MOST_TOKENS, "distance")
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
