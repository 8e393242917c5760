"""How well each method foresaw real training."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd
import plotly.graph_objects as go

from core.analysis import Tables
from core.figures.theme import NEUTRAL, colours, escape, short_encoders, shortened, styled
from core.transfer.advice import form_of, standard_scores
from core.transfer.checked import checked_targets, judged
from core.transfer.evaluation import ACCURACY
from core.transfer.methods import ALL_ENCODERS, METHODS, PUBLISHED_METHODS, TUNED_GAIN
from core.transfer.ranking_metrics import METRICS

RANDOM_ORDER = "Chance (random order)"


def for_encoder(table: pd.DataFrame, encoder: str) -> pd.DataFrame:
    """One frozen encoder's methods, the tuned gain and the consensus of all encoders, under their titles."""
    own = table[table["encoder"].isin([encoder, ALL_ENCODERS]) | (table["method"] == TUNED_GAIN)]
    titles = own["method"].map({name: method.title for name, method in METHODS.items()})
    return own.assign(method=titles.where(own["encoder"] != ALL_ENCODERS, titles + ", all encoders"))


def metrics_table(
    tables: Tables, encoder: str, targets: Collection[str] | None = None, measure: str = ACCURACY
) -> pd.DataFrame:
    """A line a method, averaged over the same targets, then chance.

    Where a method does not apply it counts as a random order. `targets` counts those that it does apply to.
    """
    checked = judged(tables, checked_targets(tables) if targets is None else targets)
    spearman = checked["correlations"].rename(columns={"spearman": "value"}).assign(metric="spearman", chance=0.0)
    own = for_encoder(pd.concat([spearman, checked["metrics"]]), encoder)
    own = own[own["measure"] == measure].set_index(["metric", "target"])
    chance = own["chance"].where(own["value"].notna()).groupby(["metric", "target"]).first().dropna()
    lines = [
        {"method": method, **lines["value"].reindex(chance.index).fillna(chance).groupby("metric").mean()}
        | {"targets": lines.index.unique("target").size}
        for method, lines in own.groupby("method", sort=False)
    ]
    lines.append(
        {"method": RANDOM_ORDER, **chance.groupby("metric").mean(), "targets": own.index.unique("target").size}
    )
    return pd.DataFrame(lines, columns=["method", "spearman", *METRICS, "targets"])


def published_table(tables: Tables, encoders: Sequence[str], targets: Collection[str], measure: str) -> pd.DataFrame:
    """The paper's Table 2: its two methods on each encoder, then their means over the encoders, then chance."""
    table = pd.concat(
        metrics_table(tables, encoder, targets, measure).assign(encoder=name)
        for encoder, name in short_encoders(encoders).items()
    )
    own = table[table["method"].isin([METHODS[name].title for name in PUBLISHED_METHODS])]
    means = own.groupby("method", sort=False, as_index=False).mean(numeric_only=True).assign(encoder="Mean")
    chance = table[table["method"] == RANDOM_ORDER][:1].assign(encoder="")
    shown = pd.concat([own, means[: None if len(encoders) > 1 else 0], chance], ignore_index=True)
    return shown[["encoder", "method", "precision_at_5", "ndcg_at_5", "reciprocal_rank"]]


def against_real(part: pd.DataFrame, gains: pd.DataFrame) -> pd.DataFrame:
    """Each checked pair of one method and encoder. Only the tuned gain compares across targets as it is."""
    predicted = part["score"] if part["method"].iloc[0] == TUNED_GAIN else standard_scores(part)
    pairs = part[["source", "target", "method"]].assign(predicted=predicted, raw=part["score"])
    real = gains[gains["effect"] != ""][["source", "target", "gain", "gain_low", "gain_high", "effect"]]
    return pairs.merge(real).dropna(subset=["predicted", "gain"])


def against_real_figure(pairs: pd.DataFrame, task_colours: Mapping[str, str], scale: int) -> go.Figure:
    """A click gives the target's place among those of `pairs`."""
    method, figure = pairs["method"].iloc[0], go.Figure()
    for place, (target, own) in enumerate(pairs.groupby("target", sort=False)):
        # The legend shows a target's first point, so a filled one goes first where there is any.
        is_clear = own["effect"].isin(["helps", "hurts"]).sort_values(ascending=False, kind="stable")
        own = own.loc[is_clear.index]
        figure.add_scatter(
            x=own["predicted"].tolist(),
            y=(scale * own["gain"]).tolist(),
            name=shortened(target),
            mode="markers",
            marker={
                "size": 10,
                "line": {"width": 2, "color": task_colours[str(target)]},
                "color": task_colours[str(target)],
                "symbol": ["circle" if clear else "circle-open" for clear in is_clear],
            },
            customdata=[[place]] * len(own),
            hovertext=[
                f"<b>{escape(line.source)} → {escape(target)}</b><br>predicted {line.raw:{form_of(method)}}<br>"
                f"real {scale * line.gain:+.3g}{' points' * (scale > 1)}"
                for line in own.itertuples()
            ],
            hoverinfo="text",
        )
    zero = {"zeroline": True, "zerolinecolor": NEUTRAL, "zerolinewidth": 1.5}
    unit = "" if method == TUNED_GAIN else ", as a standard score within the target"
    figure.update_xaxes(title=f"Predicted: {METHODS[method].title}{unit}", **zero)
    figure.update_yaxes(title=f"Real gain{' in points' * (scale > 1)}", **zero)
    return styled(figure, height=480).update_layout(showlegend=True)


def tried_figure(tried: pd.DataFrame, shown: Sequence[str], scale: int) -> go.Figure:
    """One target, from `for_encoder`. Methods that are not in `shown` wait in the legend."""
    baseline = tried["baseline"].iloc[0]
    zero, palette, figure = 0 if pd.isna(baseline) else baseline, colours(tried["method"]), go.Figure()
    for method, own in tried.groupby("method", sort=False):
        figure.add_scatter(
            x=own["tried"].tolist(),
            y=(scale * (own["best_score"] - zero)).tolist(),
            name=method,
            mode="lines+markers",
            line_color=palette[method],
            visible=True if method in shown else "legendonly",
        )
    random = tried.drop_duplicates("tried")
    line = {"color": NEUTRAL, "dash": "dash"}
    figure.add_scatter(
        x=random["tried"].tolist(),
        y=(scale * (random["random_score"] - zero)).tolist(),
        name=RANDOM_ORDER,
        mode="lines",
        line=line,
    )
    figure.update_xaxes(title="Sources tried, in the predicted order", dtick=1)
    figure.update_yaxes(
        title=f"Best {'score' if pd.isna(baseline) else 'gain'} so far{', in points' * (scale > 1)}", hoverformat=".3g"
    )
    return styled(figure).update_layout(legend={"orientation": "v", "x": 1.02, "yref": "paper"})
