"""What real training showed."""

from collections.abc import Collection

import pandas as pd
import plotly.graph_objects as go

from core.analysis import Tables
from core.figures.charts import named_axis, whiskers
from core.figures.phrases import listed, points
from core.figures.theme import NEUTRAL, PALETTE, escape, styled
from core.transfer import evaluation
from core.transfer.spec import NO_TRANSFER
from core.warnings import collecting_warnings

EFFECTS = {
    "helps": ("Helps", PALETTE[0], "circle"),
    "hurts": ("Hurts", PALETTE[3], "circle"),
    "unclear": ("Within the noise", NEUTRAL, "circle"),
    "at_base_rate": ("Not above the base rate", PALETTE[1], "circle"),
    "untested": ("Not tested: too few runs", NEUTRAL, "circle-open"),
}
_JUDGED = ("trainings", "gains", "agreement", "metrics", "correlations", "tried")


def checked_targets(tables: Tables) -> list[str]:
    return list(tables["gains"]["target"].unique()) if "gains" in tables else []


def judged(tables: Tables, targets: Collection[str], *, with_methods: bool = True) -> Tables:
    """The tables of the check for these targets.

    A result of the first release is judged anew from its trainings: its verdicts did not allow for the number of
    sources or for the base rate, and its regret picked the best source on test.
    """
    own = {name: tables[name][tables[name]["target"].isin(targets)] for name in _JUDGED if name in tables}
    if "gains" in own and "p_value" not in own["gains"]:
        with collecting_warnings():
            potential = tables["potential"] if with_methods else tables["potential"].iloc[:0]
            own |= evaluation.judged(own["trainings"].assign(checked_on=""), potential)
    return {name: table for name, table in own.items() if len(table)}


def in_points(gains: pd.DataFrame) -> bool:
    """Our own trainings give accuracies. The user's results, which have no dev score, may be in any unit."""
    return bool(gains["dev_score"].notna().any())


def _best_of_own_results(sources: pd.DataFrame) -> str:
    best = sources.loc[sources["score"].idxmax()]
    if pd.isna(best["gain"]):
        return f"In your results {best['source']} is best."
    interval = "" if pd.isna(best["gain_low"]) else f" ({best['gain_low']:+.3f} to {best['gain_high']:+.3f})"
    return (
        f"In your results {best['source']} is best: {best['score']:.3f}, {best['gain']:+.3f}{interval} against no "
        "transfer."
    )


def _best_on_dev(best: pd.Series) -> str:
    lead, score = f"In real training on {best['target']},", f"It scores {best['score']:.1%} on test."
    if best["source"] == NO_TRANSFER:
        return f"{lead} no source gains on dev: do not transfer. {score}"
    if pd.isna(best["gain"]):
        return f"{lead} {best['source']} is best on dev. {score}"
    gain = points(best["gain"], best["gain_low"], best["gain_high"])
    verdicts = {"helps": ", and it helps", "hurts": ", but it hurts", "unclear": ", with no clear gain"}
    return f"{lead} {best['source']} is best on dev{verdicts.get(best['effect'], '')}: {gain}. {score}"


def gains_finding(tables: Tables, target: str) -> str:
    """The winner is chosen on dev, so that its test gain is not the luckiest of many."""
    if target not in checked_targets(tables):
        return ""
    own = judged(tables, [target], with_methods=False)
    gains, base_rate = own["gains"], own["agreement"]["base_rate"].iloc[0]
    if (sources := gains[gains["source"] != NO_TRANSFER].dropna(subset="score")).empty:
        return "There is no finished result for any source."
    chosen = gains[gains["chosen"]]
    sentences = [_best_on_dev(chosen.iloc[0]) if len(chosen) else _best_of_own_results(sources)]
    helping, effects = sources["source"][sources["effect"] == "helps"], set(sources["effect"])
    if gains["score"].max() <= base_rate + 1e-9:
        sentences.append(f"No model beats the base rate of {base_rate:.1%}.")
    elif effects == {"untested"}:
        sentences += ["There are too few runs to test any gain."] * bool(sources["gain"].notna().any())
    elif helping.empty:
        predicted = tables["potential"]["source"][tables["potential"]["target"] == target]
        is_every_source = predicted.isin([*sources["source"][sources["effect"] != "untested"], NO_TRANSFER]).all()
        may_be_luck = len(sources) > 1 and bool((sources["gain_low"] > 0).any())
        among = f", given that {len(sources)} were tried" * may_be_luck
        sentences.append(f"No {'' if is_every_source else 'tested '}source clearly helps{among}.")
    elif len(chosen) and chosen["effect"].iloc[0] != "helps":
        sentences.append(f"A clear gain on test comes only from {listed(helping)}.")
    return " ".join(sentences)


def agreement_finding(agreed: pd.Series, gains: pd.DataFrame) -> str:
    if pd.isna(agreed["predictable"]):
        text = "It takes two seeds and two sources to tell a real ranking from noise."
    else:
        p_value = "< 0.001" if agreed["p_value"] < 0.001 else f"= {agreed['p_value']:.3f}"
        verdict = "Sources differ by more than seeds do" if agreed["predictable"] else "There is nothing to predict"
        measure = " by log-loss" * (agreed["measure"] == evaluation.LOG_LOSS)
        ranks = f": the {agreed['seeds']} seeds' rankings{measure} correlate at {agreed['spearman']:.2f}"
        text = f"{verdict} (p {p_value}){ranks if pd.notna(agreed['spearman']) else ''}."
    lost = gains["source"][gains["diverged"] > 0]
    return text + (f" Trainings that failed or diverged are left out for {listed(lost)}." if len(lost) else "")


def gains_figure(gains: pd.DataFrame, trainings: pd.DataFrame) -> go.Figure:
    """One target. Without a run of no transfer there are no gains, and the scores are drawn as they are."""
    baseline, scale = gains["score"][gains["source"] == NO_TRANSFER].max(), 100 if in_points(gains) else 1
    column = "score" if pd.isna(baseline) else "gain"
    ranked = gains[gains["source"] != NO_TRANSFER].sort_values(column, ascending=False, ignore_index=True)
    figure = go.Figure()
    for effect, (name, colour, symbol) in EFFECTS.items():
        if len(own := ranked[ranked["effect"] == effect]):
            figure.add_scatter(
                x=(scale * own[column]).tolist(),
                y=own.index.tolist(),
                name=name if column == "gain" else "Mean",
                mode="markers",
                marker={"size": 11, "color": colour, "symbol": symbol},
                error_x=whiskers(*(scale * own[end] for end in ("gain", "gain_low", "gain_high"))),
                hovertext=[f"{escape(line.source)}: {line.score:.3f}" for line in own.itertuples()],
                hoverinfo="text",
            )
    by_seed = trainings.groupby(["source", "seed"], as_index=False)["score"].mean()
    alone = by_seed[by_seed["source"] == NO_TRANSFER].set_index("seed")["score"]
    seeds = by_seed.merge(ranked[["source"]].reset_index())
    zero = 0 if column == "score" else alone.reindex(seeds["seed"]).fillna(baseline).to_numpy()
    figure.add_scatter(
        x=(scale * (seeds["score"] - zero)).tolist(),
        y=(seeds["index"] + 0.25).tolist(),
        name="One seed",
        mode="markers",
        marker={"size": 4, "color": NEUTRAL},
        hoverinfo="skip",
    )
    title = "Score"
    if column == "gain":
        figure.add_vline(0, line={"color": NEUTRAL, "width": 1.5})
        scored = f"{baseline:.1%}" if scale > 1 else f"{baseline:.3f}"
        title = f"Gain{' in points' * (scale > 1)} over no transfer, which scores {scored}"
    names = [line.source + f" ({line.effect})" * (not line.seeds) for line in ranked.itertuples()]
    figure.update_xaxes(title=title).update_yaxes(**named_axis(names, 34), range=[len(ranked) - 0.4, -0.6])
    return styled(figure, height=140 + 32 * len(ranked))
