"""Marks that several figures share."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from core.figures.theme import NEUTRAL

# SVG is crisper and always available, but slows down beyond this many points.
WEBGL_FROM = 500


def whiskers(table: pd.DataFrame, column: str, colour: str = NEUTRAL) -> dict[str, Any]:
    above, below = table[f"{column}_high"] - table[column], table[column] - table[f"{column}_low"]
    return {"type": "data", "array": above, "arrayminus": below, "color": colour, "thickness": 1.5, "width": 3}


def cloud(probes: pd.DataFrame, x: str, y: str, colour: str, *, among: int, **options: Any) -> go.Scatter:
    """A point for each probe, in a figure of `among` probes."""
    many = among >= WEBGL_FROM
    return (go.Scattergl if many else go.Scatter)(
        x=probes[x].to_numpy(),
        y=probes[y].to_numpy(),
        text=probes["probe"],
        mode="markers",
        marker={"color": colour, "size": 5 if many else 9, "opacity": 0.45 if many else 0.7},
        hovertemplate="%{text}<br>%{x:,.4~f}, %{y:.3f}<extra></extra>",
        **options,
    )


def reference(figure: go.Figure, name: str, *, x: float, dash: str = "dash", **panel: int) -> None:
    """A vertical baseline that the legend names, since a label beside it would collide with the marks."""
    line = {"color": NEUTRAL, "dash": dash, "width": 1.5}
    figure.add_vline(x, line=line, name=name, showlegend=True, layer="below", **panel)


def titled_panels(figure: go.Figure) -> go.Figure:
    """With titles over the panels, the legend goes below them."""
    figure.update_annotations(font_size=13, yshift=6)
    return figure.update_layout(legend={"yref": "container", "yanchor": "bottom", "y": 0}, margin={"t": 50})
