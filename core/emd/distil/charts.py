"""The charts of a distillation: the finished models' scores, and a training step by step."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from core.emd.distil.findings import has_speed, model_name
from core.emd.distil.spec import INT8, METHOD_NAMES, PRETRAINED, TEACHER, WITHOUT_TEACHER
from core.figures.charts import named_axis, whiskers
from core.figures.theme import DASHES, NEUTRAL, PALETTE, SEQUENTIAL, faded, styled

# EMD, skip and last have the colours that they have on the Layer flow page.
_METHOD_COLOURS = dict(
    zip(METHOD_NAMES, [NEUTRAL, *(PALETTE[i] for i in (2, 5, 0, 1, 4, 10, 3, 6)), NEUTRAL], strict=True)
)
_LARGEST_MARK = 36
_LOSS_TERMS = {
    "total": ("Total", NEUTRAL),
    "prediction": ("Prediction", PALETTE[3]),
    "embedding": ("Embedding", PALETTE[1]),
    "hidden": ("Hidden states", PALETTE[0]),
    "attention": ("Attention", PALETTE[2]),
}


def _hover(row: pd.Series) -> str:
    """Return the hover label for a row of the summary."""
    speed = f"<br>{row['speed_up']:.1f} times the teacher's speed" if has_speed(row) else ""
    return (
        f"<b>{model_name(row)}</b><br>"
        f"{row['score']:.3f} (95%: {row['score_low']:.3f} to {row['score_high']:.3f})<br>"
        f"{row['parameters'] / 1e6:.1f}M parameters{speed}"
    )


def trade_off(summary: pd.DataFrame, metric: str) -> go.Figure:
    """Plot test scores against speed, with a disc's area for the size. A line joins the students of one method."""
    shown = {*summary["method"].unique()[:2], *WITHOUT_TEACHER, INT8}
    size = summary["bytes"]
    summary = summary.assign(mark=_LARGEST_MARK * np.sqrt(size / size.max())).sort_values("speed_up")
    traces = []
    for method in METHOD_NAMES:
        rows = summary[summary["method"] == method]
        if method not in shown or rows.empty:
            continue
        colour = _METHOD_COLOURS[method]
        disc = {"size": rows["mark"], "color": faded(colour, 0.1 if method == INT8 else 0.55), "opacity": 1}
        trace = go.Scatter(
            x=rows["speed_up"],
            y=rows["score"],
            name=METHOD_NAMES[method],
            error_y=whiskers(rows["score"], rows["score_low"], rows["score_high"]) | {"color": colour},
            mode="lines+markers" if len(rows) > 1 else "markers",
            line={"color": colour, "width": 1.5},
            marker=disc | {"line": {"color": colour, "width": 1.5}},
            hovertext=[_hover(row) for _, row in rows.iterrows()],
        )
        traces.append(trace)
    figure = styled(go.Figure(traces), height=400).update_traces(hoverinfo="text")
    figure.update_layout(showlegend=True, legend_itemsizing="constant")
    figure.add_hline(summary.loc[0, "score"], line={"color": NEUTRAL, "dash": "dot", "width": 1})
    figure.update_xaxes(title="Speed, teacher = 1", range=[0, 1.1 * summary["speed_up"].max() + 0.3], ticksuffix="×")
    return figure.update_yaxes(title=f"Test {metric}")


def disagreement_bars(classes: pd.DataFrame) -> go.Figure:
    """Plot the share of each class's test rows on which the student and the teacher differ, by which is right."""
    neither = classes["disagreements"] - classes["teacher_right"] - classes["student_right"]
    parts = {
        "Teacher right": (classes["teacher_right"], NEUTRAL),
        "Student right": (classes["student_right"], _METHOD_COLOURS["emd"]),
        "Both wrong": (neither, PALETTE[3]),
    }
    traces = [
        go.Bar(
            x=counts / classes["rows"],
            y=classes.index,
            name=name,
            marker_color=colour,
            hovertext=[
                f"{name}: {count:,} of {rows:,} rows" for count, rows in zip(counts, classes["rows"], strict=True)
            ],
        )
        for name, (counts, colour) in parts.items()
        if counts.any()
    ]
    figure = styled(go.Figure(traces), height=140 + 34 * len(classes)).update_traces(orientation="h", hoverinfo="text")
    figure.update_layout(barmode="stack", showlegend=True, legend_traceorder="normal")
    figure.update_xaxes(title="Test rows on which they differ", tickformat=".1~%", showgrid=True, rangemode="tozero")
    return figure.update_yaxes(**named_axis(classes["label"].tolist(), 34), range=[len(classes) - 0.4, -0.6])


def by_method(summary: pd.DataFrame, trainings: pd.DataFrame, metric: str) -> go.Figure:
    """Plot each model's mean test score with its interval, and each seed's score as a ring."""
    has_several = summary["method"].duplicated().any()
    names = [
        model_name(row)
        if has_several and row["method"] not in (TEACHER, INT8, PRETRAINED)
        else METHOD_NAMES[row["method"]]
        for _, row in summary.iterrows()
    ]
    seeds = trainings.merge(summary.loc[summary["seeds"] > 1, ["architecture", "method"]].reset_index(names="place"))
    traces = [
        go.Scatter(
            x=seeds["score"],
            y=seeds["place"] + 0.28,
            marker={"symbol": "circle-open", "size": 6, "color": seeds["method"].map(_METHOD_COLOURS)},
            hovertext=[f"Seed {row.seed}: {row.score:.3f}" for row in seeds.itertuples()],
        ),
        go.Scatter(
            x=summary["score"],
            y=summary.index,
            error_x=whiskers(summary["score"], summary["score_low"], summary["score_high"]) | {"color": NEUTRAL},
            marker={"size": 11, "color": summary["method"].map(_METHOD_COLOURS)},
            hovertext=[_hover(row) for _, row in summary.iterrows()],
        ),
    ]
    figure = styled(go.Figure(traces), height=max(400, 100 + 30 * len(summary)))
    figure.update_traces(mode="markers", hoverinfo="text", showlegend=False)
    figure.update_xaxes(title=f"Test {metric}", showgrid=True)
    return figure.update_yaxes(**named_axis(names, 40), range=[len(names) - 0.4, -0.6])


def _over_steps(traces: list[go.Scatter], title: str, height: int = 340) -> go.Figure:
    """Return a figure of these traces over the training steps. `title` names the vertical axis."""
    figure = styled(go.Figure(traces), height=height).update_layout(hovermode="x unified", showlegend=True)
    return figure.update_xaxes(title="Step", rangemode="tozero").update_yaxes(title=title)


def loss_curves(losses: pd.DataFrame) -> go.Figure:
    """Plot each term of the loss over the steps, from one training's rows of the `losses` table."""
    traces = []
    for term, (name, colour) in _LOSS_TERMS.items():
        rows = losses[losses["term"] == term]
        if len(rows):
            line = {"color": colour}
            traces.append(go.Scatter(x=rows["step"], y=rows["loss"], name=name, line=line, yhoverformat=".3g"))
    return (
        _over_steps(traces, "Loss").update_traces(mode="lines").update_yaxes(type="log", dtick="D2", tickformat=".2g")
    )


def dev_curves(dev: pd.DataFrame, metric: str, teacher_score: float | None) -> go.Figure:
    """Plot the seeds' mean validation score over the steps. The teacher's shows until a student has one."""
    is_student = dev["method"] != TEACHER
    if is_student.any():
        dev = dev[is_student]
    shapes, traces = list(dev.loc[dev["method"] != PRETRAINED, "architecture"].unique()), []
    for (architecture, method), rows in dev.groupby(["architecture", "method"], sort=False):
        means, place = rows.groupby("step")["dev_score"].mean(), [*shapes, architecture].index(architecture)
        name = f"{METHOD_NAMES[method]}, {architecture}" if len(shapes) > 1 else METHOD_NAMES[method]
        line = {"color": _METHOD_COLOURS[method], "dash": DASHES[place % len(DASHES)]}
        traces.append(go.Scatter(x=means.index, y=means, name=name, line=line, yhoverformat=".3f"))
    figure = _over_steps(traces, f"Validation {metric}").update_traces(mode="lines+markers", marker_size=5)
    if teacher_score is not None and is_student.any():
        label = {"annotation_text": "Teacher", "annotation_position": "bottom left"}
        figure.add_hline(teacher_score, line={"color": NEUTRAL, "dash": "dot"}, **label)
    return figure


def weight_bands(weights: pd.DataFrame, model: str) -> go.Figure:
    """Plot the layer weights of the "teacher" or the "student" in one training as bands, the first at the bottom."""
    grid = weights[weights["model"] == model].pivot(index="step", columns="layer", values="weight")
    colours = sample_colorscale(SEQUENTIAL, np.linspace(0.15, 0.9, grid.shape[1]).tolist())
    traces = [
        go.Scatter(x=grid.index, y=grid[layer], name=str(layer), fillcolor=colour, yhoverformat=".3f")
        for layer, colour in zip(grid, colours, strict=True)
    ]
    figure = _over_steps(traces, f"Weight of each {model} layer", 300)
    figure.update_traces(stackgroup="layers", mode="lines", line={"width": 0.7, "color": "white"})
    legend = {"traceorder": "normal", "font_size": 11, "entrywidth": 12}
    return figure.update_layout(legend=legend).update_yaxes(range=[0, 1])
