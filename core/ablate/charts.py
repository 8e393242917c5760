"""The chart of Ablate: how well a concept can be read at each layer, above what removing it costs."""

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from core.figures.charts import band, level
from core.figures.theme import NEUTRAL, PALETTE, styled

# Column, panel, name, colour and dash.
_CURVES = (
    ("read", 1, "Read by a probe", PALETTE[0], "solid"),
    ("read_after", 1, "Read after the removal", PALETTE[5], "dash"),
    ("cost", 2, "Cost of the removal", PALETTE[3], "solid"),
    ("random_cost", 2, "Cost of a random removal", NEUTRAL, "dash"),
)


def read_against_used(effects: pd.DataFrame, concept_metric: str, metric: str) -> go.Figure:
    """Draw one method's rows of `effects` in two panels. A point's `customdata` is [layer]."""
    figure, layers = make_subplots(2, 1, shared_xaxes=True, vertical_spacing=0.06), effects["layer"]
    for column, row, name, colour, dash in _CURVES:
        scale, form = (100, ".1f") if row == 2 else (1, ".3f")  # costs are in points
        value, low, high = (scale * effects[column + end] for end in ("", "_low", "_high"))
        hovers = [
            f"<b>Layer {layer}: {verdict}</b><br>{name}: {middle:{form}} ({bottom:{form}} to {top:{form}})"
            for layer, verdict, middle, bottom, top in zip(layers, effects["verdict"], value, low, high, strict=True)
        ]
        curve = go.Scatter(
            x=layers.tolist(),
            y=value.tolist(),
            name=name,
            legendgroup=name,
            mode="lines+markers",
            line={"color": colour, "dash": dash},
            customdata=[[layer] for layer in layers.tolist()],
            hovertext=hovers,
            hoverinfo="text",
            unselected={"marker": {"opacity": 1}},
        )
        figure.add_traces([band(layers, low, high, colour, name), curve], rows=row, cols=1)
    shapes = [
        level(effects["read_base"].iloc[0], "base rate", dash="dot", side="end"),
        level(0, "", axis="2", dash="dot"),
    ]
    figure.update_yaxes(title=f"Concept's {concept_metric}", row=1)
    figure.update_yaxes(title=f"Points of {metric} lost", zeroline=False, row=2)
    # The axis spans at least five points, or noise of half a point would fill the panel.
    costs = 100 * effects.filter(regex="cost_(low|high)$").to_numpy()
    figure.update_yaxes(range=[min(costs.min(), 0) - 1, max(1.05 * costs.max(), 5)], row=2)
    figure.update_xaxes(dtick=1, zeroline=False).update_xaxes(title="Layer", row=2)
    return styled(figure, height=520).update_layout(shapes=shapes)
