"""What real training showed, and how well it was predicted."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from core.analysis import Tables
from core.figures.charts import named_axis, whiskers
from core.figures.phrases import listed
from core.figures.theme import NEUTRAL, PALETTE, colours, escape, styled
from core.transfer.methods import ALL_ENCODERS, METHODS
from core.transfer.ranking_metrics import METRICS
from core.transfer.spec import NO_TRANSFER

RANDOM_ORDER = "Chance (random order)"
_EFFECTS = {"helps": ("Helps", PALETTE[0]), "hurts": ("Hurts", PALETTE[3]), "unclear": ("Within the noise", NEUTRAL)}


def gains_finding(tables: Tables, target: str) -> str:
    """The winner is chosen on dev, so that its test gain is not the luckiest of many."""
    if "gains" not in tables or (gains := tables["gains"][tables["gains"]["target"] == target]).empty:
        return ""
    sources = gains[gains["source"] != NO_TRANSFER].dropna(subset="score")
    if sources.empty:
        return "There is no finished result for any source."
    has_dev = bool(sources["dev_score"].notna().all())
    best = sources.loc[sources["dev_score" if has_dev else "score"].idxmax()]
    lead = (
        f"In real training {best['source']} is best on dev" if has_dev else f"In your results {best['source']} is best"
    )
    if pd.notna(best["gain"]):
        interval = "" if pd.isna(best["gain_low"]) else f" ({best['gain_low']:+.3f} to {best['gain_high']:+.3f})"
        lead += f": {best['score']:.3f}{' on test' * has_dev}, {best['gain']:+.3f}{interval} against no transfer"
    agreed = tables["agreement"].set_index("target").loc[target]
    sentences = [f"{lead}."]
    if sources["gain_low"].notna().all() and "helps" not in set(sources["effect"]):
        sentences.append("No source clearly helps.")
    if gains["score"].max() <= agreed["base_rate"]:
        sentences.append(f"No model beats the base rate of {agreed['base_rate']:.3f}.")
    if pd.notna(agreed["predictable"]) and not agreed["predictable"]:
        sentences.append("The seeds do not agree on a ranking, so there is nothing to predict.")
    return " ".join(sentences)


def agreement_finding(agreed: pd.Series, gains: pd.DataFrame) -> str:
    if pd.isna(agreed["predictable"]):
        text = "It takes two seeds and two sources to tell a real ranking from noise, so trust no score below."
    else:
        p_value = "< 0.001" if agreed["p_value"] < 0.001 else f"= {agreed['p_value']:.3f}"
        verdict = "Sources differ by more than seeds do" if agreed["predictable"] else "There is nothing to predict"
        ranks = f": the {agreed['seeds']} seeds' rankings correlate at {agreed['spearman']:.2f}"
        text = f"{verdict} (p {p_value}){ranks if pd.notna(agreed['spearman']) else ''}."
    lost = gains["source"][gains["diverged"] > 0]
    return text + (f" Trainings that diverged are left out for {listed(lost)}." if len(lost) else "")


def gains_figure(gains: pd.DataFrame, trainings: pd.DataFrame) -> go.Figure:
    """One target. Without a run of no transfer there are no gains, and the scores are drawn as they are."""
    baseline = gains["score"][gains["source"] == NO_TRANSFER].max()
    column, zero = ("score", 0) if pd.isna(baseline) else ("gain", baseline)
    ranked = gains[gains["source"] != NO_TRANSFER].sort_values("score", ascending=False, ignore_index=True)
    seeds = trainings.merge(ranked[["source"]].reset_index())
    figure = go.Figure()
    for effect, (name, colour) in _EFFECTS.items():
        if len(own := ranked[ranked["effect"] == effect]):
            figure.add_scatter(
                x=own[column].tolist(),
                y=own.index.tolist(),
                name=name if column == "gain" else "Mean",
                mode="markers",
                marker={"size": 11, "color": colour},
                error_x=whiskers(own["gain"], own["gain_low"], own["gain_high"]),
                hovertext=[f"{escape(line.source)}: {line.score:.3f}" for line in own.itertuples()],
                hoverinfo="text",
            )
    figure.add_scatter(
        x=(seeds["score"] - zero).tolist(),
        y=(seeds["index"] + 0.25).tolist(),
        name="One seed",
        mode="markers",
        marker={"size": 4, "color": NEUTRAL},
        hoverinfo="skip",
    )
    if column == "gain":
        figure.add_vline(0, line={"color": NEUTRAL, "width": 1.5})
    names = [line.source + " (diverged)" * (line.effect == "diverged") for line in ranked.itertuples()]
    figure.update_xaxes(title="Score" if column == "score" else f"Gain over no transfer, which scores {baseline:.3f}")
    figure.update_yaxes(**named_axis(names, 34), range=[len(ranked) - 0.4, -0.6])
    return styled(figure, height=140 + 32 * len(ranked))


def for_encoder(table: pd.DataFrame, encoder: str) -> pd.DataFrame:
    """One encoder's methods and the consensus of all encoders, under the names that readers see."""
    own = table[table["encoder"].isin([encoder, ALL_ENCODERS])]
    titles = own["method"].map({name: method.title for name, method in METHODS.items()})
    return own.assign(method=titles.where(own["encoder"] != ALL_ENCODERS, titles + ", all encoders"))


def metrics_table(metrics: pd.DataFrame, encoder: str) -> pd.DataFrame:
    """A line a method, averaged over the same targets, then chance.

    Where a method does not apply it counts as a random order. `targets` counts those that it does apply to.
    """
    own = for_encoder(metrics, encoder).set_index(["metric", "target"])
    chance = own["chance"].where(own["value"].notna()).groupby(["metric", "target"]).first().dropna()
    lines = [
        {"method": method, **lines["value"].reindex(chance.index).fillna(chance).groupby("metric").mean()}
        | {"targets": lines.index.unique("target").size}
        for method, lines in own.groupby("method", sort=False)
    ]
    lines.append(
        {"method": RANDOM_ORDER, **chance.groupby("metric").mean(), "targets": own.index.unique("target").size}
    )
    return pd.DataFrame(lines, columns=["method", *METRICS, "targets"])


def tried_figure(tried: pd.DataFrame, shown: Sequence[str]) -> go.Figure:
    """One target, from `for_encoder`. Methods that are not in `shown` wait in the legend."""
    baseline = tried["baseline"].iloc[0]
    zero, palette, figure = 0 if pd.isna(baseline) else baseline, colours(tried["method"]), go.Figure()
    for method, own in tried.groupby("method", sort=False):
        figure.add_scatter(
            x=own["tried"].tolist(),
            y=(own["best_score"] - zero).tolist(),
            name=method,
            mode="lines+markers",
            line_color=palette[method],
            visible=True if method in shown else "legendonly",
        )
    random = tried.drop_duplicates("tried")
    line = {"color": NEUTRAL, "dash": "dash"}
    figure.add_scatter(
        x=random["tried"].tolist(),
        y=(random["random_score"] - zero).tolist(),
        name=RANDOM_ORDER,
        mode="lines",
        line=line,
    )
    figure.update_xaxes(title="Sources tried, in the predicted order", dtick=1)
    figure.update_yaxes(title=f"Best {'score' if pd.isna(baseline) else 'gain'} so far", hoverformat=".3f")
    return styled(figure).update_layout(legend={"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top"})
