"""A Sankey diagram from the teacher's layers, on top, to the student's, and bars of what each mapping costs.

The diagram is drawn from areas, because Plotly's own Sankey trace drops a layer that moves nothing, cannot show
weight that is left over, and takes no lines on top.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from core.emd.flow.chart_style import MAPPINGS, click_targets, figure_from, mapping_lines
from core.emd.flow.findings import figure_of
from core.emd.flow.flows import matrix
from core.emd.transport import one_to_one
from core.figures.theme import NEUTRAL, PALETTE, faded, shortened

_GAPS = 0.16
_BAR = 0.07
_DOWN = np.linspace(0, 1, 25)
_EASED = _DOWN**2 * (3 - 2 * _DOWN)
_RAMP = ["#7C6FD0", PALETTE[0], PALETTE[5], "#44AA99", PALETTE[2]]


def sankey(
    lines: pd.DataFrame, weights: pd.DataFrame, *, names: tuple[str, str], title: str = "", overlays: Sequence[str] = ()
) -> go.Figure:
    """From the `flow` lines of one task and kind, and that task's `weights`. `names` are those of the models."""
    flow = matrix(lines, "flow")
    teacher, student = (weights.loc[weights["model"] == model, "weight"].to_numpy() for model in ("teacher", "student"))
    unit = (1 - _GAPS) / max(teacher.sum(), student.sum())
    top, bottom, widths = _starts(teacher * unit), _starts(student * unit), flow * unit
    leaves = top[:, None] + widths.cumsum(axis=1) - widths
    arrives = bottom + widths.cumsum(axis=0) - widths
    colours = sample_colorscale(_RAMP, np.linspace(0, 1, len(student)).tolist())

    traces = []
    for starts, shares, y, model in (top, teacher, -_BAR, "Teacher"), (bottom, student, 1, "Student"):
        hover = [f"{model} layer {number + 1}<br>Weight {share:.3f}" for number, share in enumerate(shares)]
        traces.append(_bars(starts, shares * unit, y, faded(NEUTRAL, 0.25)))
        labels = {"text": list(range(1, len(shares) + 1)), "hovertext": hover, "hoverinfo": "text"}
        height = y - 0.07 if model == "Teacher" else y + _BAR + 0.08
        places = {"x": starts + shares * unit / 2, "y": [height] * len(shares)}
        traces.append(go.Scatter(**places, **labels, mode="text", showlegend=False))
    used = lines[lines["flow"] > 0]
    i, j = (used[column].to_numpy() - 1 for column in ("teacher_layer", "student_layer"))
    for start, end, width, layer in zip(leaves[i, j], arrives[i, j], widths[i, j], j, strict=True):
        edge = start + (end - start) * _EASED
        outline = {"x": np.append(edge, edge[::-1] + width), "y": np.append(_DOWN, _DOWN[::-1])}
        ribbon = {"fill": "toself", "fillcolor": colours[layer], "opacity": 0.5}
        traces.append(go.Scatter(**outline, **ribbon, mode="none", hoverinfo="skip", showlegend=False))
    traces.append(_bars(leaves[i, j], widths[i, j], -_BAR, [colours[layer] for layer in j]))
    traces.append(_bars(bottom, widths.sum(axis=0), 1, colours))
    traces += _overlays(overlays, top + teacher * unit / 2, bottom + student * unit / 2)
    along = slice(3, None, 6)
    middles = (leaves + widths / 2)[i, j, None] + (arrives - leaves)[i, j, None] * _EASED[along]
    repeated = used.loc[used.index.repeat(middles.shape[1])]
    traces.append(click_targets(repeated, middles.ravel().tolist(), np.tile(_DOWN[along], len(used)).tolist()))

    captions = [
        {"x": 0.5, "y": y, "text": f"{role}: {shortened(name, 44)}", "showarrow": False, "font": {"size": 12}}
        for role, name, y in [("Teacher", names[0], -0.27), ("Student", names[1], 1.29)]
    ]
    return figure_from(
        traces,
        height=350,
        title=title,
        annotations=captions,
        barmode="overlay",
        margin={"l": 0, "r": 0, "b": 24},
        legend={"x": 0.5, "xanchor": "center"},
        xaxis={"visible": False, "range": [-0.01, 1.01]},
        yaxis={"visible": False, "range": [1.36, -0.34]},
    )


def _starts(widths: np.ndarray) -> np.ndarray:
    """Left edges that spread the layers over the whole width."""
    gap = (1 - widths.sum()) / len(widths)
    return np.cumsum(widths + gap) - widths - gap / 2


def _bars(starts: np.ndarray, widths: np.ndarray, y: float, colour: str | list[str]) -> go.Bar:
    boxes = {"x": starts + widths / 2, "width": widths, "y": [_BAR] * len(starts), "base": y}
    return go.Bar(**boxes, marker={"color": colour, "line": {"width": 0}}, hoverinfo="skip", showlegend=False)


def _overlays(names: Sequence[str], top: np.ndarray, bottom: np.ndarray) -> Iterator[go.Scatter]:
    for name, plan in one_to_one(len(top), len(bottom)).items():
        if name in names:
            curves = [np.append(top[i] + (bottom[j] - top[i]) * _EASED, np.nan) for i, j in np.argwhere(plan)]
            yield mapping_lines(name, np.concatenate(curves), np.tile(np.append(_DOWN, np.nan), len(curves)))


def cost_bars(costs: pd.DataFrame, *, longest: float = 0) -> go.Figure:
    """From the `costs` lines of one task and kind. `longest` lets two figures share a scale."""
    looks = [MAPPINGS[name] for name in costs["mapping"]]
    names, margins = [look.name for look in looks], costs["cost_high"] - costs["cost"]
    labels = [
        f"  <b>{figure_of(cost)}</b>" + (f" ± {figure_of(margin)}" if pd.notna(margin) else "")
        for cost, margin in zip(costs["cost"], margins, strict=True)
    ]
    bars = go.Bar(
        x=costs["cost"],
        y=names,
        orientation="h",
        width=0.55,
        marker={"color": [look.colour for look in looks], "cornerradius": 3},
        error_x={"array": margins.fillna(0), "color": NEUTRAL, "thickness": 1.5, "width": 0},
        hoverinfo="skip",
    )
    ends = costs["cost_high"].fillna(costs["cost"])
    text = go.Scatter(x=ends, y=names, text=labels, mode="text", textposition="middle right", hoverinfo="skip")
    return figure_from(
        [bars, text],
        height=36 + 26 * len(costs),
        title="Cost of each mapping",
        showlegend=False,
        margin={"t": 34, "b": 0},
        xaxis={"visible": False, "range": [0, 1.45 * max(longest, ends.max()) or 1]},
        yaxis={"range": [len(costs) - 0.5, -0.5]},
    )
