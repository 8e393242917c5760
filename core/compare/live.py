"""A saved probe's answer for a typed text."""

import pandas as pd
import plotly.graph_objects as go

from core.density.saved_probe import Probe
from core.figures.charts import named_axis
from core.figures.theme import PALETTE, styled
from core.figures.view import Blocks, Chart, Note
from core.tasks.task import in_words

_MOST_LABELS = 8


def probe_answer(probe: Probe, *texts: str) -> Blocks:
    """Yield a probe's label for one text or one pair, and a chart of its likeliest labels. A score has no chart."""
    item = texts if probe.takes == "pairs" else texts[0]
    if probe.label_type == "scores":
        yield Note(f"{probe.predict([item])[0]:.3g}", lead="Score:")
        return
    table = pd.DataFrame({"label": map(str, probe.labels), "probability": probe.predict_proba([item])[0]})
    table = table.sort_values("probability", ascending=False, kind="stable")
    if probe.label_type == "multilabel":
        yield Note(in_words(table["label"][table["probability"] > 0.5].tolist()), lead="Labels:")
    else:
        yield Note(table["label"].iloc[0], lead="Label:")
    caption = f"These are the {_MOST_LABELS} likeliest labels." if len(table) > _MOST_LABELS else ""
    yield Chart("typed", "Probabilities", _probabilities_figure(table.head(_MOST_LABELS)), table, caption)


def _probabilities_figure(table: pd.DataFrame) -> go.Figure:
    bars = go.Bar(
        x=table["probability"].tolist(),
        y=list(range(len(table))),
        orientation="h",
        marker_color=PALETTE[0],
        text=table["probability"].map("{:.0%}".format).tolist(),
        textposition="outside",
        hoverinfo="skip",
    )
    layout = {
        "xaxis": {"visible": False, "range": [0, 1.12], "fixedrange": True},
        "yaxis": {**named_axis(table["label"].tolist()), "autorange": "reversed", "fixedrange": True},
    }
    figure = styled(go.Figure(bars, layout), height=20 + 28 * len(table))
    figure.layout.margin.t = 0
    return figure
