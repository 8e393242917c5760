"""What is predicted: the heatmap of all pairs, and the ranked list for one target."""

import textwrap
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.figures.charts import heatmap, named_axis, whiskers
from core.figures.phrases import listed
from core.figures.theme import DIVERGING, NEUTRAL, colours, escape, faded, styled, told_apart
from core.transfer.methods import ALL_ENCODERS, CONSENSUS, METHODS, TUNED_GAIN
from core.transfer.spec import NO_TRANSFER

NO_SOURCE = "no source"
SHARED_MARK = "†"
_SIZEABLE_GAIN = 0.03
_CANNOT_SAY = "A quick method only orders the sources, and cannot say whether any of them helps."
_FORMS = {
    TUNED_GAIN: "+z.3f",
    "source_size": ",.0f",
    "consensus": "+.2f",
    "lift": "+.3f",
    "weight_similarity": ".1f",
    "set_overlap": ".2f",
}


def form_of(method: str) -> str:
    return _FORMS.get(method, "z.3f")


def usual_method(potential: pd.DataFrame) -> str:
    return TUNED_GAIN if (potential["method"] == TUNED_GAIN).any() else CONSENSUS


def usual_encoder(potential: pd.DataFrame, method: str) -> str:
    encoders = list(potential["encoder"][potential["method"] == method].unique())
    return ALL_ENCODERS if ALL_ENCODERS in encoders else encoders[0]


def part_of(potential: pd.DataFrame, encoder: str, method: str) -> pd.DataFrame:
    return potential[(potential["encoder"] == encoder) & (potential["method"] == method)]


def with_no_source(advice: pd.DataFrame) -> pd.DataFrame:
    """One target's ranking, best first, with a line for no source even where the method cannot place it."""
    if NO_TRANSFER not in set(advice["source"]):
        unplaced = advice[["target", "encoder", "method"]][:1].assign(source=NO_TRANSFER, note=_CANNOT_SAY)
        advice = pd.concat([advice, unplaced])
    return advice.sort_values("rank", ignore_index=True, kind="stable").replace({"source": {NO_TRANSFER: NO_SOURCE}})


def _tuned_finding(target: str, ranked: pd.DataFrame, unscored: list[str]) -> str:
    sources = ranked[ranked["source"] != NO_TRANSFER]
    if (gaining := sources[sources["score"] > 0]).empty:
        if unscored:
            return f"For {target}, no source so far is predicted to help, and {listed(unscored, 3)} got no score."
        return f"For {target}, no source is predicted to help: do not transfer."
    if (clear := gaining[gaining["score_low"] > 0]).empty or clear.index[0] != gaining.index[0]:
        sure = f" That of {listed(clear['source'], 3)} is smaller, and clear." if len(clear) else ""
        first = gaining["source"].iloc[0]
        return f"For {target}, the predicted best is {first}, but its gain is within the noise.{sure}"
    is_first = clear["tier"] == clear["tier"].min()
    tied, rest = ", which are too close to rank" * bool(is_first.sum() > 1), listed(clear["source"][~is_first], 3)
    return (
        f"For {target}, the predicted best is {listed(clear['source'][is_first])}{tied}{f'; then {rest}' * bool(rest)}."
    )


def advice_finding(advice: pd.DataFrame, sets: pd.DataFrame | None) -> str:
    """For one target, encoder and method."""
    target, title = advice["target"].iloc[0], METHODS[advice["method"].iloc[0]].title
    ranked = advice.dropna(subset="score").sort_values("rank")
    if ranked.empty:
        return f"{title} gives no advice for {target}. {advice['note'].iloc[0]}"
    if advice["method"].iloc[0] == TUNED_GAIN or sets is None:
        return _tuned_finding(target, ranked, list(advice["source"][advice["score"].isna()]))
    first, rest = ranked[ranked["tier"] == 1], ranked[ranked["tier"] == 2]
    if len(ranked) == 1:
        return f"For {target}, {first['source'].iloc[0]} is the only source with a score, so there is nothing to rank."
    if len(first) == len(ranked):
        return f"For {target}, the sources are too close to rank."
    tied = ", which are too close to rank" * (len(first) > 1)
    text = f"For {target}, the predicted best is {listed(first['source'])}{tied}; then {listed(rest['source'], 3)}."
    with_signal = sets["task"][(sets["role"] == "source") & (sets["status"] != "no_signal")]
    silent = first["source"][~first["source"].isin(with_signal)]
    return text + (f" But a probe finds no signal in {listed(silent)}." if len(silent) else "")


def standard_scores(part: pd.DataFrame) -> pd.Series:
    """Within each target: raw scores mostly tell easy targets from hard ones."""
    by_target = part.groupby("target")["score"]
    return (part["score"] - by_target.transform("mean")) / by_target.transform("std", ddof=0).clip(lower=1e-9)


def related_order(part: pd.DataFrame) -> list[str]:
    """Tasks that score highly for each other, in either direction, come side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    names = list(dict.fromkeys([*part["target"], *part["source"]]))
    if len(names) < 3:
        return names
    grid = part.assign(z=standard_scores(part)).pivot(index="source", columns="target", values="z")
    scores = grid.reindex(index=names, columns=names).fillna(0).to_numpy()
    closeness = (scores + scores.T)[np.triu_indices(len(names), 1)]
    return [names[leaf] for leaf in leaves_list(linkage(closeness.max() - closeness, "average", optimal_ordering=True))]


def _hover(line: dict) -> str:
    form, head = form_of(line["method"]), f"<b>{escape(line['source'])} → {escape(line['target'])}</b><br>"
    if pd.isna(line["score"]):
        return head + "<br>".join(textwrap.wrap(line["note"], 50))
    interval = "" if pd.isna(line["score_low"]) else f" ({line['score_low']:{form}} to {line['score_high']:{form}})"
    return f"{head}{line['score']:{form}}{interval}<br>rank {line['rank']}"


def pairs_figure(
    lines: pd.DataFrame, scale_title: str, shared: Collection[tuple[str, str]], *, least_end: float | None
) -> tuple[go.Figure, list[str], list[str]]:
    """A heatmap of the columns shade, text and hover, with the sources and targets as drawn, to read clicks by.

    With `least_end` the shades lie around zero and reach at least that far, so that noise stays pale.
    """
    lines = lines[lines["source"] != NO_TRANSFER]
    order = related_order(lines)
    sources, targets = (sorted(set(lines[side]), key=order.index) for side in ("source", "target"))
    is_shared = np.array([pair in shared for pair in zip(lines["source"], lines["target"], strict=True)])
    lines = lines.assign(
        text=lines["text"] + np.where(is_shared, f" {SHARED_MARK}", ""),
        hover=lines["hover"] + np.where(is_shared, "<br>The two share texts.", ""),
    )
    shades, texts, hovers = (
        lines.pivot(index="source", columns="target", values=column).loc[sources, targets]
        for column in ("shade", "text", "hover")
    )
    # One very large gain would leave all the others white.
    end = np.fmax(lines["shade"].abs().quantile(0.95), least_end or 0)
    colouring = {"colorscale": DIVERGING, "zmin": -end, "zmax": end} if least_end else {}
    figure = heatmap(shades, texts.fillna(""), hovers.fillna(""), scale_title=scale_title, **colouring)
    figure.update_xaxes(title="Target: the task that you care about", side="top")
    figure.update_yaxes(title="Source: pre-train on this")
    return figure, sources, targets


def potential_figure(
    part: pd.DataFrame, shared: Collection[tuple[str, str]] = ()
) -> tuple[go.Figure, list[str], list[str]]:
    """One encoder and method. The tuned gain has a true zero; the others are shaded within each target."""
    form, is_gain = form_of(part["method"].iloc[0]), part["method"].iloc[0] == TUNED_GAIN
    lines = part.assign(
        shade=part["score"] if is_gain else standard_scores(part),
        text=["n/a" if pd.isna(score) else format(score, form) for score in part["score"]],
        hover=[_hover(line) for line in part.to_dict("records")],
    )
    title, least_end = ("Predicted gain", _SIZEABLE_GAIN) if is_gain else ("Standard score", None)
    return pairs_figure(lines, title, shared, least_end=least_end)


def advice_figure(advice: pd.DataFrame, task_colours: Mapping[str, str] | None = None) -> go.Figure:
    """The sources of one target, best first. Those in one band are too close to rank."""
    ranked = with_no_source(advice)
    palette = {**(task_colours or colours(ranked["source"])), NO_SOURCE: NEUTRAL}
    points = go.Scatter(
        x=ranked["score"].tolist(),
        y=ranked.index.tolist(),
        mode="markers",
        marker={"size": 11, "color": [palette[source] for source in ranked["source"]]},
        error_x=whiskers(ranked["score"], ranked["score_low"], ranked["score_high"]) | {"color": NEUTRAL},
        hovertext=[_hover(line) for line in ranked.to_dict("records")],
        hoverinfo="text",
    )
    short = ranked["source"].map(told_apart(ranked["source"]))
    figure, names = go.Figure(points), [f"{source} (n/a)" for source in short]
    for _, tier in ranked.groupby("tier"):
        top, bottom = tier.index.min(), tier.index.max()
        for row in tier.index:
            names[row] = f"{'=' * (bottom > top)}{top + 1}  {short[row]}"
        if bottom > top:
            edges = {"xref": "x domain", "x0": 0, "x1": 1, "y0": top - 0.45, "y1": bottom + 0.45}
            figure.add_shape(type="rect", **edges, fillcolor=faded(NEUTRAL, 0.14), line={"width": 0}, layer="below")
    if ranked["method"][0] == TUNED_GAIN:
        figure.add_vline(0, line={"color": NEUTRAL, "width": 1.5})
    figure.update_xaxes(title=METHODS[ranked["method"][0]].title, showgrid=True, zeroline=False)
    figure.update_yaxes(**named_axis(names, 80), range=[len(ranked) - 0.5, -0.5])
    return styled(figure, height=120 + 32 * len(ranked))
