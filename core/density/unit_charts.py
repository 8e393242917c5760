"""Where a task sits: the map of layers against units, and texts with each token shaded."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from core.analysis import Tables
from core.density.file_rows import TYPED
from core.figures.charts import heatmap
from core.figures.theme import DIVERGING, escape, styled
from core.probes.names import OF_SCORES

_LINE_CHARACTERS, _MOST_LINES = 100, 4
_SCALE_BOXES, _SCALE_BOX_WIDTH = 5, 7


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


def probe_middle(row: dict, parts: Tables) -> tuple[float, str]:
    """Return the value at which a token speaks neither for nor against a probe's answer, and a caption that says so."""
    if row["metric"] in OF_SCORES and "predictions" in parts:
        caption = "Blue tokens raise the predicted score above its mean, and brown ones lower it."
        return parts["predictions"]["predicted_score"].mean(), caption
    return 0.0, "Blue tokens speak for the probe's answer, and brown ones against it."


def _laid_out(traces: pd.DataFrame, line_characters: int) -> tuple[pd.DataFrame, dict[float, str], float]:
    """Place the tokens on lines, the typed text first. Return their boxes, each text's name by line, and the height."""
    places, names, line = [], {}, 0.0
    for task_row, tokens in sorted(traces.groupby("task_row", sort=False), key=lambda each: each[0] != TYPED):
        name, answer = "Yours" if task_row == TYPED else f"Row {tokens['row'].iloc[0]}", tokens["answer"].iloc[0]
        names[line] = f"{name}: {answer[:20]}" if answer else name
        start, wrapped = 0.0, 0
        for token, value in zip(tokens["token"].str.strip().replace("", "␣"), tokens["value"], strict=True):
            width = len(token) + 1.5
            if start + width > line_characters:
                if wrapped + 1 == _MOST_LINES and task_row != TYPED:
                    break
                start, wrapped = 0, wrapped + 1
            places.append((line + wrapped, start, width, token, value))
            start += width
        line += wrapped + 1.4
    return pd.DataFrame(places, columns=["line", "start", "width", "token", "value"]), names, line


def tokens_figure(traces: pd.DataFrame, *, middle: float, line_characters: int = _LINE_CHARACTERS) -> go.Figure:
    """Draw each text with its tokens shaded, over a colour scale. Blue is above `middle`, and brown below."""
    tokens, names, line = _laid_out(traces, line_characters)
    reach = np.abs(tokens["value"] - middle).max() or 1
    # The scale is one more line of boxes, so that it is in every download too.
    levels = middle + reach * np.linspace(-1, 1, _SCALE_BOXES)
    starts = line_characters - _SCALE_BOX_WIDTH * np.arange(_SCALE_BOXES, 0, -1)
    numbers = [f"{level:z.2g}" if abs(level) < 10 else f"{level:.0f}" for level in levels]
    scale = pd.DataFrame({"line": line, "start": starts, "width": _SCALE_BOX_WIDTH, "token": numbers, "value": levels})
    cells = pd.concat([tokens.assign(height=0.85), scale.assign(height=0.6)])
    shades = ((cells["value"] - middle) / reach).clip(-1, 1)
    hovers = [f"{escape(token)}: {value:.3g}" for token, value in zip(tokens["token"], tokens["value"], strict=True)]
    boxes = go.Bar(
        x=(cells["width"] - 0.2).tolist(),
        y=cells["line"].tolist(),
        base=cells["start"].tolist(),
        width=cells["height"].tolist(),
        orientation="h",
        marker_color=sample_colorscale([list(each) for each in DIVERGING], ((shades + 1) / 2).tolist()),
        hovertext=[*hovers, *numbers],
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
    names[line] = "Scale"
    ticks = {"tickvals": list(names), "ticktext": list(map(escape, names.values()))}
    layout = {
        "xaxis": {"visible": False, "range": [0, line_characters], "fixedrange": True},
        "yaxis": {**ticks, "range": [line + 0.5, -0.6], "showgrid": False, "zeroline": False, "fixedrange": True},
        "showlegend": False,
        "barmode": "overlay",
        "meta": {"least_width": 8 * line_characters},
    }
    figure = styled(go.Figure([boxes, words], layout), height=round(52 + 30 * line))
    figure.layout.margin.t = 10
    return figure
