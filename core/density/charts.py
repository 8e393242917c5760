"""The charts of density: curves, baselines, layers and single dimensions."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from core.density.findings import has_shares, lines_of, reader_names, unit_of
from core.density.spec import BASELINES
from core.figures.charts import band, floor_levels, heatmap, level, log_axis, named_axis
from core.figures.theme import DASHES, NEUTRAL, PALETTE, colours, escape, faded, short_encoders, shortened, styled
from core.probes.names import METRICS, OF_SCORES

_WITHOUT_A_SIZE = {"not_reached": "not reached", "no_signal": "no signal"}
_WHOLE_NAME = 80
# A share of a small gain can be anything, and must not squash the other curves.
_SHOWN_GAINS = -0.3, 1.3
_PANELS_ACROSS = 4


class Reading(NamedTuple):
    title: str
    column: str
    interval: str
    axis: str
    is_share: bool = True

    @property
    def form(self) -> str:
        return ".1%" if self.is_share else ".3f"


def readings_for(metrics: pd.Series) -> dict[str, Reading]:
    metric = METRICS[metrics.iloc[0]] if metrics.nunique() == 1 else "score"
    return {
        "gain": Reading("Retained gain", "gain", "gain", "Share of the gain over the base rate"),
        "ratio": Reading("Ratio", "ratio", "ratio", f"Share of the full probe's {metric}"),
        "accuracy": Reading(
            metric[0].upper() + metric[1:], "test_score", "score", f"Test {metric}", not metrics.isin(OF_SCORES).any()
        ),
    }


def _traces(
    own: pd.DataFrame, reading: Reading, name: str, line: dict, *, bands: bool, **more: Any
) -> list[go.Scatter]:
    low, high = own[f"{reading.interval}_low"], own[f"{reading.interval}_high"]
    bounded = np.isfinite(low).all()
    added = [""] * len(own)
    if "dimension" in own:
        added = [
            f", adding no. {each}" * one
            for each, one in zip(own["dimension"], own["k"].diff().fillna(1) == 1, strict=True)
        ]
    hovers = [
        f"<b>{escape(name)}</b><br>{k} dimension{'s' * (k > 1)}{step}<br>{value:{reading.form}} "
        + (
            f"({bottom:{reading.form}} to {top:{reading.form}})"
            if bounded
            else "(no bounds: the full gain may be zero)"
        )
        for k, step, value, bottom, top in zip(own["k"], added, own[reading.column], low, high, strict=True)
    ]
    curve = go.Scatter(
        x=own["k"].tolist(),
        y=own[reading.column].tolist(),
        name=shortened(name, _WHOLE_NAME),
        legendgroup=name,
        line=line,
        marker={"size": 4},
        unselected={"marker": {"opacity": 1}},
        hovertext=hovers,
        hoverinfo="text",
        **{"mode": "lines+markers", **more},
    )
    return [band(own["k"], low, high, line["color"], name), curve] if bands and bounded else [curve]


def _diamond(
    line: dict, own: pd.DataFrame, reading: Reading, colour: str, group: str, *, size: int
) -> list[go.Scatter]:
    if line["status"] != "reached":
        return []
    marked = go.Scatter(
        x=[int(line["cfs_size"])],
        y=own.loc[own["k"] == line["cfs_size"], reading.column].tolist(),
        mode="markers+text" if size > 10 else "markers",
        text=[f"<b>{line['cfs_size']}</b>"],
        textposition="top center",
        textfont={"color": colour},
        marker={"symbol": "diamond", "size": size, "color": colour, "line": {"color": "white", "width": 1}},
        unselected={"marker": {"opacity": 1}, "textfont": {"color": colour}},
        hoverinfo="skip",
        legendgroup=group,
        showlegend=False,
    )
    return [marked]


def _y_axis(shown: pd.Series, reading: Reading, set_gain: float = 0) -> dict[str, Any]:
    bottom, top = (shown.min(), shown.max()) if shown.notna().any() else (0, 1)
    if reading.column == "gain":
        bottom, top = np.clip([min(bottom, 0), max(top, 1)], *_SHOWN_GAINS)
        bottom, top = np.fmin(bottom, set_gain), np.fmax(top, set_gain)
    top = max(top, 1) if reading.column == "ratio" else top
    return {"tickformat": ".0%" if reading.is_share else ".2f", "range": [bottom - 0.04, top + 0.04], "zeroline": False}


def _x_axis(largest: int, *, is_log: bool, is_narrow: bool = False) -> dict[str, Any]:
    return log_axis(largest, is_narrow=is_narrow) if is_log else {"dtick": 1 if largest <= 10 else None}


def _framed(traces: list[go.Scatter], line: dict, shown: pd.Series, reading: Reading, *, is_log: bool) -> go.Figure:
    shapes = [level(line["retention"], f"retention {line['retention']:.0%}")] * (reading.column == "gain")
    if reading.column == "test_score":
        full = level(line["full_score"], f"all {unit_of(line)}s")
        ends = {"y0": line["full_score_low"], "y1": line["full_score_high"]}
        doubt = {**full, **ends, "type": "rect", "fillcolor": faded(NEUTRAL, 0.12), "line": {"width": 0}, "label": {}}
        shapes = [doubt | {"layer": "below"}, full, level(line["base_score"], "base rate", dash="dot", side="end")]
        shown = pd.Series([*shown, line["base_score"], *ends.values()])
    across = {
        "title": f"{unit_of(line).capitalize()}s",
        **_x_axis(max(max(trace.x) for trace in traces), is_log=is_log),
    }
    up = {"title": reading.axis, **_y_axis(shown, reading, line["cfs_gain"])}
    layout = {"shapes": shapes, "xaxis": across, "yaxis": up}
    return styled(go.Figure(traces, layout), height=440)


def curve_figure(
    line: dict, curve: pd.DataFrame, reading: Reading, *, is_log: bool, bands: bool, colour: str
) -> go.Figure:
    """One curve, with a diamond at its set's size and a bar for that size's range. A click gives [dimension]."""
    clicks = [[dimension] for dimension in curve["dimension"].tolist()]
    traces = _traces(curve, reading, line["task"], {"color": colour, "width": 2.5}, bands=bands, customdata=clicks)
    for diamond in _diamond(line, curve, reading, colour, line["task"], size=13):
        if pd.notna(low := line["cfs_size_low"]):
            size, high = line["cfs_size"], curve["k"].max() if pd.isna(line["cfs_size_high"]) else line["cfs_size_high"]
            diamond.error_x = {"array": [high - size], "arrayminus": [size - low], "color": colour, "thickness": 1.5}
        traces.append(diamond)
    # The legend names the task in a downloaded image.
    return _framed(traces, line, curve[reading.column], reading, is_log=is_log).update_layout(showlegend=True)


def panels_figure(
    summary: pd.DataFrame, curve: pd.DataFrame, reading: Reading, *, is_log: bool, bands: bool
) -> go.Figure:
    """A panel for each task and a curve for each line of `summary`, which has `reader` and `legend` for its names.

    A click gives [the line's index]. A share of no gain means nothing, so such a curve is drawn as its score only.
    """
    tasks, palette = list(summary["task"].unique()), colours(summary["legend"])
    dashes = {name: DASHES[place // len(PALETTE) % len(DASHES)] for place, name in enumerate(palette)}
    down = -(-len(tasks) // _PANELS_ACROSS)
    across, titles = -(-len(tasks) // down), [shortened(task, 24) for task in tasks]
    spacing = {"horizontal_spacing": 0.03, "vertical_spacing": 0.3 / down}
    figure = make_subplots(down, across, shared_yaxes="all", subplot_titles=titles, **spacing)
    traces, shapes, notes, shown, named = [], [], [], [pd.Series(dtype=float)], set[str]()
    for place, task in enumerate(tasks):
        axis, lines, drawn = (
            str(place + 1) * (place > 0),
            summary[summary["task"] == task].reset_index().to_dict("records"),
            [],
        )
        for line in lines:
            own, name = lines_of(curve, line), line["legend"]
            if reading.column == "test_score" or has_shares(own):
                stroke, clicks = {"color": palette[name], "dash": dashes[name]}, [[line["index"]]] * len(own)
                more = {"customdata": clicks, "showlegend": name not in named, "legendrank": list(palette).index(name)}
                drawn += _traces(own, reading, name, stroke, bands=bands, **more)
                drawn += _diamond(line, own, reading, palette[name], name, size=10)
                shown.append(own[reading.column])
                named.add(name)
        if reading.column == "test_score":
            shapes.append(level(lines[0]["base_score"], "", axis=axis, dash="dot"))
            shown.append(pd.Series([lines[0]["base_score"]]))
        elif not drawn:
            drawn = [go.Scatter(x=[1], y=[None], showlegend=False)]  # a panel without a trace has no axes
            middle = {"xref": f"x{axis} domain", "yref": f"y{axis} domain", "x": 0.5, "y": 0.5}
            notes.append({**middle, "text": "no clear gain", "showarrow": False, "font": {"color": NEUTRAL}})
        elif reading.column == "gain":
            shapes.append(level(lines[0]["retention"], "", axis=axis))
        traces += [trace.update(xaxis=f"x{axis}", yaxis=f"y{axis}") for trace in drawn]
    figure.add_traces(traces).update_traces(marker_size=2, selector={"mode": "lines+markers"})
    figure.update_annotations(font_size=13).update_yaxes(**_y_axis(pd.concat(shown), reading))
    figure.update_xaxes(**_x_axis(curve["k"].max(), is_log=is_log, is_narrow=across > 1))
    figure.update_xaxes(title="Dimensions", row=down).update_yaxes(title=reading.title, col=1)
    legend_lines = 1 + sum(len(name) + 10 for name in named) // 90
    height = 70 + max(200 * down, 330) + 22 * legend_lines
    figure = styled(figure, height=height).update_layout(
        shapes=shapes, annotations=[*figure.layout.annotations, *notes]
    )
    return figure.update_layout(showlegend=len(palette) > 1, margin_t=60)


def baselines_figure(
    line: dict, curve: pd.DataFrame, baselines: pd.DataFrame, reading: Reading, *, is_log: bool, colour: str
) -> go.Figure:
    """One task on one layer. Every curve is relative to the real encoder's full probe."""
    curve, others = curve[curve["k"] <= baselines["k"].max()], [each for each in PALETTE if each != colour]
    traces = _traces(curve, reading, "Selected dimensions", {"color": colour, "width": 3}, bands=True)
    for number, (name, title) in enumerate(BASELINES.items()):
        if len(own := baselines[baselines["baseline"] == name]):
            traces += _traces(own, reading, title, {"color": others[number], "dash": DASHES[1 + number]}, bands=False)
    return _framed(traces, line, pd.concat([curve[reading.column], baselines[reading.column]]), reading, is_log=is_log)


def by_layer_figure(lines: pd.DataFrame, column: str, title: str, floors: Mapping[str, float]) -> go.Figure:
    return curves_figure(lines, "layer", column, title, floors).update_xaxes(title="Layer", dtick=1)


def curves_figure(lines: pd.DataFrame, across: str, column: str, title: str, floors: Mapping[str, float]) -> go.Figure:
    """For one task, a curve for each encoder, with the band from `column`'s interval."""
    names, palette, traces = short_encoders(lines["encoder"]), colours(sorted(lines["encoder"])), []
    for encoder, own in lines.sort_values(across).groupby("encoder", sort=False):
        value, low, high = (own[column + end].astype(float) for end in ("", "_low", "_high"))
        places, look = own[across].astype(int), {"line": {"color": palette[encoder]}, "legendgroup": encoder}
        if (known := (low + high).notna()).any():
            traces.append(band(places[known], low[known], high[known], palette[encoder], encoder))
        name = shortened(names[encoder], _WHOLE_NAME)
        traces.append(go.Scatter(x=places.tolist(), y=value.tolist(), name=name, mode="lines+markers", **look))
    shapes = floor_levels(floors)
    layout = {
        "xaxis": {"zeroline": False},
        "yaxis": {"title": title, "hoverformat": ".3~g"},
    }
    return styled(go.Figure(traces, {**layout, "shapes": shapes, "showlegend": True}), height=400)


def layers_figure(summary: pd.DataFrame, *, sizes: bool = False) -> go.Figure:
    """The full probe's score, or with `sizes` the size of the condensed set."""
    lines = summary.assign(reader=reader_names(summary))
    size_text = lines["status"].map(_WITHOUT_A_SIZE).fillna(lines["cfs_size"].astype(str))
    lines["hover"] = [
        f"<b>{escape(line.task)}</b> on {escape(line.reader)}<br>{METRICS[line.metric]} {line.full_score:.3f} "
        f"({line.full_score_low:.3f} to {line.full_score_high:.3f}), "
        f"base rate {line.base_score:.3f}<br>set: {size}"
        for line, size in zip(lines.itertuples(), size_text, strict=True)
    ]
    lines["text"] = size_text if sizes else lines["full_score"].map("{:.3f}".format)
    closed = (lines["full_score"] - lines["base_score"]) / np.maximum(1 - lines["base_score"], 1e-9)
    lines["shade"] = lines["cfs_size"].astype(float) if sizes else closed

    def grid(column: str) -> pd.DataFrame:
        """The longer list goes down the page, where there is room."""
        readers, tasks = lines["reader"].unique(), lines["task"].unique()
        cells = lines.pivot(index="reader", columns="task", values=column).loc[readers, tasks]
        return cells.T if len(tasks) > len(readers) else cells

    title = "Dimensions" if sizes else "Errors removed"
    figure = heatmap(
        grid("shade"),
        grid("text").fillna(""),
        grid("hover").fillna(""),
        scale_title=title,
        longest_name=_WHOLE_NAME,
        reversescale=sizes,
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
