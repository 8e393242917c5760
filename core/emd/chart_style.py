"""What the charts of a flow share: colours, layout, hover text, and the marks that take clicks."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.emd.tables import format_distance
from core.figures.theme import NEUTRAL, PALETTE, faded, styled

DISTANCE_COLOUR, FLOW_COLOUR = PALETTE[0], PALETTE[2]
CLEAR = "rgba(0,0,0,0)"


class MappingStyle(NamedTuple):
    """How charts name and draw a mapping of layers."""

    name: str
    colour: str
    dash: str = "solid"


MAPPINGS = {
    "emd": MappingStyle("EMD", FLOW_COLOUR),
    "skip": MappingStyle("Skip", PALETTE[1]),
    "last": MappingStyle("Last", PALETTE[4], "3px,2px"),
    "even": MappingStyle("Even spread", NEUTRAL),
}


def colour_scale(colour: str) -> list[tuple[float, str]]:
    """Return a scale from nearly clear to `colour`, which serves a light page and a dark one."""
    return [(0, faded(NEUTRAL, 0.07)), (0.5, faded(colour, 0.42)), (1, faded(colour, 1))]


def _hover_text(link: Any) -> str:
    """Describe one pair of layers, from its row of the `flow` table."""
    text = f"<b>Teacher {link.teacher_layer} → student {link.student_layer}</b>"
    text += f"<br>Distance {format_distance(link.distance)}"
    if pd.notna(getattr(link, "distance_low", None)):
        text += f" (95%: {format_distance(link.distance_low)} to {format_distance(link.distance_high)})"
    text += f"<br>Flow {link.flow:.3f}"
    if getattr(link, "support", 0) > 0:
        text += f", used in {link.support:.0%} of resamples"
    return text


def click_targets(rows: pd.DataFrame, x: Sequence[float], y: Sequence[float]) -> go.Scatter:
    """Return invisible points that take clicks and show hover text, since heatmaps and areas report no clicks.

    There is one for each of `rows`, and its `customdata` is (teacher layer, student layer).
    """
    return go.Scatter(
        x=x,
        y=y,
        mode="markers",
        marker={"size": 16, "color": CLEAR},
        customdata=rows[["teacher_layer", "student_layer"]].to_numpy().tolist(),
        hovertext=[_hover_text(link) for link in rows.itertuples()],
        hoverinfo="text",
        hoverlabel={"align": "left"},
        showlegend=False,
    )


def mapping_lines(name: str, x: np.ndarray, y: np.ndarray) -> go.Scatter:
    """Draw the mapping "skip" or "last" as lines to lay over a figure. A NaN separates one line from the next."""
    style = MAPPINGS[name]
    line = {"color": style.colour, "width": 2, "dash": style.dash}
    return go.Scatter(x=x, y=y, mode="lines", line=line, name=style.name, showlegend=True, hoverinfo="skip")


def figure_from(traces: Sequence[Any], *, height: int, title: str, **layout: Any) -> go.Figure:
    """Build a figure with the shared layout, overridden by `layout`.

    The page redraws a dozen figures at each change, and one constructor is far quicker than `update_layout` calls.
    """
    layout = _merged({"height": height, "title": {"text": title}}, layout)
    return go.Figure(list(traces), _merged(_shared_layout(), layout))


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
    """Merge two nested dicts. Where both have a value, that of `over` wins."""
    nested = [key for key in under.keys() & over.keys() if isinstance(under[key], dict)]
    return under | over | {key: _merged(under[key], over[key]) for key in nested}
