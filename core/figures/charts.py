"""The kinds of chart that several analyses draw. Names are placed by number, so that none is read as a date."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.figures.theme import SEQUENTIAL, faded, shortened, styled, told_apart


def named_axis(names: Sequence[object], limit: int = 28) -> dict[str, Any]:
    short = told_apart(names, limit)
    ticks = {"tickvals": list(range(len(names))), "ticktext": [shortened(short[str(name)], 80) for name in names]}
    return {**ticks, "showgrid": False, "zeroline": False}


def band(x: pd.Series, low: pd.Series, high: pd.Series, colour: str, group: str) -> go.Scatter:
    """The interval around a curve. It is shown and hidden with the curve of the same legend group."""
    return go.Scatter(
        x=[*x, *x[::-1]],
        y=[*high, *low[::-1]],
        fill="toself",
        fillcolor=faded(colour, 0.13),
        mode="none",
        hoverinfo="skip",
        legendgroup=group,
        showlegend=False,
    )


def whiskers(values: pd.Series, low: pd.Series, high: pd.Series) -> dict[str, Any]:
    return {"array": (high - values).tolist(), "arrayminus": (values - low).tolist(), "thickness": 1.5, "width": 4}


def heatmap(
    shades: pd.DataFrame, texts: pd.DataFrame, hovers: pd.DataFrame, *, scale_title: str, **colouring: Any
) -> go.Figure:
    """Three grids of one shape. A cell without a shade shows its text alone. A click gives [row, column] numbers."""
    rows, columns = shades.shape
    empty = shades.isna().to_numpy()
    places = np.array(list(product(range(rows), range(columns))))
    cells = go.Heatmap(
        z=shades.to_numpy(dtype=float, na_value=np.nan),
        text=np.where(empty, "", texts),
        texttemplate="%{text}",
        hoverinfo="skip",
        xgap=2,
        ygap=2,
        colorbar={"title": {"text": scale_title, "side": "right"}, "thickness": 12, "outlinewidth": 0},
        **{"colorscale": SEQUENTIAL, **colouring},
    )
    # A heatmap reports no clicks, so unseen points lie over it.
    targets = go.Scatter(
        x=places[:, 1],
        y=places[:, 0],
        mode="markers+text",
        text=np.where(empty, texts, "").ravel(),
        marker={"symbol": "square", "size": 30, "color": "rgba(0,0,0,0)"},
        customdata=places.tolist(),
        hovertext=hovers.to_numpy().ravel(),
        hoverinfo="text",
        unselected={"textfont": {"color": "#8A8F98"}},
        textfont={"color": "#8A8F98"},
        showlegend=False,
    )
    figure = styled(go.Figure([cells, targets]), height=150 + max(36 * rows, 130))
    figure.update_xaxes(**named_axis(list(shades.columns), 22), range=[-0.5, columns - 0.5], fixedrange=True)
    figure.update_yaxes(**named_axis(list(shades.index), 28), range=[rows - 0.5, -0.5], fixedrange=True)
    return figure.update_layout(hoverdistance=60)
