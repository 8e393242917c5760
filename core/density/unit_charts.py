"""Where a task sits: the map of layers against units, and texts with each token shaded."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from core.density.traces import TYPED
from core.figures.charts import heatmap
from core.figures.theme import DIVERGING, escape, styled

_LINE_CHARACTERS, _MOST_LINES = 100, 4


def map_figure(units: pd.DataFrame, *, unit: str, metric: str, base: float) -> tuple[go.Figure, pd.DataFrame]:
    """Draw the test score of single units by layer, for one task and encoder. Also return each cell's unit.

    Neuron 7 of one layer has nothing to do with neuron 7 of the next, so units are placed by rank. Only heads keep
    their own places.
    """
    across = "dimension" if unit == "head" else "rank"
    units = units.assign(
        number=units["dimension"],
        text=units["test_score"].map("{:.2f}".format) if unit == "head" else units["dimension"].astype(str),
        hover=[
            f"Layer {each.layer}, {unit} {each.dimension}<br>Alone it has a test {metric} of {each.test_score:.3f}"
            for each in units.itertuples()
        ],
    )

    def grid(column: str) -> pd.DataFrame:
        return units.pivot(index="layer", columns=across, values=column).sort_index(ascending=False)

    top = max(units["test_score"].max(), base + 0.05)
    figure = heatmap(
        grid("test_score"),
        grid("text").fillna(""),
        grid("hover").fillna(""),
        scale_title=f"Test {metric}, alone",
        zmin=base,
        zmax=top,
    )
    figure.update_xaxes(title="Head" if unit == "head" else f"The layer's best {unit}s, by validation rank")
    return figure.update_yaxes(title="Layer"), grid("number")


def tokens_figure(traces: pd.DataFrame, *, middle: float) -> go.Figure:
    """Draw each text with its tokens shaded, the typed one first. Blue is above `middle`, and brown below."""
    places, names, line = [], {}, 0.0
    for row, tokens in sorted(traces.groupby("row", sort=False), key=lambda each: each[0] != TYPED):
        name, answer = "Yours" if row == TYPED else f"Row {row}", tokens["answer"].iloc[0]
        names[line] = f"{name}: {answer[:20]}" if answer else name
        start, wrapped = 0.0, 0
        for token, value in zip(tokens["token"].str.strip().replace("", "␣"), tokens["value"], strict=True):
            width = len(token) + 1.5
            if start + width > _LINE_CHARACTERS:
                start, wrapped = 0, wrapped + 1
            if wrapped < _MOST_LINES:
                places.append((line + wrapped, start, width, token, value))
            start += width
        line += min(wrapped + 1, _MOST_LINES) + 0.4
    cells = pd.DataFrame(places, columns=["line", "start", "width", "token", "value"])
    shades = (cells["value"] - middle) / (np.abs(cells["value"] - middle).max() or 1)
    fills = sample_colorscale([list(each) for each in DIVERGING], ((shades + 1) / 2).tolist())
    hovers = [f"{escape(token)}: {value:.3g}" for token, value in zip(cells["token"], cells["value"], strict=True)]
    boxes = go.Bar(
        x=(cells["width"] - 0.2).tolist(),
        y=cells["line"].tolist(),
        base=cells["start"].tolist(),
        width=0.85,
        orientation="h",
        marker_color=fills,
        hovertext=hovers,
        hoverinfo="text",
    )
    words = go.Scatter(
        x=(cells["start"] + cells["width"] / 2).tolist(),
        y=cells["line"].tolist(),
        mode="text",
        text=list(map(escape, cells["token"])),
        textfont={"color": np.where(shades.abs() > 0.6, "#FFFFFF", "#111111").tolist(), "size": 12},
        hoverinfo="skip",
    )
    figure = styled(go.Figure([boxes, words]), height=round(60 + 30 * line))
    figure.update_xaxes(visible=False, range=[0, _LINE_CHARACTERS], fixedrange=True)
    ticks = {"tickvals": list(names), "ticktext": list(map(escape, names.values()))}
    figure.update_yaxes(**ticks, range=[line - 0.7, -0.6], showgrid=False, zeroline=False, fixedrange=True)
    return figure.update_layout(showlegend=False, barmode="overlay", margin_t=10, meta={"least_width": 820})
