"""Single dimensions: their values by class, and how often they are chosen."""

import pandas as pd
import plotly.graph_objects as go

from core.figures.shapes import named_axis
from core.figures.theme import NEUTRAL, PALETTE, styled


def values_figure(values: pd.DataFrame, *, is_pair: bool = False, colour: str = PALETTE[0]) -> go.Figure:
    """One dimension. Boxes span the quartiles, and whiskers the 5th to the 95th percentile."""
    values = values.sort_values("median")
    parts = {"lowerfence": "p05", "q1": "p25", "median": "median", "q3": "p75", "upperfence": "p95"}
    boxes = go.Box(
        y=list(range(len(values))),
        orientation="h",
        marker_color=colour,
        hoverinfo="x",
        **{part: values[column].tolist() for part, column in parts.items()},
    )
    figure = styled(go.Figure(boxes), height=max(280, 90 + 26 * len(values)))
    figure.update_xaxes(title="Gap between the two texts' values" if is_pair else "Value", hoverformat=".3g")
    return figure.update_yaxes(**named_axis(values["label"].tolist()))


def stability_figure(stability: pd.DataFrame, *, colour: str = PALETTE[0]) -> go.Figure:
    """One set size: the chosen dimensions in the order picked, then their most frequent rivals."""
    stability, figure = stability.reset_index(drop=True), go.Figure()
    for chosen, name, fill in (True, "Chosen on all rows", colour), (False, "Not chosen", NEUTRAL):
        own = stability[stability["chosen"] == chosen]
        figure.add_bar(
            x=own.index.tolist(),
            y=own["share"].tolist(),
            name=name,
            marker_color=fill,
            hovertext=[f"Dimension {line.dimension}: {line.share:.0%}" for line in own.itertuples()],
            hoverinfo="text",
        )
    figure.update_xaxes(title="Dimension", **named_axis(stability["dimension"].tolist()))
    figure.update_yaxes(title="Share of resamples that chose it", tickformat=".0%", range=[0, 1.02])
    return styled(figure, height=340)
