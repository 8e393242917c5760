"""Each metric's agreement with people's ratings, and the ranking of the generators.

Intervals and tests come from a bootstrap that draws whole groups: the copies of a story, and the stories of a context.
"""

from collections.abc import Collection
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.probes.correlation import kendall, pearson, spearman
from core.probes.statistics import bootstrap_counts, bootstrap_means, t95
from core.stories.sets import FROM_FILE
from core.stories.text import spelling_key
from core.warnings import warn

CORRELATIONS = ("pearson", "spearman", "kendall")
FEWEST_GROUPS = 5
"""The number of independent groups of stories that an interval or a test needs."""
MOST_GENERATORS = 100
PEOPLE, ALL_STORIES, UNNAMED = "people", "all stories", "unnamed"
_DRIFT_LEVELS = 8
_BINS = 5
# A story has a kind of error if this share of its raters name it: three of UNION's seven.
_AGREEING_SHARE = 0.4


def resampling_groups(stories: pd.DataFrame) -> np.ndarray:
    """Number the groups of stories that the bootstrap draws together, from 0.

    With very few contexts, only copies of a story are drawn together, and the results hold for those contexts alone.
    """
    has_enough_contexts = stories["context_group"].nunique() >= FEWEST_GROUPS
    return pd.factorize(stories["context_group" if has_enough_contexts else "text_group"])[0]


def expanded_interval(name: str, value: float, resamples: np.ndarray, groups: int) -> dict[str, float]:
    """Return the columns `name`, `name_low` and `name_high`, by the expanded percentile interval (Hesterberg 2015).

    The plain percentile interval is too narrow for few groups. With g groups, this one leaves a share of
    Phi(-sqrt(g / (g - 1)) * t(g - 1)) of the resamples in each tail, which tends to 2.5%.
    """
    from scipy.special import ndtr

    defined = resamples[np.isfinite(resamples)]
    low = high = np.nan
    if groups >= FEWEST_GROUPS and len(defined):
        tail = ndtr(-np.sqrt(groups / (groups - 1)) * t95(groups - 1))
        low, high = np.quantile(defined, [tail, 1 - tail])
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def two_sided_p(resamples: np.ndarray, groups: int) -> float:
    """Return the p-value against zero that goes with `expanded_interval`, or NaN for too few groups."""
    from scipy.special import ndtri, stdtr

    defined = resamples[np.isfinite(resamples)].round(12)
    if groups < FEWEST_GROUPS or not len(defined):
        return np.nan
    rarer_side = (1 + min((defined <= 0).sum(), (defined >= 0).sum())) / (1 + len(defined))
    return min(1.0, 2 * float(stdtr(groups - 1, ndtri(rarer_side) * np.sqrt((groups - 1) / groups))))


def agreement(
    name: str,
    stories: pd.DataFrame,
    scores: pd.DataFrame,
    errors: pd.DataFrame,
    seed: int,
    undirected: Collection[str] = (),
) -> Tables:
    """Compare each metric with the ratings of one set of stories.

    Args:
        name: The name of the set.
        stories: Its stories, indexed by row, with their ratings and groups.
        scores: A column for each metric, indexed by row.
        errors: For each row and kind of error, the share of the raters who named it.
        seed: The seed of the bootstrap.
        undirected: The metrics of which it is not known whether higher is better. They are compared with no other.
    """
    stories = stories.dropna(subset="rating")
    if stories.empty:
        return {}
    if stories["text_group"].nunique() < FEWEST_GROUPS or stories["rating"].nunique() == 1:
        warn(
            f"{name}: correlations need {FEWEST_GROUPS} different rated stories or more, and ratings that are not all "
            "the same.",
            "too_few_ratings",
            about=name,
        )
        return {}
    rated = _RatedStories(stories, scores.reindex(stories.index), seed)
    metrics = [metric for metric in scores if rated.can_correlate(rated.scored_by(metric), metric)]
    for metric in scores.columns.difference(metrics):
        if scores[metric].notna().any():
            warn(
                f"{name}: {metric} has no correlation: too few rated stories have a score, or nothing varies.",
                "no_correlation",
                caution=False,
                about=name,
                cites=metric if metric.startswith(FROM_FILE) else (),
            )
    directed = [metric for metric in metrics if metric not in undirected]
    tables = {
        "correlations": [rated.correlations(metric) | {"has_direction": metric in directed} for metric in metrics],
        "comparisons": [row for pair in combinations(directed, 2) for row in rated.comparison(*pair)],
        "by_error": [row for metric in metrics for row in rated.by_error(metric, errors)],
        "drift": [row for metric in metrics for row in rated.drift(metric)],
        "bins": [row for metric in metrics for row in rated.bins(metric)],
    }
    return {table: pd.DataFrame([{"set": name} | row for row in rows]) for table, rows in tables.items()}


class _RatedStories:
    """The rated stories of a set, their scores, and one set of resamples on which all metrics are compared.

    An argument called `chosen` is a mask over these stories.
    """

    def __init__(self, stories: pd.DataFrame, scores: pd.DataFrame, seed: int) -> None:
        self.rows, self.ratings = stories.index, stories["rating"].to_numpy()
        self.scores = {metric: scores[metric].to_numpy(dtype=float) for metric in scores}
        self.groups = resampling_groups(stories)
        # As (weightings, stories). The first weighting is the stories as they are, and the others are resamples.
        self.counts = np.vstack([np.ones(len(stories)), *bootstrap_counts(len(stories), self.groups, seed=seed)])
        self._cache: dict[tuple[str, bytes], np.ndarray] = {}

    def scored_by(self, metric: str) -> np.ndarray:
        return np.isfinite(self.scores[metric])

    def can_correlate(self, chosen: np.ndarray, *metrics: str) -> bool:
        """Tell whether there are enough of the chosen stories, and both their ratings and their scores vary."""
        sides = [self.ratings, *(self.scores[metric] for metric in metrics)]
        return self._group_count(chosen) >= FEWEST_GROUPS and all(np.ptp(side[chosen]) > 0 for side in sides)

    def _group_count(self, chosen: np.ndarray) -> int:
        return len(np.unique(self.groups[chosen]))

    def _with_interval(self, name: str, values: np.ndarray, chosen: np.ndarray) -> dict[str, float]:
        """Return a figure and its interval, from its value under each weighting."""
        return expanded_interval(name, values[0], values[1:], self._group_count(chosen))

    def _scores_and_ratings(self, metric: str, chosen: np.ndarray) -> np.ndarray:
        return np.array([self.scores[metric][chosen], self.ratings[chosen]])

    def _resampled_correlations(self, metric: str, chosen: np.ndarray) -> np.ndarray:
        """Return a metric's correlations with the ratings, as (CORRELATIONS, weightings)."""
        key = (metric, chosen.tobytes())
        if key not in self._cache:
            both, counts = self._scores_and_ratings(metric, chosen), self.counts[:, chosen]
            self._cache[key] = np.array(
                [pearson(both, counts)[:, 0, 1], spearman(both, counts)[:, 0, 1], kendall(both[0], both[1], counts)]
            )
        return self._cache[key]

    def correlations(self, metric: str) -> dict[str, Any]:
        """Return a metric's three correlations. SciPy's p-values serve only where the stories are independent."""
        from scipy import stats

        chosen = self.scored_by(metric)
        groups, resampled = self._group_count(chosen), self._resampled_correlations(metric, chosen)
        row: dict[str, Any] = {"metric": metric, "stories": int(chosen.sum())}
        tests = stats.pearsonr, stats.spearmanr, stats.kendalltau
        for name, values, test in zip(CORRELATIONS, resampled, tests, strict=True):
            exact = test(*self._scores_and_ratings(metric, chosen))
            row |= expanded_interval(name, exact.statistic, values[1:], groups)
            row[f"{name}_p"] = exact.pvalue if groups == chosen.sum() else two_sided_p(values[1:], groups)
        return row

    def comparison(self, metric: str, other: str) -> list[dict[str, Any]]:
        """Return the differences of two metrics' correlations, both ways round, on the stories that both score."""
        chosen = self.scored_by(metric) & self.scored_by(other)
        if not self.can_correlate(chosen, metric, other):
            return []
        differences = self._resampled_correlations(metric, chosen) - self._resampled_correlations(other, chosen)
        return [
            {"metric": first, "other": second, "measure": name, "stories": int(chosen.sum())}
            | self._with_interval("difference", sign * values, chosen)
            | {"p_value": two_sided_p(values[1:], self._group_count(chosen))}
            for name, values in zip(CORRELATIONS, differences, strict=True)
            for first, second, sign in ((metric, other, 1), (other, metric, -1))
        ]

    def by_error(self, metric: str, errors: pd.DataFrame) -> list[dict[str, Any]]:
        """Return Pearson's r on the stories with each kind of error, together with those that have none."""
        scored = self.scored_by(metric)
        sound = scored & self.rows.isin(errors["row"][(errors["error"] == "") & (errors["share"] == 1)])
        agreed = errors[(errors["error"] != "") & (errors["share"] >= _AGREEING_SHARE)]
        rows = []
        for error, named in agreed.groupby("error"):
            faulty = scored & self.rows.isin(named["row"])
            chosen = sound | faulty
            if sound.any() and faulty.sum() >= FEWEST_GROUPS and self.can_correlate(chosen, metric):
                values = pearson(self._scores_and_ratings(metric, chosen), self.counts[:, chosen])[:, 0, 1]
                row = {"metric": metric, "error": error, "stories": int(faulty.sum()), "sound": int(sound.sum())}
                rows.append(row | self._with_interval("pearson", values, chosen))
        return rows

    def drift(self, metric: str) -> list[dict[str, Any]]:
        """Return Pearson's r with the stories weighted towards each level of quality (Guan and Huang 2020).

        The ratings are scaled from 0 to 7, and a story rated k has the weight 1 / (1 + |k - level|).
        """
        chosen = self.scored_by(metric)
        ratings, rows = self.ratings[chosen], []
        scaled = (_DRIFT_LEVELS - 1) * (ratings - ratings.min()) / np.ptp(ratings)
        for level in range(_DRIFT_LEVELS):
            weights = 1 / (1 + np.abs(scaled - level))
            values = pearson(self._scores_and_ratings(metric, chosen), self.counts[:, chosen] * weights)[:, 0, 1]
            row = {"metric": metric, "level": level, "mean_rating": float(np.average(ratings, weights=weights))}
            rows.append(row | self._with_interval("pearson", values, chosen))
        return rows

    def bins(self, metric: str) -> list[dict[str, Any]]:
        """Return the mean rating of each fifth of the stories, by score. Few stories make fewer bins, of about five."""
        scored = self.scored_by(metric)
        bin_count = min(_BINS, max(1, scored.sum() // _BINS))
        bin_of = np.ceil(bin_count * pd.Series(self.scores[metric]).rank(pct=True)).to_numpy()
        rows = []
        for number in np.unique(bin_of[scored]):
            chosen = bin_of == number
            with np.errstate(invalid="ignore"):
                means = self.counts[:, chosen] @ self.ratings[chosen] / self.counts[:, chosen].sum(1)
            row = {"metric": metric, "stories": int(chosen.sum()), "score": float(self.scores[metric][chosen].mean())}
            rows.append(row | self._with_interval("mean_rating", means, chosen))
        return rows


def _generator_names(name: str, generators: pd.Series) -> pd.Series:
    """Return the name under which each story's generator is ranked."""
    commonest = generators.groupby(generators.map(spelling_key)).transform(lambda spellings: spellings.mode().iloc[0])
    respelled = generators[generators != commonest]
    if len(respelled):
        example = f"'{respelled.iloc[0]}'"
        message = f"{name}: generators that differ only in spelling, such as {example}, are ranked as one."
        warn(message, "generators_merged", caution=False, about=name, cites=example)
    if commonest.nunique() > MOST_GENERATORS:
        message = f"{name} names more than {MOST_GENERATORS} generators, so they are not ranked. Check that column."
        warn(message, "too_many_generators", about=name)
        return pd.Series(ALL_STORIES, generators.index)
    return commonest.replace("", UNNAMED if commonest.any() else ALL_STORIES)


def ranked_generators(name: str, stories: pd.DataFrame, scores: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Rank the generators by the ratings and by each metric, for which higher must be better.

    `agreement` describes the arguments.
    """
    is_blank = (stories["story"] == "") & (stories["generator"] == "")
    metrics = scores.reindex(stories.index).assign(**{PEOPLE: stories["rating"]})
    if is_blank.mean() < 0.5:  # A few rows with numbers but no story or generator are a spreadsheet's totals.
        metrics.loc[is_blank] = np.nan
    generators, groups = _generator_names(name, stories["generator"]), resampling_groups(stories)
    return pd.DataFrame(
        {"set": name, "metric": metric} | row
        for metric, values in metrics.items()
        if values.notna().any()
        for row in _ranking(values, generators, groups, seed)
    )


def _ranking(values: pd.Series, generators: pd.Series, groups: np.ndarray, seed: int) -> list[dict[str, Any]]:
    """Return each generator's mean value, the best first, with a test against the next.

    Whole contexts are resampled, so the test is paired for generators that were given the same contexts.
    """
    names = generators[values.notna()].unique()
    is_member = np.array([(generators == name) & values.notna() for name in names])
    means = np.array([values[members].mean() for members in is_member])
    group_counts = [len(np.unique(groups[members])) for members in is_member]
    resampled = bootstrap_means(np.vstack([is_member * values.fillna(0).to_numpy(), is_member]), groups, seed=seed)
    with np.errstate(invalid="ignore"):
        resampled_means = resampled[:, : len(names)] / resampled[:, len(names) :]

    order, rows = np.argsort(-means, kind="stable"), []
    for this, following in zip(order, [*order[1:], None], strict=True):
        row = {"generator": names[this], "stories": int(is_member[this].sum())}
        row |= expanded_interval("mean", means[this], resampled_means[:, this], group_counts[this])
        row |= {"rank": int((means > means[this]).sum()) + 1, "p_next": np.nan}
        if following is not None:
            differences = resampled_means[:, this] - resampled_means[:, following]
            row["p_next"] = two_sided_p(differences, min(group_counts[this], group_counts[following]))
        rows.append(row)
    return rows
