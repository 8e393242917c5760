"""From one target's trainings to each source's gain over no transfer, and whether that gain is more than noise."""

from collections import defaultdict

import numpy as np
import pandas as pd

from core.probes.statistics import t95
from core.transfer.spec import NO_TRANSFER

LEVEL = 0.05
_MOST_DECIMALS = 7
Variance = tuple[float, float]
"""One part of the variance of a gain, with its degrees of freedom."""


def by_run(lines: pd.DataFrame) -> pd.DataFrame:
    """Runs of one seed and draw share their rows and their order, so this index pairs them."""
    return lines.assign(draw=lines["draw"].fillna(0) if "draw" in lines else 0).set_index(["seed", "draw"])


def _over_trainings(scores: pd.Series, baseline: pd.Series) -> list[Variance]:
    """The last part is that over seeds. There is none where the runs are too few to tell.

    The draws of a seed share one tuned source, so seeds may differ by more than their draws explain.
    """
    gains = (scores - baseline).dropna()
    if not len(gains) == len(scores) > 1:
        runs = min(len(scores), len(baseline))
        return [(scores.sem() ** 2 + baseline.sem() ** 2, runs - 1)] if runs > 1 else []
    runs, by_seed = len(gains), gains.groupby("seed")
    if (seeds := by_seed.ngroups) in (1, runs):
        return [(gains.sem() ** 2, runs - 1)]
    within = np.square(gains - by_seed.transform("mean")).sum() / (runs - seeds) / runs
    return [(within, runs - seeds), (max(0, by_seed.mean().sem() ** 2 - within), seeds - 1)]


def _with_rounding(parts: list[Variance], scores: pd.Series) -> list[Variance]:
    """The user's own scores may have few decimals, and then gains can be equal by rounding alone."""
    known = scores.dropna()
    decimals = next((each for each in range(_MOST_DECIMALS) if np.allclose(known, known.round(each), 0, 1e-9)), None)
    if len(parts) != 1 or decimals is None:
        return parts
    variance, freedom = parts[0]
    return [(max(variance, 10.0 ** (-2 * decimals) / 6 / (freedom + 1)), freedom)]


def _over_test_rows(hits: pd.DataFrame | None, source: str) -> list[Variance]:
    """All runs are scored on the same test rows, so no number of runs averages their luck away."""
    if hits is None:
        return []
    own, baseline = (hits[hits["source"] == name].set_index("seed")["hits"] for name in (source, NO_TRANSFER))
    gains = [np.frombuffer(own[seed]) - np.frombuffer(baseline[seed]) for seed in own.index if seed in baseline.index]
    return [(np.mean(gains, axis=0).var(ddof=1) / len(gains[0]), len(gains[0]) - 1)] if gains else []


def _tested(gain: float, over_trainings: list[Variance], over_rows: list[Variance], usual: float) -> dict[str, float]:
    """The gain with its 95% interval and two-sided p-value, by Student's t with Satterthwaite's degrees of freedom.

    Among many sources, some have three seeds that agree by luck, and Satterthwaite's rule would trust them. So where
    that rule is needed, the variance over trainings is raised to the `usual` one of the target's sources.
    """
    from scipy.special import stdtr

    if not over_trainings:
        return {"gain": gain, "gain_low": np.nan, "gain_high": np.nan, "p_value": np.nan}
    variances, freedoms = np.array(over_rows + over_trainings).T
    if len(variances) > 1:
        variances[-1] += max(0, usual - variances[len(over_rows) :].sum())
    variances += 1e-24  # so that runs which all agree divide by no zero
    error, freedom = np.sqrt(variances.sum()), variances.sum() ** 2 / (variances**2 / freedoms).sum()
    half = t95(freedom) * error
    gain, low, high = np.round([gain, gain - half, gain + half], 10) + 0.0
    return {"gain": gain, "gain_low": low, "gain_high": high, "p_value": 2 * stdtr(freedom, -abs(gain) / error)}


def holm(p_values: pd.Series) -> pd.Series:
    """Adjust p-values for their number (Holm 1979). Missing ones do not count."""
    ordered = p_values.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)


def _effect(line: dict, base_rate: float) -> str:
    if line["source"] == NO_TRANSFER:
        return ""
    if not line["seeds"]:
        return line["status"]
    if np.isnan(line["p_value"]):
        return "untested"
    if line["p_value"] >= LEVEL:
        return "unclear"
    if line["gain"] < 0:
        return "hurts"
    return "at_base_rate" if line["score"] <= base_rate + 1e-9 else "helps"


def _paired_mean(values: pd.Series, baseline: pd.Series) -> float:
    paired = (values - baseline).dropna()
    return paired.mean() if len(paired) == len(values) else values.mean() - baseline.mean()


def gains(trainings: pd.DataFrame, hits: pd.DataFrame | None = None) -> pd.DataFrame:
    """A line for each source of one target, and one for no transfer.

    `p_value` is adjusted for the number of sources. `hits` allows for the test rows, where they are known.
    """
    usual = {"status": "diverged", "loss": np.nan, "base_rate": np.nan}
    runs = by_run(trainings.assign(**{name: value for name, value in usual.items() if name not in trainings}))
    baseline, lines = runs[runs["source"] == NO_TRANSFER].dropna(subset="score"), []
    by_source = dict(list(runs.groupby("source", sort=False)))
    spreads = {source: _over_trainings(own["score"].dropna(), baseline["score"]) for source, own in by_source.items()}
    if hits is None and runs["dev_score"].isna().all():
        spreads |= {source: _with_rounding(spreads[source], runs["score"]) for source in spreads.keys() - {NO_TRANSFER}}
    # By the number of runs, since the sources that a search dropped early are less sure than its winner.
    totals = defaultdict(list)
    for source, parts in spreads.items():
        if parts and source != NO_TRANSFER:
            totals[len(by_source[source])].append(sum(part for part, _ in parts))
    for source, own in by_source.items():
        done = own.dropna(subset="score")
        line = {"source": source, "seeds": len(done.index.unique("seed")), "diverged": len(own) - len(done)}
        line |= {"score": done["score"].mean(), "score_sd": done["score"].std(), "dev_score": done["dev_score"].mean()}
        gain, over_rows = _paired_mean(done["score"], baseline["score"]), _over_test_rows(hits, str(source))
        usual_spread = float(np.mean(totals[len(own)])) if totals[len(own)] and source != NO_TRANSFER else 0
        line |= _tested(gain, spreads[source], over_rows, usual_spread) | {"covers_test_rows": bool(over_rows)}
        line |= {"loss": done["loss"].mean(), "loss_gain": -_paired_mean(done["loss"], baseline["loss"])}
        lines.append(line | {"runs": len(done), "status": own["status"].iloc[0]})
    table = pd.DataFrame(lines)
    is_source = table["source"] != NO_TRANSFER
    table["p_value"] = holm(table["p_value"].where(is_source))
    table["effect"] = [_effect(line, runs["base_rate"].max()) for line in table.to_dict("records")]
    rank = table["score"].where(is_source).round(12).rank(ascending=False, method="min").astype("Int64")
    return table.drop(columns="status").assign(rank=rank, chosen=table["source"] == chosen_on_dev(trainings))


def chosen_on_dev(trainings: pd.DataFrame) -> str | None:
    """The source with the best mean dev accuracy, which may be no transfer. Test scores have no part in it.

    Only those that finished nearly the most runs compete: a search drops the others, and the few runs that are left of
    a source that mostly diverges are its lucky ones.
    """
    by_source = trainings.dropna(subset="dev_score").groupby("source", sort=False)["dev_score"]
    if (runs := by_source.size()).empty:
        return None
    return str(by_source.mean().round(12)[runs > 0.75 * runs.max()].idxmax())
