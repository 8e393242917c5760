"""Bars of what each mapping of layers costs."""

import pandas as pd
import plotly.graph_objects as go

from core.emd.chart_style import MAPPINGS, figure_from
from core.emd.ribbon_chart import sankey as sankey
from core.emd.tables import format_distance
from core.figures.theme import NEUTRAL


def cost_bars(costs: pd.DataFrame, *, longest: float = 0) -> go.Figure:
    """From the `costs` lines of one task and kind. `longest` lets two figures share a scale."""
    looks = [MAPPINGS[name] for name in costs["mapping"]]
    names, margins = [look.name for look in looks], costs["cost_high"] - costs["cost"]
    labels = [
        f"  <b>{format_distance(cost)}</b>" + (f" ± {format_distance(margin)}" if pd.notna(margin) else "")
        for cost, margin in zip(costs["cost"], margins, strict=True)
    ]
    bars = go.Bar(
        x=costs["cost"],
        y=names,
        orientation="h",
        width=0.55,
        marker={"color": [look.colour for look in looks], "cornerradius": 3},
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
