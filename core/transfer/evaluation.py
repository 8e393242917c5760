"""What real training showed: the gains, whether the seeds agree, and how well each method foresaw them."""

import numpy as np
import pandas as pd

from core.analysis import Tables, joined
from core.probes.statistics import t95
from core.progress import warn
from core.transfer import ranking_metrics
from core.transfer.spec import NO_TRANSFER

_LEVEL = 0.05


def _gain_line(scores: pd.Series, baseline: pd.Series) -> dict[str, object]:
    """Both series are indexed by seed. Runs of one seed share their start and order of rows, so they are paired."""
    gain, paired, half = scores.mean() - baseline.mean(), (scores - baseline).dropna(), np.nan
    if len(paired) == len(scores) > 1:
        gain, half = paired.mean(), t95(len(paired) - 1) * paired.sem()
    elif min(len(scores), len(baseline)) > 1:
        half = t95(min(len(scores), len(baseline)) - 1) * np.hypot(scores.sem(), baseline.sem())
    effect = "helps" if gain - half > 0 else "hurts" if gain + half < 0 else "unclear"
    return {"gain": gain, "gain_low": gain - half, "gain_high": gain + half, "effect": effect}


def gains(trainings: pd.DataFrame) -> pd.DataFrame:
    """A line for each source of one target, and one for no transfer."""
    by_source = {name: lines.set_index("seed") for name, lines in trainings.groupby("source", sort=False)}
    baseline = by_source[NO_TRANSFER]["score"].dropna() if NO_TRANSFER in by_source else pd.Series(dtype=float)
    lines = []
    for source, own in by_source.items():
        scores = own["score"].dropna()
        line = {"source": source, "seeds": len(scores), "diverged": len(own) - len(scores), "score": scores.mean()}
        line |= {"score_sd": scores.std(), "dev_score": own["dev_score"].mean(), **_gain_line(scores, baseline)}
        lines.append(
            line | ({"effect": ""} if source == NO_TRANSFER else {} if len(scores) else {"effect": "diverged"})
        )
    table = pd.DataFrame(lines)
    true = table["score"].where(table["source"] != NO_TRANSFER).round(12)
    return table.assign(rank=true.rank(ascending=False, method="min").astype("Int64"))


def agreement(trainings: pd.DataFrame) -> dict[str, object]:
    """The mean Spearman correlation between the seeds' rankings, and whether sources differ by more than seeds do.

    The test is the F-test for sources in a two-way analysis of variance, or in a one-way one where the sources have
    no seeds in common. With one run a source nothing can be said.
    """
    from scipy.special import fdtrc

    runs = trainings[trainings["source"] != NO_TRANSFER].dropna(subset="score")
    grid = runs.pivot(index="source", columns="seed", values="score").dropna(axis=1)
    (sources, seeds), spearman, scores = grid.shape, np.nan, runs["score"]
    freedom = len(runs) - sources
    if sources > 1 and seeds > 1:
        # A seed in which all sources tie has no ranking, and agrees with none.
        spearman = grid.corr(method="spearman").fillna(0).to_numpy()[np.triu_indices(seeds, 1)].mean()
        runs = runs[runs["seed"].isin(grid.columns)]
        scores = runs["score"] - runs.groupby("seed")["score"].transform("mean")
        freedom = (sources - 1) * (seeds - 1)
    line = {"sources": sources, "seeds": seeds, "spearman": spearman}
    if sources < 2 or freedom < 1:
        return line | {"p_value": np.nan, "predictable": None}
    means = scores.groupby(runs["source"]).transform("mean")
    between = np.square(means - scores.mean()).sum() / (sources - 1)
    p_value = fdtrc(sources - 1, freedom, between / max(np.square(scores - means).sum() / freedom, 1e-24))
    return line | {"p_value": p_value, "predictable": p_value < _LEVEL and not spearman <= 0}


def _scored(potential: pd.DataFrame, gained: pd.DataFrame) -> Tables:
    """Every method of one target against its true scores, each beside a random order."""
    true = gained.set_index("source")["score"].dropna()
    baseline = true.get(NO_TRANSFER, np.nan)
    true = true.drop(NO_TRANSFER, errors="ignore")
    if len(true) < 2 or potential.empty:
        return {}
    values, tied = true.to_numpy(), np.zeros(len(true))
    by_chance, random_curve = ranking_metrics.metrics(tied, values, baseline), ranking_metrics.best_so_far(tied, values)
    lines, curves = [], []
    for (encoder, method), own in potential.groupby(["encoder", "method"], sort=False):
        predicted = own.set_index("source")["score"].reindex(true.index).to_numpy()
        if np.isnan(predicted).all():
            continue
        names = {"encoder": encoder, "method": method}
        found = ranking_metrics.metrics(predicted, values, baseline)
        # Where the top k is every source, any order is perfect.
        found |= {name: np.nan for name, k in ranking_metrics.TOP_OF.items() if k >= len(true)}
        counts = {"sources": len(true), "unranked": int(np.isnan(predicted).sum())}
        lines += [
            {**names, "metric": name, "value": found[name], "chance": by_chance[name], **counts} for name in found
        ]
        curve = {"tried": np.arange(1, len(true) + 1), "best_score": ranking_metrics.best_so_far(predicted, values)}
        curves.append({"tried": pd.DataFrame({**names, **curve, "random_score": random_curve, "baseline": baseline})})
    return joined([{"metrics": pd.DataFrame(lines)}, *curves])


def judged(trainings: pd.DataFrame, potential: pd.DataFrame) -> Tables:
    parts = []
    for target, own in trainings.groupby("target", sort=False):
        gained, agreed = gains(own), agreement(own)
        if agreed["predictable"] is not None and not agreed["predictable"]:
            warn(f"For {target}, the seeds do not agree on a ranking, so there is nothing to predict.")
        line = pd.DataFrame([agreed | {"base_rate": own["base_rate"].max()}]).astype({"predictable": "boolean"})
        tables = {"gains": gained, "agreement": line, **_scored(potential[potential["target"] == target], gained)}
        parts.append({name: table.assign(target=target)[["target", *table.columns]] for name, table in tables.items()})
    return joined(parts)
