"""The charts of scores, correlations and trainings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from core.figures.charts import band, heatmap, named_axis, whiskers
from core.figures.theme import DIVERGING, NEUTRAL, PALETTE, colours, escape, faded, shortened, styled
from core.stories.findings import FAMILY_COLOURS, family, metric_name

_LOSSES = {
    "score_loss": "Score",
    "ranking_loss": "Ranking",
    "locating_loss": "Locating",
    "reconstruction_loss": "Reconstruction",
}


def _dots(lines: pd.DataFrame, column: str, names: Sequence[str], title: str, groups: Mapping[str, str]) -> go.Figure:
    """A row for each line, with its interval. `groups` gives the colour for each value of the column `group`."""
    lines, figure = lines.assign(place=range(len(lines)), label=list(map(escape, names))), go.Figure()
    for group, colour in groups.items():
        if len(own := lines[lines["group"] == group]):
            figure.add_scatter(
                x=own[column],
                y=own["place"],
                error_x=whiskers(own[column], own[f"{column}_low"], own[f"{column}_high"]),
                mode="markers",
                marker={"color": colour, "size": 9},
                name=group,
                customdata=own[["label", f"{column}_low", f"{column}_high"]],
                hovertemplate="%{customdata[0]}<br>%{x:.3f} (%{customdata[1]:.3f} to %{customdata[2]:.3f})"
                "<extra></extra>",
            )
    figure = styled(figure, height=130 + 27 * len(lines)).update_layout(showlegend=len(figure.data) > 1)
    figure.update_yaxes(**named_axis(names, 40) | {"showgrid": True}, range=[len(lines) - 0.5, -0.5], fixedrange=True)
    return figure.update_xaxes(title=title, zeroline=False)


def _mark(figure: go.Figure, at: float) -> go.Figure:
    return figure.add_vline(at, line={"color": NEUTRAL, "dash": "dot", "width": 1.5})


def agreement_dots(lines: pd.DataFrame, measure: str = "pearson") -> go.Figure:
    lines = lines.sort_values(measure, ascending=False).assign(group=lambda each: each["metric"].map(family))
    title = f"{measure.title()} with people's ratings"
    return _mark(_dots(lines, measure, list(map(metric_name, lines["metric"])), title, FAMILY_COLOURS), 0)


def ablation_dots(lines: pd.DataFrame) -> go.Figure:
    lines = lines.dropna(subset="difference").assign(group="")
    names = [metric.partition(":")[2] for metric in lines["metric"]]
    return _mark(_dots(lines, "difference", names, "Spearman, less that of the whole method", {"": PALETTE[0]}), 0)


def generator_dots(lines: pd.DataFrame) -> go.Figure:
    title = f"{escape(metric_name(lines['metric'].iloc[0]))}, mean"
    return _dots(lines.assign(group=""), "mean", list(lines["generator"]), title, {"": PALETTE[0]})


def scatter(bins: pd.DataFrame, points: pd.DataFrame | None = None) -> go.Figure:
    """The mean rating of each fifth by score, over the stories themselves where the result has their ratings."""
    figure = go.Figure()
    if points is not None:
        # Ratings take few values, so their points would hide each other.
        levels = np.unique(points["rating"])
        shake = np.random.default_rng(0).uniform(-0.25, 0.25, len(points)) * np.diff(levels).min(initial=np.ptp(levels))
        figure.add_scatter(
            x=points["score"],
            y=points["rating"] + shake,
            mode="markers",
            marker={"color": faded(PALETTE[5], 0.55), "size": 6},
            name="Stories",
            customdata=points[["row", "rating"]],
            hovertemplate="Row %{customdata[0]}<br>score %{x:.3f}, rating %{customdata[1]:.2f}<extra></extra>",
        )
    figure.add_scatter(
        x=bins["score"],
        y=bins["mean_rating"],
        error_y=whiskers(bins["mean_rating"], bins["mean_rating_low"], bins["mean_rating_high"]),
        mode="lines+markers",
        line={"color": PALETTE[3]},
        name="Mean of each fifth",
        hovertemplate="score %{x:.3f}, rating %{y:.2f}<extra></extra>",
    )
    figure.update_xaxes(title=escape(metric_name(bins["metric"].iloc[0])), zeroline=False)
    return styled(figure, height=360).update_yaxes(title="People's rating", zeroline=False)


def drift_curves(lines: pd.DataFrame, metrics: Sequence[str]) -> go.Figure:
    figure = go.Figure()
    for metric, colour in colours(metrics).items():
        own = lines[lines["metric"] == metric]
        figure.add_trace(band(own["level"], own["pearson_low"], own["pearson_high"], colour, metric))
        figure.add_scatter(
            x=own["level"],
            customdata=own["mean_rating"],
            y=own["pearson"],
            mode="lines+markers",
            line={"color": colour},
            name=shortened(metric_name(metric)),
            legendgroup=metric,
            hovertemplate="%{y:.3f} at a mean rating of %{customdata:.2f}",
        )
    ends = {"tickvals": [0, lines["level"].max()], "ticktext": ["the worst", "the best"]}
    figure.update_xaxes(title="Stories weighted towards", zeroline=False, **ends)
    return styled(figure, height=360).update_yaxes(title="Pearson", rangemode="tozero")


def error_grid(lines: pd.DataFrame) -> go.Figure:
    lines = lines.assign(
        kind=lines["error"].str.replace("_", " "),
        text=[f"{value:z.2f}" for value in lines["pearson"]],
        hover=[
            f"{line.pearson:.3f} ({line.pearson_low:.3f} to {line.pearson_high:.3f})<br>"
            f"{line.stories} stories with this error, {line.sound} with none"
            for line in lines.itertuples()
        ],
    )
    shades, texts, hovers = (
        lines.pivot_table(values, "metric", "kind", aggfunc="first")
        .reindex(lines["metric"].unique())
        .rename(metric_name)
        for values in ("pearson", "text", "hover")
    )
    colouring: dict[str, Any] = {"colorscale": DIVERGING, "zmin": -1, "zmax": 1, "showscale": False}
    figure = heatmap(shades, texts.fillna("–"), hovers.fillna(""), scale_title="Pearson", **colouring)
    kinds = [shortened(kind).replace(" ", "<br>", 1) for kind in shades.columns]
    figure.update_xaxes(side="top", tickangle=0, ticktext=kinds)
    return figure.update_layout(height=110 + max(27 * len(shades), 110))


def training_curves(lines: pd.DataFrame) -> go.Figure:
    figure = make_subplots(cols=2, horizontal_spacing=0.14)
    for (curve, name), colour in zip((_LOSSES | {"held_out_auc": "Held out"}).items(), PALETTE, strict=False):
        if len(own := lines[lines["curve"] == curve]):
            is_loss = curve in _LOSSES
            mode = "lines" if is_loss and len(own) > 1 else "lines+markers"
            trace = go.Scatter(x=own["step"], y=own["value"], name=name, mode=mode, line={"color": colour})
            figure.add_trace(trace.update(hovertemplate="%{y:.3f} at step %{x}"), row=1, col=1 if is_loss else 2)
    figure.update_xaxes(title="Step", rangemode="tozero")
    figure.update_yaxes(title="Training loss", type="log", dtick="D2", minorloglabels="complete", col=1)
    lowest = min([0.5, *lines.query("curve == 'held_out_auc'")["value"]])
    return styled(figure, height=340).update_yaxes(title="Held-out AUC", range=[lowest - 0.02, 1.02], col=2)
