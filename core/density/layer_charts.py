"""The charts that compare layers and encoders: a curve for each encoder, and a heatmap of tasks."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.density.charts import WHOLE_NAME
from core.density.findings import reader_names
from core.figures.charts import band, baseline_levels, heatmap
from core.figures.theme import (
    colours,
    escape,
    short_encoders,
    shortened,
    styled,
)
from core.probes.names import METRICS

_WITHOUT_A_SIZE = {"not_reached": "not reached", "no_signal": "no signal"}


def by_layer_figure(rows: pd.DataFrame, column: str, title: str, baseline_scores: Mapping[str, float]) -> go.Figure:
    """Draw one task's `column` against the layer, as `curves_figure` does."""
    return curves_figure(rows, "layer", column, title, baseline_scores).update_xaxes(title="Layer", dtick=1)


def curves_figure(
    rows: pd.DataFrame, across: str, column: str, title: str, baseline_scores: Mapping[str, float]
) -> go.Figure:
    """Draw a curve with its band for each encoder of one task.

    Args:
        rows: The table, with the interval of `column` in the columns that add `_low` and `_high` to its name.
        across: The column for the x-axis.
        column: The column for the y-axis.
        title: The title of the y-axis.
        baseline_scores: Levels to mark with dotted lines, by name.
    """
    names, palette, traces = short_encoders(rows["encoder"]), colours(sorted(rows["encoder"])), []
    for encoder, of_encoder in rows.sort_values(across).groupby("encoder", sort=False):
        value, low, high = (of_encoder[column + end].astype(float) for end in ("", "_low", "_high"))
        places, look = of_encoder[across].astype(int), {"line": {"color": palette[encoder]}, "legendgroup": encoder}
        known = (low + high).notna()
        if known.any():
            traces.append(band(places[known], low[known], high[known], palette[encoder], encoder))
        name = shortened(names[encoder], WHOLE_NAME)
        traces.append(go.Scatter(x=places.tolist(), y=value.tolist(), name=name, mode="lines+markers", **look))
    shapes = baseline_levels(baseline_scores)
    layout = {
        "xaxis": {"zeroline": False},
        "yaxis": {"title": title, "hoverformat": ".3~g"},
    }
    return styled(go.Figure(traces, {**layout, "shapes": shapes, "showlegend": True}), height=400)


def layers_figure(summary: pd.DataFrame, *, sizes: bool = False) -> go.Figure:
    """Draw a heatmap of tasks against encoders: the full probe's score, or with `sizes` the condensed set's size."""
    rows = summary.assign(reader=reader_names(summary))
    size_text = rows["status"].map(_WITHOUT_A_SIZE).fillna(rows["cfs_size"].astype(str))
    rows["hover"] = [
        f"<b>{escape(row.task)}</b> on {escape(row.reader)}<br>{METRICS[row.metric]} {row.full_score:.3f} "
        f"({row.full_score_low:.3f} to {row.full_score_high:.3f}), "
        f"base rate {row.base_score:.3f}<br>set: {size}"
        for row, size in zip(rows.itertuples(), size_text, strict=True)
    ]
    rows["text"] = size_text if sizes else rows["full_score"].map("{:.3f}".format)
    closed = (rows["full_score"] - rows["base_score"]) / np.maximum(1 - rows["base_score"], 1e-9)
    rows["shade"] = rows["cfs_size"].astype(float) if sizes else closed

    def grid(column: str) -> pd.DataFrame:
        """The longer list goes down the page, where there is room."""
        readers, tasks = rows["reader"].unique(), rows["task"].unique()
        cells = rows.pivot(index="reader", columns="task", values=column).loc[readers, tasks]
        return cells.T if len(tasks) > len(readers) else cells

    title = "Dimensions" if sizes else "Errors removed"
    figure = heatmap(
        grid("shade"),
        grid("text").fillna(""),
        grid("hover").fillna(""),
        scale_title=title,
        longest_name=WHOLE_NAME,
        reversescale=sizes,
    )
    figure.update_xaxes(side="top")
    return figure if sizes else figure.update_traces(colorbar_tickformat=".0%", selector={"type": "heatmap"})
