"""The charts of predicted and real gains: heatmaps of all pairs, and the ranked sources of one target."""

import textwrap
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.figures.charts import heatmap, named_axis, whiskers
from core.figures.theme import DIVERGING, NEUTRAL, PALETTE, colours, escape, faded, styled, told_apart
from core.transfer.methods import NO_TRANSFER, TUNED_GAIN, method_named

NO_SOURCE = "no source"
SHARED_MARK = "†"
_SIZEABLE_GAIN = 0.03
_CANNOT_PLACE_NO_SOURCE = "A quick method only orders the sources, and cannot say whether any of them helps."

Heatmap = tuple[go.Figure, list[str], list[str]]
"""A figure with its sources and targets in the order drawn, by which a click is read."""


class EffectStyle(NamedTuple):
    """How a verdict is drawn."""

    title: str
    colour: str
    symbol: str = "circle"


EFFECTS = {
    "helps": EffectStyle("Helps", PALETTE[0]),
    "hurts": EffectStyle("Hurts", PALETTE[3]),
    "unclear": EffectStyle("Within the noise", NEUTRAL),
    "at_base_rate": EffectStyle("Not above the base rate", PALETTE[1]),
    "untested": EffectStyle("Not tested: too few runs", NEUTRAL, "circle-open"),
}
CLEAR_EFFECTS = ("helps", "hurts")


def effect_title(effect: str) -> str:
    """Return a verdict in words."""
    return EFFECTS[effect].title if effect in EFFECTS else effect.capitalize()


class Unit(NamedTuple):
    """How real gains are shown."""

    factor: int
    in_words: str
    """What follows the word "gain" in a title."""
    gain_format: str
    score_format: str


POINTS, AS_GIVEN = Unit(100, " in points", "+.1f", ".1%"), Unit(1, "", "+.3f", ".3f")


def unit_of(gains: pd.DataFrame) -> Unit:
    """Return points for accuracies that were trained here. The user's results have no dev score, and any unit."""
    return POINTS if gains.dropna(subset="score")["dev_score"].notna().all() else AS_GIVEN


def part_of(potential: pd.DataFrame, encoder: str, method: str) -> pd.DataFrame:
    """Return the predictions of one method on one encoder."""
    return potential[(potential["encoder"] == encoder) & (potential["method"] == method)]


def with_no_source(ranking: pd.DataFrame) -> pd.DataFrame:
    """Return one target's ranking, best first, with a row for no source even where the method cannot place it."""
    if NO_TRANSFER not in set(ranking["source"]):
        unplaced = ranking[["target", "encoder", "method"]][:1].assign(source=NO_TRANSFER, note=_CANNOT_PLACE_NO_SOURCE)
        ranking = pd.concat([ranking, unplaced])
    return ranking.sort_values("rank", ignore_index=True, kind="stable").replace({"source": {NO_TRANSFER: NO_SOURCE}})


def standard_scores(pairs: pd.DataFrame) -> pd.Series:
    """Standardise the scores within each target, since raw scores mostly tell easy targets from hard ones."""
    by_target = pairs.groupby("target")["score"]
    return (pairs["score"] - by_target.transform("mean")) / by_target.transform("std", ddof=0).clip(lower=1e-9)


def related_order(pairs: pd.DataFrame) -> list[str]:
    """Order the tasks by clustering, so that those which score highly for each other come side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    names = list(dict.fromkeys([*pairs["target"], *pairs["source"]]))
    if len(names) < 3:
        return names
    grid = pairs.assign(z=standard_scores(pairs)).pivot(index="source", columns="target", values="z")
    scores = grid.reindex(index=names, columns=names).fillna(0).to_numpy()
    closeness = (scores + scores.T)[np.triu_indices(len(names), 1)]
    return [names[leaf] for leaf in leaves_list(linkage(closeness.max() - closeness, "average", optimal_ordering=True))]


def pair_heading(source: str, target: str) -> str:
    """Return the first line of a pair's hover label."""
    return f"<b>{escape(source)} → {escape(target)}</b><br>"


def _prediction_hover(row: dict) -> str:
    form, heading = method_named(row["method"]).number_format, pair_heading(row["source"], row["target"])
    if pd.isna(row["score"]):
        return heading + "<br>".join(map(escape, textwrap.wrap(row["note"], 50)))
    interval = "" if pd.isna(row["score_low"]) else f" ({row['score_low']:{form}} to {row['score_high']:{form}})"
    return f"{heading}{row['score']:{form}}{interval}<br>rank {row['rank']}"


def _pairs_heatmap(
    pairs: pd.DataFrame, scale_title: str, shared: Collection[tuple[str, str]], *, least_range: float | None
) -> Heatmap:
    """Draw the columns `shade`, `text` and `hover` of each pair, and mark the pairs that share texts.

    With `least_range` the colours are centred on zero and reach at least that far, so that noise stays pale.
    """
    pairs = pairs[pairs["source"] != NO_TRANSFER]
    order = related_order(pairs)
    sources, targets = (sorted(set(pairs[side]), key=order.index) for side in ("source", "target"))
    is_shared = np.array([pair in shared for pair in zip(pairs["source"], pairs["target"], strict=True)])
    pairs = pairs.assign(
        text=pairs["text"] + np.where(is_shared, f" {SHARED_MARK}", ""),
        hover=pairs["hover"] + np.where(is_shared, "<br>The two share texts.", ""),
    )
    shades, texts, hovers = (
        pairs.pivot(index="source", columns="target", values=column).loc[sources, targets]
        for column in ("shade", "text", "hover")
    )
    colouring = {}
    if least_range:
        # Scaling to one very large gain would leave all the others white.
        end = np.fmax(pairs["shade"].abs().quantile(0.95), least_range)
        colouring = {"colorscale": DIVERGING, "zmin": -end, "zmax": end}
    figure = heatmap(shades, texts.fillna(""), hovers.fillna(""), scale_title=scale_title, **colouring)
    figure.update_xaxes(title="Target: the task that you care about", side="top")
    figure.update_yaxes(title="Source: pre-train on this")
    return figure, sources, targets


def potential_figure(predicted: pd.DataFrame, shared: Collection[tuple[str, str]] = ()) -> Heatmap:
    """Draw one method's predictions. The tuned gain has a true zero, and the others are shaded within each target."""
    method = predicted["method"].iloc[0]
    form = method_named(method).number_format
    pairs = predicted.assign(
        text=["n/a" if pd.isna(score) else format(score, form) for score in predicted["score"]],
        hover=[_prediction_hover(row) for row in predicted.to_dict("records")],
    )
    if method == TUNED_GAIN:
        return _pairs_heatmap(pairs.assign(shade=pairs["score"]), "Predicted gain", shared, least_range=_SIZEABLE_GAIN)
    return _pairs_heatmap(pairs.assign(shade=standard_scores(pairs)), "Standard score", shared, least_range=None)


def real_gains_figure(gains: pd.DataFrame, shared: Collection[tuple[str, str]]) -> Heatmap:
    """Draw the real gain of every checked pair, with a star where the source helps or hurts."""
    unit, texts, hovers = unit_of(gains), [], []
    for pair in gains.itertuples():
        star = "*" if pair.effect in CLEAR_EFFECTS else ""
        texts.append("n/a" if pd.isna(pair.gain) else f"{unit.factor * pair.gain:{unit.gain_format}}{star}")
        hovers.append(pair_heading(pair.source, pair.target) + escape(effect_title(pair.effect)))
    pairs = gains.assign(shade=unit.factor * gains["gain"], text=texts, hover=hovers)
    return _pairs_heatmap(pairs, f"Real gain{unit.in_words}", shared, least_range=unit.factor * _SIZEABLE_GAIN)


def advice_figure(ranking: pd.DataFrame, task_colours: Mapping[str, str] | None = None) -> go.Figure:
    """Draw one target's predicted sources, best first. A grey band joins those that are too close to rank."""
    ranked, method = with_no_source(ranking), ranking["method"].iloc[0]
    palette = {**(task_colours or colours(ranked["source"])), NO_SOURCE: NEUTRAL}
    points = go.Scatter(
        x=ranked["score"].tolist(),
        y=ranked.index.tolist(),
        mode="markers",
        marker={"size": 11, "color": [palette[source] for source in ranked["source"]]},
        error_x=whiskers(ranked["score"], ranked["score_low"], ranked["score_high"]) | {"color": NEUTRAL},
        hovertext=[_prediction_hover(row) for row in ranked.to_dict("records")],
        hoverinfo="text",
    )
    short_names = ranked["source"].map(told_apart(ranked["source"]))
    figure, labels = go.Figure(points), [f"{source} (n/a)" for source in short_names]
    for _, tier in ranked.groupby("tier"):
        top, bottom = tier.index.min(), tier.index.max()
        rank = f"={top + 1}" if bottom > top else f"{top + 1}"
        for row in tier.index:
            labels[row] = f"{rank}  {short_names[row]}"
        if bottom > top:
            edges = {"xref": "x domain", "x0": 0, "x1": 1, "y0": top - 0.45, "y1": bottom + 0.45}
            figure.add_shape(type="rect", **edges, fillcolor=faded(NEUTRAL, 0.14), line={"width": 0}, layer="below")
    if method == TUNED_GAIN:
        figure.add_vline(0, line={"color": NEUTRAL, "width": 1.5})
    figure.update_xaxes(title=method_named(method).title, showgrid=True, zeroline=False)
    figure.update_yaxes(**named_axis(labels, 80), range=[len(ranked) - 0.5, -0.5])
    return styled(figure, height=120 + 32 * len(ranked))


def gains_figure(gains: pd.DataFrame, trainings: pd.DataFrame) -> go.Figure:
    """Draw one target's real gains, with a dot for each seed. Without a baseline the scores themselves are drawn."""
    baseline, unit = gains["score"][gains["source"] == NO_TRANSFER].max(), unit_of(gains)
    has_baseline = pd.notna(baseline)
    column = "gain" if has_baseline else "score"
    ranked = gains[gains["source"] != NO_TRANSFER].sort_values(column, ascending=False, ignore_index=True)
    figure = go.Figure()
    for effect, style in EFFECTS.items():
        sources = ranked[ranked["effect"] == effect]
        if len(sources):
            figure.add_scatter(
                x=(unit.factor * sources[column]).tolist(),
                y=sources.index.tolist(),
                name=style.title if has_baseline else "Mean",
                mode="markers",
                marker={"size": 11, "color": style.colour, "symbol": style.symbol},
                error_x=whiskers(*(unit.factor * sources[end] for end in ("gain", "gain_low", "gain_high"))),
                hovertext=[f"{escape(row.source)}: {row.score:.3f}" for row in sources.itertuples()],
                hoverinfo="text",
            )
    by_seed = trainings.groupby(["source", "seed"], as_index=False)["score"].mean()
    seeds = by_seed.merge(ranked[["source"]].reset_index())
    values, title = seeds["score"], "Score"
    if has_baseline:
        seed_baselines = by_seed[by_seed["source"] == NO_TRANSFER].set_index("seed")["score"]
        values = values - seed_baselines.reindex(seeds["seed"]).fillna(baseline).to_numpy()
        title = f"Gain{unit.in_words} over no transfer, which scores {baseline:{unit.score_format}}"
    figure.add_scatter(
        x=(unit.factor * values).tolist(),
        y=(seeds["index"] + 0.25).tolist(),
        name="One seed",
        mode="markers",
        marker={"size": 4, "color": NEUTRAL},
        hoverinfo="skip",
    )
    if has_baseline:
        figure.add_vline(0, line={"color": NEUTRAL, "width": 1.5})
    labels = [row.source if row.seeds else f"{row.source} ({row.effect})" for row in ranked.itertuples()]
    figure.update_xaxes(title=title).update_yaxes(**named_axis(labels, 34), range=[len(ranked) - 0.4, -0.6])
    return styled(figure, height=140 + 32 * len(ranked))
