"""What the flow figures share: colours, hover text, and the marks that take clicks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go

from core.figures.flow.words import figure_of
from core.figures.theme import NEUTRAL, PALETTE, faded, styled

DISTANCE_COLOUR, FLOW_COLOUR = PALETTE[0], PALETTE[2]
CLEAR = "rgba(0,0,0,0)"


class Look(NamedTuple):
    name: str
    colour: str
    dash: str = "solid"


MAPPINGS = {
    "emd": Look("EMD", FLOW_COLOUR),
    "skip": Look("Skip", PALETTE[1]),
    "last": Look("Last", PALETTE[4], "3px,2px"),
    "even": Look("Even spread", NEUTRAL),
}


def wash(colour: str) -> list[tuple[float, str]]:
    """From nearly clear to full colour, so that one scale serves a light page and a dark one."""
    return [(0, faded(NEUTRAL, 0.07)), (0.5, faded(colour, 0.42)), (1, faded(colour, 1))]


def link_text(link: Any) -> str:
    """`link` is a line of the `flow` table."""
    text = f"<b>Teacher {link.teacher_layer} → student {link.student_layer}</b><br>Distance {figure_of(link.distance)}"
    if pd.notna(getattr(link, "distance_low", None)):
        text += f" (95%: {figure_of(link.distance_low)} to {figure_of(link.distance_high)})"
    text += f"<br>Flow {link.flow:.3f}"
    if getattr(link, "support", 0) > 0:
        text += f", in use in {link.support:.0%} of redraws"
    return text


def click_targets(lines: pd.DataFrame, x: Sequence[float], y: Sequence[float]) -> go.Scatter:
    """Unseen points whose `customdata` is (teacher layer, student layer). Heatmaps and areas report no clicks."""
    return go.Scatter(
        x=x,
        y=y,
        mode="markers",
        marker={"size": 16, "color": CLEAR},
        customdata=lines[["teacher_layer", "student_layer"]].to_numpy().tolist(),
        hovertext=[link_text(link) for link in lines.itertuples()],
        hoverinfo="text",
        hoverlabel={"align": "left"},
        showlegend=False,
    )


def still(figure: go.Figure, *, height: int, title: str = "") -> go.Figure:
    """These figures are small grids: a drag should not zoom them."""
    styled(figure, height=height).update_layout(
        title={"text": title, "font": {"size": 15}, "x": 0, "xref": "container", "y": 1, "yanchor": "top"},
        title_pad={"t": 10, "l": 2},
        legend={"x": 1, "xanchor": "right", "y": 0, "yanchor": "top", "itemclick": False, "itemdoubleclick": False},
        hovermode="closest",
        hoverdistance=40,
        dragmode=False,
        plot_bgcolor=CLEAR,
    )
    quiet = {"showgrid": False, "zeroline": False, "fixedrange": True}
    return figure.update_xaxes(**quiet).update_yaxes(**quiet)
