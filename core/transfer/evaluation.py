"""Whether the seeds of real training agree on a ranking, and how well each method foresaw it."""

import numpy as np
import pandas as pd

from core.analysis import Tables, joined
from core.transfer import ranking_metrics
from core.transfer.spec import NO_TRANSFER
from core.transfer.verdicts import LEVEL, gains
from core.warnings import warn

ACCURACY, LOG_LOSS = "accuracy", "log_loss"


def agreement(trainings: pd.DataFrame) -> dict[str, object]:
    """The mean Spearman correlation between the seeds' rankings, and whether sources differ by more than seeds do.

    The test is the F-test for sources in a two-way analysis of variance, or in a one-way one where the sources have
    no seeds in common. With one run a source nothing can be said.
    """
    from scipy.special import fdtrc

    runs = trainings[trainings["source"] != NO_TRANSFER].dropna(subset="score")
    runs = runs.groupby(["source", "seed"], sort=False, as_index=False)["score"].mean()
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
    return line | {"p_value": p_value, "predictable": p_value < LEVEL and not spearman <= 0}


def _agreement_line(trainings: pd.DataFrame) -> dict[str, object]:
    """Log-loss decides where it is known, since it varies less from draw to draw than accuracy does."""
    by_accuracy = agreement(trainings)
    has_loss = "loss" in trainings and trainings["loss"].notna().any()
    agreed = agreement(trainings.assign(score=-trainings["loss"])) if has_loss else by_accuracy
    return agreed | {
        "base_rate": trainings["base_rate"].max(),
        "measure": LOG_LOSS if has_loss else ACCURACY,
        "accuracy_spearman": by_accuracy["spearman"],
        "checked_on": trainings["checked_on"].iloc[0],
    }


def _scored(potential: pd.DataFrame, gained: pd.DataFrame) -> Tables:
    """Every method of one target against its true scores, each beside a random order.

    Regret and the curve are always in accuracy, for the source that dev picks among those tried.
    """
    truth = gained.set_index("source").dropna(subset="score")
    baseline = truth["score"].get(NO_TRANSFER, np.nan)
    truth = truth.drop(NO_TRANSFER, errors="ignore")
    if len(truth) < 2 or potential.empty:
        return {}
    scores, tied = truth["score"].to_numpy(), np.zeros(len(truth))
    dev = truth["dev_score"].to_numpy() if truth["dev_score"].notna().all() else None
    measures = {ACCURACY: scores} | ({LOG_LOSS: -truth["loss"].to_numpy()} if truth["loss"].notna().all() else {})

    def metrics(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
        found = ranking_metrics.metrics(predicted, scores, baseline, dev) | ranking_metrics.of_order(predicted, true)
        # Where the top k is every source, any order is perfect.
        return found | {name: np.nan for name, k in ranking_metrics.TOP_OF.items() if k >= len(truth)}

    by_chance = {
        measure: ranking_metrics.metrics(tied, scores, baseline, dev) | ranking_metrics.of_order(tied, true)
        for measure, true in measures.items()
    }
    random_curve, lines, correlations, curves = ranking_metrics.best_so_far(tied, scores, dev), [], [], []
    for (encoder, method), own in potential.groupby(["encoder", "method"], sort=False):
        predicted = own.set_index("source")["score"].reindex(truth.index).to_numpy()
        if np.isnan(predicted).all():
            continue
        names = {"encoder": encoder, "method": method}
        for measure, true in measures.items():
            about = {"sources": len(truth), "unranked": int(np.isnan(predicted).sum()), "measure": measure}
            lines += [
                {**names, "metric": name, "value": value, "chance": by_chance[measure][name], **about}
                for name, value in metrics(predicted, true).items()
            ]
            correlations.append({**names, "measure": measure, "spearman": ranking_metrics.spearman(predicted, true)})
        best = ranking_metrics.best_so_far(predicted, scores, dev)
        curve = {"tried": np.arange(1, len(truth) + 1), "best_score": best, "random_score": random_curve}
        curves.append({"tried": pd.DataFrame({**names, **curve, "baseline": baseline})})
    return joined([{"metrics": pd.DataFrame(lines), "correlations": pd.DataFrame(correlations)}, *curves])


def judged(trainings: pd.DataFrame, potential: pd.DataFrame, hits: pd.DataFrame | None = None) -> Tables:
    parts = []
    for target, own in trainings.groupby("target", sort=False):
        gained = gains(own, None if hits is None else hits[hits["target"] == target])
        agreed, predicted = _agreement_line(own), potential[potential["target"] == target]
        if len(predicted) and agreed["predictable"] is not None and not agreed["predictable"]:
            warn(f"For {target}, the seeds do not agree on a ranking, so there is nothing to predict.")
        line = pd.DataFrame([agreed]).astype({"predictable": "boolean"})
        tables = {"gains": gained, "agreement": line, **_scored(predicted, gained)}
        parts.append({name: table.assign(target=target)[["target", *table.columns]] for name, table in tables.items()})
    return joined(parts)
