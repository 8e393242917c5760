"""The charts of density: curves, baselines, layers and single dimensions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.density.spec import BASELINES
from core.figures.charts import band, heatmap, named_axis
from core.figures.density.findings import curve_names, lines_of, reader_names
from core.figures.theme import DASHES, NEUTRAL, PALETTE, colours, escape, shortened, styled, told_apart

_WITHOUT_A_SIZE = {"not_reached": "not reached", "no_signal": "no signal"}


class Reading(NamedTuple):
    title: str
    column: str
    interval: str
    axis: str


READINGS = {
    "gain": Reading("Retained gain", "gain", "gain", "Share of the gain over the base rate"),
    "ratio": Reading("Ratio", "ratio", "ratio", "Accuracy as a share of the full probe's"),
    "accuracy": Reading("Accuracy", "test_accuracy", "accuracy", "Test accuracy"),
}


def _draw(
    figure: go.Figure,
    own: pd.DataFrame,
    reading: Reading,
    name: str,
    line: dict,
    bands: bool,
    label: str = "",
    **more: object,
) -> None:
    low, high = own[f"{reading.interval}_low"], own[f"{reading.interval}_high"]
    bounded = np.isfinite(low).all()
    if bands and bounded:
        figure.add_trace(band(own["k"], low, high, line["color"], name))
    added = [f", adding no. {dimension}" for dimension in own["dimension"]] if "dimension" in own else [""] * len(own)
    hovers = [
        f"<b>{escape(name)}</b><br>{k} dimension{'s' * (k > 1)}{step}<br>{value:.1%} "
        + (f"({bottom:.1%} to {top:.1%})" if bounded else "(no bounds: the full gain may be zero)")
        for k, step, value, bottom, top in zip(own["k"], added, own[reading.column], low, high, strict=True)
    ]
    figure.add_scatter(
        x=own["k"].tolist(),
        y=own[reading.column].tolist(),
        name=shortened(label or name, 80),
        legendgroup=name,
        mode="lines+markers",
        line=line,
        marker={"size": 4},
        unselected={"marker": {"opacity": 1}},
        hovertext=hovers,
        hoverinfo="text",
        **more,
    )


def _framed(figure: go.Figure, shown: pd.Series, reading: Reading, retention: float, log_axis: bool) -> go.Figure:
    if reading.column == "gain":
        # As add_hline draws it, in a fraction of the time.
        label = {"text": f"retention {retention:.0%}", "font": {"color": NEUTRAL}, "textposition": "start"}
        line = {"color": NEUTRAL, "dash": "dash", "width": 1.5}
        figure.add_shape(type="line", xref="x domain", x0=0, x1=1, y0=retention, y1=retention, line=line, label=label)
    # The bands of a weak task are huge, and must not squash the curves.
    bottom, top = (shown.min(), shown.max()) if shown.notna().any() else (0, 1)
    top = top if reading.column == "test_accuracy" else max(top, 1)
    bottom = min(bottom, 0) if reading.column == "gain" else bottom
    figure.update_yaxes(title=reading.axis, tickformat=".0%", range=[bottom - 0.04, top + 0.04], zeroline=False)
    is_short = not log_axis and all(max(trace.x) <= 10 for trace in figure.data)
    figure.update_xaxes(title="Dimensions", dtick=1 if is_short else None)
    if log_axis:
        figure.update_xaxes(type="log", tickvals=[step * 10**power for power in range(4) for step in (1, 2, 5)])
    return styled(figure, height=460).update_layout(showlegend=True)


def curves_figure(
    summary: pd.DataFrame,
    curve: pd.DataFrame,
    *,
    reading: Reading = READINGS["gain"],
    log_axis: bool = False,
    bands: bool = True,
    task_colours: Mapping[str, str] | None = None,
) -> go.Figure:
    """A curve for each line of `summary`, with a diamond at its set's size. A click gives [line's index, dimension].

    A share of no gain means nothing, so curves without signal are drawn as plain accuracy only.
    """
    summary = summary.assign(name=curve_names(summary), reader=reader_names(summary))
    readers, by_reader = list(summary["reader"].unique()), summary["task"].nunique() == 1 < len(summary)
    palette = colours(readers) if by_reader else task_colours or colours(summary["task"])
    figure, shown, labels = go.Figure(), [pd.Series(dtype=float)], told_apart(summary["name"], 36)
    strokes: list[dict] = []
    for index, line in summary.to_dict("index").items():
        if line["status"] == "no_signal" and reading.column != "test_accuracy":
            continue
        own, colour = lines_of(curve, line), palette[line["reader" if by_reader else "task"]]
        place = readers.index(line["reader"])
        # With more curves than colours, a dash tells those of one colour apart.
        choices = [{"color": colour, "dash": DASHES[(place * (not by_reader) + n) % len(DASHES)]} for n in range(6)]
        strokes.append(stroke := next((each for each in choices if each not in strokes), choices[0]))
        clicks = [[index, dimension] for dimension in own["dimension"].tolist()]
        _draw(figure, own, reading, line["name"], stroke, bands, labels[line["name"]], customdata=clicks)
        shown.append(own[reading.column])
        if line["status"] == "reached":
            size = int(line["cfs_size"])
            figure.add_scatter(
                x=[size],
                y=[own[reading.column].iloc[size - 1]],
                mode="markers+text",
                text=[f"<b>{size}</b>"],
                textposition="top center",
                textfont={"color": colour},
                marker={"symbol": "diamond", "size": 12, "color": colour, "line": {"color": "white", "width": 1}},
                unselected={"marker": {"opacity": 1}, "textfont": {"color": colour}},
                hoverinfo="skip",
                legendgroup=line["name"],
                showlegend=False,
            )
    # A long legend would otherwise take its room from the curves.
    legend_lines = sum(len(trace.name) + 10 for trace in figure.data if trace.name) // 70
    figure = _framed(figure, pd.concat(shown), reading, summary["retention"].iloc[0], log_axis)
    return figure.update_layout(height=figure.layout.height + 20 * min(legend_lines, 10))


def baselines_figure(
    curve: pd.DataFrame,
    baselines: pd.DataFrame,
    retention: float,
    *,
    reading: Reading = READINGS["gain"],
    log_axis: bool = False,
    colour: str = PALETTE[0],
) -> go.Figure:
    """One task on one layer. Every curve is relative to the real encoder's full probe."""
    figure, others = go.Figure(), [each for each in PALETTE if each != colour]
    _draw(figure, curve, reading, "Selected dimensions", {"color": colour, "width": 3}, True)
    for number, (name, title) in enumerate(BASELINES.items()):
        if len(own := baselines[baselines["baseline"] == name]):
            _draw(figure, own, reading, title, {"color": others[number], "dash": DASHES[1 + number]}, False)
    return _framed(figure, pd.concat([curve[reading.column], baselines[reading.column]]), reading, retention, log_axis)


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
