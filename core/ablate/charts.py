"""The chart of Ablate: how well a concept can be read at each layer, beside what removing it costs."""

import pandas as pd
import plotly.graph_objects as go

from core.figures.charts import band, level
from core.figures.theme import NEUTRAL, PALETTE, shortened, styled

# Column, the number of the panel's axes, name, colour and dash.
_CURVES = (
    ("read", "", "Read by a probe", PALETTE[0], "solid"),
    ("read_after", "", "Read after the removal", PALETTE[5], "dash"),
    ("cost", "2", "Cost of the removal", PALETTE[3], "solid"),
    ("random_cost", "2", "Cost of a random removal", NEUTRAL, "dash"),
)
_DOMAINS = (0, 0.45), (0.55, 1)
# The axis of costs spans at least this, or noise of half a point would fill the panel.
_MIN_POINTS = 5


def read_against_used(effects: pd.DataFrame, concept: str, concept_metric: str, metric: str) -> go.Figure:
    """Draw one method's rows of `effects` in two panels. A point's `customdata` is [layer]."""
    layers, traces = effects["layer"], []
    for column, panel, name, colour, dash in _CURVES:
        scale, form = (100, ".1f") if panel else (1, ".3f")  # costs are in points
        value, low, high = (scale * effects[column + end] for end in ("", "_low", "_high"))
        hovers = [
            f"<b>Layer {layer}: {verdict}</b><br>{name}: {middle:{form}} ({bottom:{form}} to {top:{form}})"
            for layer, verdict, middle, bottom, top in zip(layers, effects["verdict"], value, low, high, strict=True)
        ]
        axes = {"xaxis": f"x{panel}", "yaxis": f"y{panel}"}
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
            **axes,
        )
        traces += [band(layers, low, high, colour, name).update(axes), curve]
    costs, name = 100 * effects.filter(regex="cost_(low|high)$").to_numpy(), shortened(concept, 40)
    titles = f"Can {name} be read?", "What does removing it cost?"
    at_top = {"xref": "paper", "yref": "paper", "y": 1, "yanchor": "bottom", "xanchor": "center", "showarrow": False}
    layer_axis = {"title": "Layer", "dtick": 1, "zeroline": False}
    layout = {
        "xaxis": {**layer_axis, "domain": _DOMAINS[0]},
        "xaxis2": {**layer_axis, "domain": _DOMAINS[1], "anchor": "y2"},
        "yaxis": {"title": f"Probe's {concept_metric}", "tickformat": ".0%" if "accuracy" in concept_metric else ""},
        "yaxis2": {
            "title": f"Points of {metric} lost",
            "anchor": "x2",
            "zeroline": False,
            "range": [min(costs.min(), 0) - 1, max(1.05 * costs.max(), _MIN_POINTS)],
        },
        "annotations": [
            {"text": text, "x": sum(ends) / 2, **at_top} for text, ends in zip(titles, _DOMAINS, strict=True)
        ],
        "shapes": [
            level(effects["read_base"].iloc[0], "guessing", dash="dot", side="end"),
            level(0, "", axis="2", dash="dot"),
        ],
    }
    figure = styled(go.Figure(traces, layout), height=340)
    figure.layout.margin.t = 62
    return figure
