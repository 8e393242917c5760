"""The charts of a distillation: what the finished models score, and a training step by step."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from core.emd.distil.spec import METHOD_NAMES, TEACHER
from core.figures.charts import named_axis, whiskers
from core.figures.distil.findings import METHOD_COLOURS, layers_in_words
from core.figures.theme import DASHES, NEUTRAL, PALETTE, SEQUENTIAL, faded, styled

_LARGEST_MARK = 46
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
        f"<b>{METHOD_NAMES[line['method']]}, {layers_in_words(line['layers'])}</b><br>"
        f"{line['score']:.3f} (95%: {line['score_low']:.3f} to {line['score_high']:.3f})<br>"
        f"{line['parameters'] / 1e6:.1f}M parameters{speed}"
    )


def trade_off(summary: pd.DataFrame, measure: str) -> go.Figure:
    """Quality against measured speed, with a disc's area for the size. Students of one depth share both."""
    leading = summary["method"].isin(summary["method"].unique()[:2])
    discs, rest = summary[leading], summary[~leading]
    colours = [METHOD_COLOURS[method] for method in discs["method"]]
    labels = [
        f"{METHOD_NAMES[line.method]}<br>{layers_in_words(line.layers)}, {line.parameters / 1e6:.0f}M"
        for line in discs.itertuples()
    ]
    sizes = _LARGEST_MARK * np.sqrt(discs["parameters"] / summary["parameters"].max())
    traces = [
        go.Scatter(
            x=rest["speed_up"],
            y=rest["score"],
            mode="markers",
            marker={"symbol": "line-ew", "size": 12, "line": {"width": 2, "color": rest["method"].map(METHOD_COLOURS)}},
            hovertext=[_hover(line) for _, line in rest.iterrows()],
        ),
        go.Scatter(
            x=discs["speed_up"],
            y=discs["score"],
            error_y=whiskers(discs["score"], discs["score_low"], discs["score_high"]) | {"color": NEUTRAL},
            mode="markers+text",
            text=labels,
            textposition=["middle right" if method == TEACHER else "middle left" for method in discs["method"]],
            marker={"size": sizes, "color": [faded(each, 0.45) for each in colours], "line": {"color": colours}},
            hovertext=[_hover(line) for _, line in discs.iterrows()],
        ),
    ]
    figure = styled(go.Figure(traces), height=380).update_traces(hoverinfo="text", showlegend=False)
    figure.add_hline(summary["base_rate"].iloc[0], line={"color": NEUTRAL, "dash": "dot"}, annotation_text="Base rate")
    figure.update_xaxes(title="Speed, teacher = 1", range=[0, 1.15 * summary["speed_up"].max() + 0.3], ticksuffix="×")
    return figure.update_yaxes(title=f"Test {measure}")


def by_method(summary: pd.DataFrame, trainings: pd.DataFrame, measure: str) -> go.Figure:
    """Each mean with its interval, and each seed as a ring."""
    has_depths = summary.loc[summary["method"] != TEACHER, "layers"].nunique() > 1
    names = [
        METHOD_NAMES[line.method] + f", {layers_in_words(line.layers)}" * (has_depths and line.method != TEACHER)
        for line in summary.itertuples()
    ]
    seeds = trainings.merge(summary.loc[summary["seeds"] > 1, ["layers", "method"]].reset_index(names="place"))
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
    figure = styled(go.Figure(traces), height=max(380, 100 + 30 * len(summary)))
    figure.update_traces(mode="markers", hoverinfo="text", showlegend=False)
    figure.update_xaxes(title=f"Test {measure}", showgrid=True)
    return figure.update_yaxes(**named_axis(names, 34), range=[len(names) - 0.4, -0.6])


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
    depths, traces = list(dev["layers"].unique()), []
    for (layers, method), own in dev.groupby(["layers", "method"], sort=False):
        means = own.groupby("step")["dev_score"].mean()
        name = METHOD_NAMES[method] + f", {layers_in_words(layers)}" * (len(depths) > 1)
        line = {"color": METHOD_COLOURS[method], "dash": DASHES[depths.index(layers) % len(DASHES)]}
        traces.append(go.Scatter(x=means.index, y=means, name=name, line=line, yhoverformat=".3f"))
    figure = _over_steps(traces, f"Dev {measure}").update_traces(mode="lines+markers", marker_size=5)
    if teacher_score is not None and is_student.any():
        place = {"annotation_text": "Teacher", "annotation_position": "bottom left"}
        figure.add_hline(teacher_score, line={"color": NEUTRAL, "dash": "dot"}, **place)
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
