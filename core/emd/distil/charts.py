"""The charts of a distillation: what the finished models score, and a training step by step."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from core.emd.distil.findings import METHOD_COLOURS, model_name
from core.emd.distil.spec import INT8, METHOD_NAMES, PRETRAINED, TEACHER, WITHOUT_TEACHER
from core.figures.charts import named_axis, whiskers
from core.figures.theme import DASHES, NEUTRAL, PALETTE, SEQUENTIAL, faded, styled

_LARGEST_MARK = 36
_TERMS = {
    "total": ("Total", NEUTRAL),
    "prediction": ("Prediction", PALETTE[3]),
    "embedding": ("Embedding", PALETTE[1]),
    "hidden": ("Hidden states", PALETTE[0]),
    "attention": ("Attention", PALETTE[2]),
}


def _hover(line: pd.Series) -> str:
    speed = f"<br>{line['speed_up']:.1f} times the teacher's speed" if pd.notna(line.get("speed_up")) else ""
    return (
        f"<b>{model_name(line)}</b><br>"
        f"{line['score']:.3f} (95%: {line['score_low']:.3f} to {line['score_high']:.3f})<br>"
        f"{line['parameters'] / 1e6:.1f}M parameters{speed}"
    )


def trade_off(summary: pd.DataFrame, measure: str) -> go.Figure:
    """Quality against measured speed, with a disc's area for the size. A line joins the students of one method."""
    shown = {*summary["method"].unique()[:2], *WITHOUT_TEACHER, INT8}
    size = summary["bytes" if "bytes" in summary else "parameters"]
    summary = summary.assign(mark=_LARGEST_MARK * np.sqrt(size / size.max())).sort_values("speed_up")
    traces = []
    for method in METHOD_NAMES:
        if method not in shown or (own := summary[summary["method"] == method]).empty:
            continue
        colour = METHOD_COLOURS[method]
        disc = {"size": own["mark"], "color": faded(colour, 0.1 if method == INT8 else 0.55), "opacity": 1}
        trace = go.Scatter(
            x=own["speed_up"],
            y=own["score"],
            name=METHOD_NAMES[method],
            error_y=whiskers(own["score"], own["score_low"], own["score_high"]) | {"color": colour},
            mode="lines+markers" if len(own) > 1 else "markers",
            line={"color": colour, "width": 1.5},
            marker=disc | {"line": {"color": colour, "width": 1.5}},
            hovertext=[_hover(line) for _, line in own.iterrows()],
        )
        traces.append(trace)
    figure = styled(go.Figure(traces), height=400).update_traces(hoverinfo="text")
    figure.update_layout(showlegend=True, legend_itemsizing="constant")
    figure.add_hline(summary.loc[0, "score"], line={"color": NEUTRAL, "dash": "dot", "width": 1})
    figure.update_xaxes(title="Speed, teacher = 1", range=[0, 1.1 * summary["speed_up"].max() + 0.3], ticksuffix="×")
    return figure.update_yaxes(title=f"Test {measure}")


def disagreement_bars(classes: pd.DataFrame) -> go.Figure:
    """For each true class, the share of its test rows on which the two differ, by who is right."""
    neither = classes["disagreements"] - classes["teacher_right"] - classes["student_right"]
    parts = {
        "Teacher right": (classes["teacher_right"], NEUTRAL),
        "Student right": (classes["student_right"], METHOD_COLOURS["emd"]),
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


def by_method(summary: pd.DataFrame, trainings: pd.DataFrame, measure: str) -> go.Figure:
    """Each mean with its interval, and each seed as a ring."""
    has_several = summary["method"].duplicated().any()
    names = [
        model_name(line)
        if has_several and line["method"] not in (TEACHER, INT8, PRETRAINED)
        else METHOD_NAMES[line["method"]]
        for _, line in summary.iterrows()
    ]
    seeds = trainings.merge(summary.loc[summary["seeds"] > 1, ["architecture", "method"]].reset_index(names="place"))
    traces = [
        go.Scatter(
            x=seeds["score"],
            y=seeds["place"] + 0.28,
            marker={"symbol": "circle-open", "size": 6, "color": seeds["method"].map(METHOD_COLOURS)},
            hovertext=[f"Seed {line.seed}: {line.score:.3f}" for line in seeds.itertuples()],
        ),
        go.Scatter(
            x=summary["score"],
            y=summary.index,
            error_x=whiskers(summary["score"], summary["score_low"], summary["score_high"]) | {"color": NEUTRAL},
            marker={"size": 11, "color": summary["method"].map(METHOD_COLOURS)},
            hovertext=[_hover(line) for _, line in summary.iterrows()],
        ),
    ]
    figure = styled(go.Figure(traces), height=max(400, 100 + 30 * len(summary)))
    figure.update_traces(mode="markers", hoverinfo="text", showlegend=False)
    figure.update_xaxes(title=f"Test {measure}", showgrid=True)
    return figure.update_yaxes(**named_axis(names, 40), range=[len(names) - 0.4, -0.6])


def _over_steps(traces: list[go.Scatter], title: str, height: int = 340) -> go.Figure:
    figure = styled(go.Figure(traces), height=height).update_layout(hovermode="x unified", showlegend=True)
    return figure.update_xaxes(title="Step", rangemode="tozero").update_yaxes(title=title)


def loss_curves(losses: pd.DataFrame) -> go.Figure:
    """From the `losses` lines of one training."""
    traces = [
        go.Scatter(x=own["step"], y=own["loss"], name=name, line={"color": colour}, yhoverformat=".3g")
        for term, (name, colour) in _TERMS.items()
        if len(own := losses[losses["term"] == term])
    ]
    return (
        _over_steps(traces, "Loss").update_traces(mode="lines").update_yaxes(type="log", dtick="D2", tickformat=".2g")
    )


def dev_curves(dev: pd.DataFrame, measure: str, teacher_score: float | None) -> go.Figure:
    """Means over the seeds. A fine-tuned teacher's own curve is drawn only until a student has one."""
    if (is_student := dev["method"] != TEACHER).any():
        dev = dev[is_student]
    shapes, traces = list(dev.loc[dev["method"] != PRETRAINED, "architecture"].unique()), []
    for (architecture, method), own in dev.groupby(["architecture", "method"], sort=False):
        means, place = own.groupby("step")["dev_score"].mean(), [*shapes, architecture].index(architecture)
        name = METHOD_NAMES[method] + f", {architecture}" * (len(shapes) > 1)
        line = {"color": METHOD_COLOURS[method], "dash": DASHES[place % len(DASHES)]}
        traces.append(go.Scatter(x=means.index, y=means, name=name, line=line, yhoverformat=".3f"))
    figure = _over_steps(traces, f"Dev {measure}").update_traces(mode="lines+markers", marker_size=5)
    if teacher_score is not None and is_student.any():
        label = {"annotation_text": "Teacher", "annotation_position": "bottom left"}
        figure.add_hline(teacher_score, line={"color": NEUTRAL, "dash": "dot"}, **label)
    return figure


def weight_bands(weights: pd.DataFrame, model: str) -> go.Figure:
    """From the `weights` lines of one training: a band a layer, the first at the bottom."""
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
