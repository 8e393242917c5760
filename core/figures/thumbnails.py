"""A result's main figure, stripped of its words to fit a card. Hovering still gives the values."""

import plotly.graph_objects as go

from core.figures import chart_named
from core.runs import Result


def thumbnail(result: Result, height: int) -> go.Figure:
    drawn = chart_named(result).figure.to_dict()
    traces = [_bare(trace) for trace in drawn["data"] if trace.get("mode") != "text"]
    layout = {name: part for name, part in drawn["layout"].items() if name not in ("annotations", "title", "template")}
    layout["shapes"] = [shape | {"label": {}} for shape in layout.get("shapes", ())]
    for axis in {"xaxis", "yaxis", *(name for name in layout if name[1:5] == "axis")}:
        layout[axis] = layout.get(axis, {}) | {"visible": False, "fixedrange": True}
    layout |= {"height": height, "showlegend": False, "margin": dict.fromkeys("lrtb", 2), "dragmode": False}
    return go.Figure(traces, layout)


def _bare(trace: dict) -> dict:
    match trace["type"]:
        case "heatmap":
            return trace | {"texttemplate": "", "showscale": False, "xgap": 1, "ygap": 1}
        case "bar":
            return trace | {"textposition": "none"}
        case "scatter" | "scattergl" if mode := trace.get("mode"):
            return trace | {"mode": "lines" if "lines" in mode else mode.replace("+text", "")}
    return trace
