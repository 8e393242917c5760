"""The charts of compare: quality against speed, bytes and labelled rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.compare.findings import compression_name
from core.compare.spec import COMPRESSIONS, IN_ONE_BYTE, TF_IDF
from core.figures.charts import band, baseline_levels, log_axis, whiskers
from core.figures.phrases import with_interval
from core.figures.theme import NEUTRAL, PALETTE, colours, escape, shortened, styled
from core.probes.names import METRICS, OF_SCORES

_COSTS = {"texts_per_second": "Texts a second", "bytes": "Bytes a text"}
_SYMBOLS = {"full": "square", "int8": "diamond", "sign_bits": "star"}
_WHOLE_NAME, _NAME_ON_THE_PLOT = 80, 48
_MOST_NAMED_ON_THE_PLOT = 6
_NOT_SHARES = tuple(METRICS[metric] for metric in OF_SCORES)


def _framed(traces: list[go.Scatter], across: str, up: str, baselines: Mapping[str, float]) -> go.Figure:
    """Make a figure of the traces, with a logarithmic x-axis and a dotted line for each baseline's score."""
    places = np.array([x for trace in traces for x in trace.x], dtype=float)
    ends = np.log10([places.min(), places.max()])
    # Points that lie close together get more room, so that the axis has at least two ticks.
    span = ends + max(0.2, 0.4 - np.ptp(ends) / 2) * np.array([-1, 1])
    layout = {
        "xaxis": {"title": across, "range": span.tolist(), **log_axis(places.max(), is_narrow=np.ptp(span) > 2.4)},
        "yaxis": {"title": up, "tickformat": ".2f" if up.endswith(_NOT_SHARES) else ".0%"},
        "shapes": baseline_levels(baselines),
        "showlegend": True,
    }
    return styled(go.Figure(traces, layout))


def _hovers(names: list[str], rows: pd.DataFrame) -> dict[str, object]:
    texts = [
        f"<b>{escape(name)}</b><br>{score}" for name, score in zip(names, with_interval(rows, "score"), strict=True)
    ]
    return {"hovertext": texts, "hoverinfo": "text"}


def _colours(rows: pd.DataFrame) -> dict[str, str]:
    return colours(sorted(set(rows["encoder"]) - {TF_IDF})) | {TF_IDF: NEUTRAL}


def cost_figure(probes: pd.DataFrame, cost: str, axis: str, baselines: Mapping[str, float]) -> go.Figure:
    """Draw each encoder's score against the column `cost`, which is its speed or its bytes. `axis` names the score.

    An encoder's best layer is a large point. Its other layers are small ones, where their cost differs.
    """
    traces, palette = [], _colours(probes)
    encoders = probes.dropna(subset=cost).groupby("encoder", sort=False)
    is_named = len(encoders) <= _MOST_NAMED_ON_THE_PLOT
    places = np.log(probes[cost].dropna().astype(float))
    for encoder, layers in encoders:
        layers, colour = layers.sort_values("layer"), palette[encoder]
        best = layers[layers["is_best_layer"]]
        if layers[cost].nunique() > 1:
            line = {"color": colour, "width": 1}
            traces.append(
                _cost_points(layers, cost, mode="lines+markers", line=line, marker={"size": 6, "color": colour})
            )
        name = best["reader"].iloc[0]
        is_on_the_right = np.log(float(best[cost].iloc[0])) > (places.min() + places.max()) / 2
        # The name goes below the point if the encoder's next faster layer is above it.
        faster = layers[layers[cost] > best[cost].iloc[0]].nsmallest(1, cost)
        side = "bottom" if (faster["score"] > best["score"].iloc[0] + 0.005).any() else "top"
        point = _cost_points(
            best,
            cost,
            name=shortened(name, _WHOLE_NAME),
            mode="markers+text" if is_named else "markers",
            text=[f"<b> {shortened(name, _NAME_ON_THE_PLOT)} </b>"],
            textposition=f"{side} left" if is_on_the_right else f"{side} right",
            textfont={"color": colour},
            marker={"size": 12, "color": colour},
            error_y={**whiskers(best["score"], best["score_low"], best["score_high"]), "color": colour},
        )
        traces.append(point)
    figure = _framed(traces, _COSTS[cost], axis, baselines)
    figure.layout.showlegend, figure.layout.height = not is_named, 400
    if is_named:
        figure.layout.margin.t = 10
    return figure


def _cost_points(rows: pd.DataFrame, cost: str, **look: Any) -> go.Scatter:
    names = [f"{row['reader']}: {row[cost]:,.0f} {_COSTS[cost].lower()}" for row in rows.to_dict("records")]
    places = {"x": rows[cost].astype(float).tolist(), "y": rows["score"].tolist()}
    return go.Scatter(**places, **_hovers(names, rows), showlegend="name" in look, **look)


def compression_figure(compressions: pd.DataFrame, axis: str, baselines: Mapping[str, float]) -> go.Figure:
    """Draw the scores of one encoder's compressions against their bytes, with a ring around the recommended one."""
    traces = []
    palette, present = dict(zip(COMPRESSIONS, PALETTE, strict=False)), set(compressions["method"])
    for method in [*COMPRESSIONS, *(each + IN_ONE_BYTE for each in COMPRESSIONS)]:
        unrounded = method.removesuffix(IN_ONE_BYTE)
        colour, title = palette[unrounded], COMPRESSIONS[unrounded] + ("" if method == unrounded else " in int8")
        points = compressions[compressions["method"] == method].sort_values("bytes")
        if points.empty:
            continue
        names = [f"{compression_name(row)}: {row['bytes']:,} bytes" for row in points.to_dict("records")]
        marker = {"color": colour, "symbol": _SYMBOLS.get(method, "circle"), "size": 12 if method in _SYMBOLS else 6}
        is_outdone = method + IN_ONE_BYTE in present
        line = {"color": colour, "dash": "dot", "width": 1} if is_outdone else {"color": colour}
        look = {"mode": "lines+markers", "line": line}
        if method in _SYMBOLS:
            look = {
                "mode": "markers",
                "error_y": {**whiskers(points["score"], points["score_low"], points["score_high"]), "color": colour},
            }
        places = {"x": points["bytes"].tolist(), "y": points["score"].tolist()}
        traces.append(go.Scatter(**places, name=title, marker=marker, **look, **_hovers(names, points)))
    chosen = compressions[compressions["recommended"]]
    ring = {"symbol": "circle-open", "size": 24, "color": NEUTRAL, "line": {"width": 2}}
    places = {"x": chosen["bytes"].tolist(), "y": chosen["score"].tolist()}
    traces.append(go.Scatter(**places, mode="markers", marker=ring, hoverinfo="skip", showlegend=False))
    return _framed(traces, _COSTS["bytes"], axis, baselines)


def labels_figure(curves: pd.DataFrame, axis: str, baselines: Mapping[str, float]) -> go.Figure:
    """Draw each encoder's learning curve with its band."""
    traces, palette = [], _colours(curves)
    for (encoder, reader), points in curves.groupby(["encoder", "reader"], sort=False):
        curve = go.Scatter(
            x=points["train_rows"].tolist(),
            y=points["score"].tolist(),
            name=shortened(reader, _WHOLE_NAME),
            legendgroup=encoder,
            mode="lines+markers",
            line={"color": palette[encoder], "dash": "dash" if encoder == TF_IDF else "solid"},
            **_hovers([f"{reader}: {rows:,} rows" for rows in points["train_rows"]], points),
        )
        traces += [
            band(points["train_rows"], points["score_low"], points["score_high"], palette[encoder], encoder),
            curve,
        ]
    return _framed(traces, "Labelled training rows", axis, baselines)
