"""What the flow figures share: colours, hover text, and the marks that take clicks."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.emd.flow.findings import figure_of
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


def mapping_lines(name: str, x: np.ndarray, y: np.ndarray) -> go.Scatter:
    """Skip or last, laid over a figure. NaN parts one line from the next."""
    look = MAPPINGS[name]
    line = {"color": look.colour, "width": 2, "dash": look.dash}
    return go.Scatter(x=x, y=y, mode="lines", line=line, name=look.name, showlegend=True, hoverinfo="skip")


def figure_from(traces: Sequence[Any], *, height: int, title: str, **layout: Any) -> go.Figure:
    """`layout` is laid over the shared one.

    The page redraws a dozen figures at each change, and one constructor is far quicker than `update_layout` calls.
    """
    own = {"height": height, "title": {"text": title}}
    return go.Figure(list(traces), _merged(_shared_layout(), _merged(own, layout)))


@cache
def _shared_layout() -> dict[str, Any]:
    theme = styled(go.Figure()).layout.to_plotly_json()
    theme.pop("template", None)
    # These figures are small grids: a drag should not zoom them.
    axis = {"showgrid": False, "zeroline": False, "fixedrange": True, "automargin": True}
    title = {"font": {"size": 15}, "x": 0, "y": 1, "yanchor": "top", "pad": {"t": 10, "l": 2}}
    legend = {"y": 0, "yanchor": "top", "font": {"size": 11}, "bgcolor": CLEAR}
    legend |= {"itemclick": False, "itemdoubleclick": False}
    rest = {"hovermode": "closest", "hoverdistance": 40, "dragmode": False, "plot_bgcolor": CLEAR}
    return _merged(theme, {"xaxis": axis, "yaxis": axis, "title": title, "legend": legend, **rest})


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    nested = [key for key in under.keys() & over.keys() if isinstance(under[key], dict)]
    return under | over | {key: _merged(under[key], over[key]) for key in nested}
