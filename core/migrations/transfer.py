"""Transfer runs of format 1. Those of release 0.1.0, called early here, lack the option `tune` and some columns."""

from typing import TYPE_CHECKING, Any

from core.warnings import WarningRecord

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Fields = dict[str, Any]
_NO_TRANSFER = "(no transfer)"
_BEFORE_THEY_EXISTED: Fields = {"tune": None, "check_targets": [], "minutes": None}
"""Options that early specs lack, at the values that behave as those runs did."""
_REMOVED_OPTIONS = ("budget", "keep_shared")
_DEFAULT_DRAWS = 4


def spec(fields: Fields) -> Fields:
    """Return the spec with today's options, at the values that the run was made with."""
    check = fields["check"]
    if check and not check.get("draws"):
        # The LSTM does not use the option. A pretrained model was trained on one sample of rows for each seed.
        check["draws"] = 1 if check["model"] else _DEFAULT_DRAWS
    return _BEFORE_THEY_EXISTED | {name: value for name, value in fields.items() if name not in _REMOVED_OPTIONS}


def tables(stored: dict[str, "pd.DataFrame"], fields: Fields) -> dict[str, "pd.DataFrame"]:
    """Return the tables with today's columns. `fields` is the spec as it was stored."""
    if "sets" in stored and "for_target" not in stored["sets"]:
        stored["sets"] = stored["sets"].assign(for_target="")
    if "shared_texts" in stored and "note" not in stored["shared_texts"]:
        stored["shared_texts"] = _with_what_was_left_out(stored["shared_texts"])
    if "gains" not in stored:
        return stored
    is_early = "p_value" not in stored["gains"]
    if is_early:
        stored |= _early_check(stored, fields)
    stored["gains"] = _without_empty_intervals(stored["gains"])
    if "metrics" in stored and "picked_on_dev" not in stored["metrics"]:
        has_dev_scores = stored["metrics"]["target"].isin(stored["gains"].dropna(subset="dev_score")["target"])
        stored["metrics"] = stored["metrics"].assign(picked_on_dev=has_dev_scores)
    return stored


def warnings(fields: Fields) -> list[WarningRecord]:
    """Return a warning for each setting of the run that today's spec cannot hold."""
    check, tune, found = fields["check"], fields.get("tune"), []
    if not fields.get("minutes"):
        message = (
            "This run also holds methods that were removed for doing no better than chance in our study: "
            "equal budget, cosine, shared words, source size, and the consensus that was built on the last two."
        )
        found.append(WarningRecord(message, "removed_methods", caution=False))
    if fields.get("keep_shared"):
        message = "This run let sources train on their targets' dev and test texts, which flatters them. Run it again."
        found.append(WarningRecord(message, "removed_option"))
    if check and check["model"] and not check.get("draws"):
        message = "This run fine-tuned with early stopping. A new run trains for a fixed number of steps instead."
        found.append(WarningRecord(message, "removed_option", caution=False))
    if tune and not (check and check["model"] == tune):
        message = "The tuned gain of this run read at most 100 tokens of each row. A new run reads whole texts."
        found.append(WarningRecord(message, "removed_option", caution=False))
    if tune and check and check["model"] == tune and not fields.get("minutes"):
        message = (
            "This run scored the methods against all seeds of the check, including the one that the tuned gain read. "
            "That flatters the tuned gain's metrics, but not the real gains. Run it again to leave that seed out."
        )
        found.append(WarningRecord(message, "scored_on_shared_seed"))
    return found


def _with_what_was_left_out(shared: "pd.DataFrame") -> "pd.DataFrame":
    """Add the note that the page shows for shared texts. Only tuning for fixed steps left them out."""
    if "left_out" not in shared:
        shared = shared.assign(left_out=False)
    notes = {
        True: "Tuning left those rows out of the source, but they may flatter it in the quick methods.",
        False: "This run did not leave those rows out everywhere, which may flatter a source.",
    }
    return shared.assign(left_out_rows=float("nan"), note=shared["left_out"].map(notes))


def _without_empty_intervals(gains: "pd.DataFrame") -> "pd.DataFrame":
    """Remove intervals of no width, which the baseline had, and any source whose runs all gained the same."""
    is_empty = gains["gain_high"] - gains["gain_low"] < 1e-9
    gains = gains.assign(**{name: gains[name].mask(is_empty) for name in ("gain_low", "gain_high", "p_value")})
    return gains.assign(effect=gains["effect"].mask(is_empty & (gains["source"] != _NO_TRANSFER), "untested"))


def _early_check(stored: dict[str, "pd.DataFrame"], fields: Fields) -> dict[str, "pd.DataFrame"]:
    """Return the tables of an early run's check, with the columns that came later and with corrected verdicts."""
    import pandas as pd

    check, trainings, agreement = fields["check"], stored["trainings"], stored["agreement"]
    checked_on = "your own results"
    if check:
        checked_on = check["model"]["name"] if check["model"] else "lstm"
    by_target = [
        _corrected_verdicts(gains, trainings[trainings["target"] == target])
        for target, gains in stored["gains"].groupby("target", sort=False)
    ]
    migrated = {
        "trainings": trainings.assign(checked_on=checked_on),
        "gains": pd.concat(by_target).sort_index(),
        "agreement": agreement.assign(
            measure="accuracy", accuracy_spearman=agreement["spearman"], checked_on=checked_on
        ),
    }
    if "metrics" in stored:
        migrated |= _picked_on_dev(stored)
        migrated["correlations"] = _correlations(stored)
    return migrated


def _picked_on_dev(stored: dict[str, "pd.DataFrame"]) -> dict[str, "pd.DataFrame"]:
    """Return `metrics` and `tried` with the source picked on dev among those tried. Early runs picked it on test."""
    import numpy as np

    keys, tried, metrics = ["target", "encoder", "method"], stored["tried"].copy(), stored["metrics"].copy()
    gains, metric_rows = stored["gains"].dropna(subset=["score", "dev_score"]), metrics.groupby(keys).groups
    predictions = dict(iter(stored["potential"].groupby(keys)))
    for names, rows in tried.groupby(keys).groups.items():
        real = gains[gains["target"] == names[0]]
        sources = real[real["source"] != _NO_TRANSFER]
        if sources.empty:  # The user's own results have no dev scores.
            continue
        sources = sources.iloc[np.argsort(-sources["dev_score"].round(12).to_numpy(), kind="stable")]
        predicted = predictions[names].set_index("source")["score"].reindex(sources["source"]).round(12)
        orders = {("best_score", "value"): predicted.fillna(-np.inf).to_numpy()}
        orders["random_score", "chance"] = np.zeros(len(sources))
        regrets = metrics.loc[metric_rows[names]].dropna(subset="value")
        regrets = regrets["metric"][regrets["metric"].str.startswith("regret_at_")]
        for (curve, column), order in orders.items():
            picked = np.array([_expected_pick(order, sources["score"], k) for k in range(1, len(sources) + 1)])
            tried.loc[rows, curve] = picked[tried["tried"][rows] - 1]
            at_k = [picked[: int(name.removeprefix("regret_at_"))][-1] for name in regrets]
            metrics.loc[regrets.index, column] = (100 * (1 - np.array(at_k) / real["score"].max())).clip(0)
    return {"metrics": metrics.assign(measure="accuracy"), "tried": tried}


def _expected_pick(predicted: "np.ndarray", scores: "pd.Series", k: int) -> float:
    """Return the mean score of the first source that is in the predicted top k, over all ways to break ties."""
    last = sorted(predicted, reverse=True)[k - 1]
    places, tied = k - (predicted > last).sum(), (predicted == last).sum()
    expected, none_so_far = 0.0, 1.0
    for prediction, score in zip(predicted, scores, strict=True):
        chance = float(prediction > last)
        if prediction == last:
            chance, tied = min(1.0, places / tied), tied - 1
        expected += none_so_far * chance * score
        none_so_far *= 1 - chance
    return expected


def _corrected_verdicts(gains: "pd.DataFrame", trainings: "pd.DataFrame") -> "pd.DataFrame":
    """Test one target's gains again from their stored t intervals.

    Early verdicts did not allow for the number of sources, for the base rate, or for the rounding of the user's scores.
    """
    import numpy as np
    from scipy.special import stdtr, stdtrit

    is_source, scores = gains["source"] != _NO_TRANSFER, trainings["score"].dropna()
    freedom = np.fmin(gains["seeds"], gains["seeds"][~is_source].max()) - 1
    quantile = stdtrit(freedom, 0.975)
    error = ((gains["gain_high"] - gains["gain_low"]) / 2 / quantile).where(is_source)
    decimals = [each for each in range(7) if np.allclose(scores, scores.round(each), 0, 1e-9)]
    if decimals and gains["dev_score"].isna().all():
        error = error.clip(lower=10.0 ** -decimals[0] / np.sqrt(6 * (freedom + 1)))
    error = error.where(error > 1e-10)
    ascending = (2 * stdtr(freedom, -gains["gain"].abs() / error)).dropna().sort_values()
    p_value = (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1).reindex(gains.index)
    effects = {
        "": ~is_source,
        "diverged": gains["seeds"] == 0,
        "untested": p_value.isna(),
        "unclear": p_value >= 0.05,
        "hurts": gains["gain"] < 0,
        "at_base_rate": gains["score"] <= trainings["base_rate"].max() + 1e-9,
    }
    dev_scores = gains["dev_score"][gains["seeds"] > 0.75 * gains["seeds"].max()].dropna().round(12)
    return gains.assign(
        gain_low=gains["gain"] - quantile * error,
        gain_high=gains["gain"] + quantile * error,
        p_value=p_value,
        effect=np.select(list(effects.values()), list(effects), "helps"),
        covers_test_rows=False,
        loss=np.nan,
        loss_gain=np.nan,
        runs=gains["seeds"],
        chosen=gains.index == (dev_scores.idxmax() if len(dev_scores) else -1),
    )


def _correlations(stored: dict[str, "pd.DataFrame"]) -> "pd.DataFrame":
    """Return Spearman's correlation of each scored method with the real accuracies. An unscored source ranks last."""
    import pandas as pd

    keys = ["target", "encoder", "method"]
    real = stored["gains"].dropna(subset="score")[["source", "target", "score"]].rename(columns={"score": "real"})
    pairs = stored["metrics"][keys].drop_duplicates().merge(stored["potential"]).merge(real)
    rows = []
    for names, ranking in pairs.groupby(keys, sort=False):
        ranks = ranking[["score", "real"]].round(12).rank(na_option="top")
        rows.append((*names, "accuracy", ranks.corr().fillna(0).iloc[0, 1]))
    return pd.DataFrame(rows, columns=[*keys, "measure", "spearman"])
