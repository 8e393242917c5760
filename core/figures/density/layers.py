"""Encoders and layers against tasks."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.figures.density.names import reader_names
from core.figures.shapes import heatmap
from core.figures.theme import escape

_WITHOUT_A_SIZE = {"not_reached": "not reached", "no_signal": "no signal"}


def layers_figure(summary: pd.DataFrame, *, sizes: bool = False) -> go.Figure:
    """The full probe's accuracy, or with `sizes` the size of the condensed set."""
    lines = summary.assign(reader=reader_names(summary))
    size_text = lines["status"].map(_WITHOUT_A_SIZE).fillna(lines["cfs_size"].astype(str))
    lines["hover"] = [
        f"<b>{escape(line.task)}</b> on {escape(line.reader)}<br>accuracy {line.full_accuracy:.3f} "
        f"({line.full_accuracy_low:.3f} to {line.full_accuracy_high:.3f}), "
        f"base rate {line.base_rate:.3f}<br>set: {size}"
        for line, size in zip(lines.itertuples(), size_text, strict=True)
    ]
    lines["text"] = size_text if sizes else lines["full_accuracy"].map("{:.3f}".format)
    closed = (lines["full_accuracy"] - lines["base_rate"]) / np.maximum(1 - lines["base_rate"], 1e-9)
    lines["shade"] = lines["cfs_size"].astype(float) if sizes else closed

    def grid(column: str) -> pd.DataFrame:
        """The longer list goes down the page, where there is room."""
        readers, tasks = lines["reader"].unique(), lines["task"].unique()
        cells = lines.pivot(index="reader", columns="task", values=column).loc[readers, tasks]
        return cells.T if len(tasks) > len(readers) else cells

    title = "Dimensions" if sizes else "Errors removed"
    figure = heatmap(
        grid("shade"), grid("text").fillna(""), grid("hover").fillna(""), scale_title=title, reversescale=sizes
    )
    figure.update_xaxes(side="top")
    return figure if sizes else figure.update_traces(colorbar_tickformat=".0%", selector={"type": "heatmap"})
