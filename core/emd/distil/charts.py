"""The charts of a distillation: the finished models' scores, and a training step by step."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from core.emd.distil.findings import has_speed, model_names, times
from core.emd.distil.spec import INT8, PRETRAINED, PROBE, STATIC, STUDENT_METHODS, TEACHER, TF_IDF
from core.figures.charts import level, log_axis, named_axis, whiskers
from core.figures.theme import DASHES, NEUTRAL, PALETTE, SEQUENTIAL, faded, styled

# EMD, skip and last have the colours that they have on the Layer flow page.
_METHOD_COLOURS = {
    **{method: PALETTE[place] for method, place in zip(STUDENT_METHODS, (2, 5, 0, 1, 4, 10, 3), strict=True)},
    TEACHER: NEUTRAL,
    INT8: NEUTRAL,
    PRETRAINED: PALETTE[6],
    PROBE: PALETTE[3],
    STATIC: PALETTE[4],
    TF_IDF: PALETTE[11],
}
# About the size of a letter and of a line, as shares of the main figure in print.
_LETTER, _LINE = 0.011, 0.065
_LOSS_TERMS = {
    "total": ("Total", NEUTRAL),
    "prediction": ("Prediction", PALETTE[3]),
    "embedding": ("Embedding", PALETTE[1]),
    "hidden": ("Hidden states", PALETTE[0]),
    "attention": ("Attention", PALETTE[2]),
}


def _hover(row: pd.Series, name: str) -> str:
    """Return the hover label for a row of the summary or of the frontier."""
    lines = [
        f"<b>{name}</b>, {row['architecture']}",
        f"Test {row['score']:.3f} (95%: {row['score_low']:.3f} to {row['score_high']:.3f})",
        f"Validation {row['dev_score']:.3f}",
    ]
    if has_speed(row):
        lines.append(f"{times(row['speed_up'])} times the teacher's speed")
    if "runtime" in row:
        lines.append(f"Runs in {row['runtime']}")
    return "<br>".join(lines)


def trade_off(models: pd.DataFrame, metric: str, *, chosen: object = None, speed_title: str = "Speed") -> go.Figure:
    """Plot test scores against speed, with each model named beside its point.

    Args:
        models: A row for each model, the teacher's first.
        metric: The name of the scores.
        chosen: The index of the row to draw a ring around.
        speed_title: The start of the horizontal axis's title.
    """
    speeds, teacher = np.log10(models["speed_up"].to_numpy()), models.iloc[0]
    left, right = speeds.min() - 0.12, speeds.max() + 0.1 + 0.2 * np.ptp(speeds)
    margin = 0.06 * (models["score_high"].max() - models["score_low"].min())
    bottom, top = models["score_low"].min() - margin, models["score_high"].max() + margin
    names = model_names(models)
    sides = _label_sides(
        (speeds - left) / (right - left), (models["score"].to_numpy() - bottom) / (top - bottom), names
    )
    traces = []
    for name, side, (index, row) in zip(names, sides, models.iterrows(), strict=True):
        colour, point = _METHOD_COLOURS[row["method"]], {"x": [row["speed_up"]], "y": [row["score"]]}
        one = models.loc[[index]]
        trace = go.Scatter(
            **point,
            name=name,
            mode="markers+text",
            text=[f"<b>{name}</b>" if index == chosen else name],
            textposition=side,
            textfont={"color": colour, "size": 14},
            error_y=whiskers(one["score"], one["score_low"], one["score_high"]) | {"color": faded(colour, 0.6)},
            marker={"size": 14, "color": colour},
            hovertext=[_hover(row, name)],
            hoverinfo="text",
        )
        traces.append(trace)
        if index == chosen:
            ring = {"size": 23, "color": colour, "symbol": "circle-open", "line": {"width": 2}}
            traces.append(go.Scatter(**point, mode="markers", marker=ring, hoverinfo="skip"))
    levels = [level(teacher["score"], "", dash="dot")]
    if teacher["base_rate"] > bottom:
        levels.append(level(teacher["base_rate"], "Guessing", dash="dot"))
    across = {
        **log_axis(10**right, is_narrow=True),
        "range": [left, right],
        "title": f"{speed_title}, as a multiple of the teacher's",
    }
    across["ticktext"] = [f"{tick}×" for tick in across["ticktext"]]
    up = {
        "title": f"Test {metric}",
        "range": [bottom, top],
        "tickformat": (".0%" if top - bottom > 0.08 else ".1%") if metric == "accuracy" else ".2f",
    }
    figure = styled(
        go.Figure(traces, {"xaxis": across, "yaxis": up, "shapes": levels, "showlegend": False}), height=380
    )
    figure.layout.margin.t = 10
    return figure


def _label_sides(x: np.ndarray, y: np.ndarray, names: list[str]) -> list[str]:
    """Return for each point the side on which its name covers the fewest other names, points and edges.

    `x` and `y` are shares of the plot's width and height.
    """
    taken = [(across - _LETTER, across + _LETTER, up) for across, up in zip(x, y, strict=True)]
    sides = []
    for across, up, name in zip(x, y, names, strict=True):
        width = _LETTER * (len(name) + 1)
        spans = {"right": (across + _LETTER, across + width), "left": (across - width, across - _LETTER)}
        heights = {"top": up + 0.7 * _LINE, "bottom": up - 0.7 * _LINE, "middle": up}
        boxes = {f"{row} {side}": (*span, height) for side, span in spans.items() for row, height in heights.items()}

        def overlaps(box: tuple[float, float, float]) -> int:
            start, end, height = box
            covered = sum(start < stop and begin < end and abs(height - at) < 0.9 * _LINE for begin, stop, at in taken)
            return covered + 2 * (start < 0 or end > 1)

        counts = {side: overlaps(box) for side, box in boxes.items()}
        sides.append(min(counts, key=counts.__getitem__))
        taken.append(boxes[sides[-1]])
    return sides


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
    names = model_names(summary)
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
            hovertext=[_hover(row, name) for name, (_, row) in zip(names, summary.iterrows(), strict=True)],
        ),
    ]
    figure = styled(go.Figure(traces), height=110 + 32 * len(summary))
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
    names = model_names(dev[["architecture", "method"]].drop_duplicates())
    groups = dev.groupby(["architecture", "method"], sort=False)
    for name, ((architecture, method), rows) in zip(names, groups, strict=True):
        means, place = rows.groupby("step")["dev_score"].mean(), [*shapes, architecture].index(architecture)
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
