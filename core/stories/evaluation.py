"""From scores to findings: each metric's agreement with people's ratings, and the ranking of the generators.

Resamples draw whole contexts.
"""

from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.probes.correlation import kendall, pearson, spearman
from core.probes.statistics import bootstrap_counts, bootstrap_means, with_interval
from core.warnings import warn

MEASURES = ("pearson", "spearman", "kendall")
FEWEST_RATED = 5
FEWEST_CONTEXTS = 5
DRIFT_LEVELS = 8
_BINS = 5
# Three of seven raters.
_AGREEING_SHARE = 0.4
PEOPLE, ALL_STORIES, UNNAMED = "people", "all stories", "unnamed"
_FEWEST_FOR_AN_INTERVAL = 5
MOST_GENERATORS = 100


def _contexts(stories: pd.DataFrame) -> np.ndarray | None:
    """The groups that resamples draw whole. Stories of very few contexts are drawn one by one."""
    return pd.factorize(stories["context"])[0] if stories["context"].nunique() >= FEWEST_CONTEXTS else None


def _two_sided_p(differences: np.ndarray) -> float:
    """Twice the share of resamples on the rarer side of zero."""
    known = differences[np.isfinite(differences)].round(12)
    return min(1.0, 2 * (1 + int(min((known <= 0).sum(), (known >= 0).sum()))) / (1 + len(known)))


def agreement(name: str, stories: pd.DataFrame, scores: pd.DataFrame, errors: pd.DataFrame, seed: int) -> Tables:
    """`stories` and `scores`, which has a column a metric, are indexed by row."""
    stories = stories.dropna(subset="rating")
    if stories.empty:
        return {}
    if len(stories) < FEWEST_RATED or stories["rating"].nunique() == 1:
        warn(f"{name}: correlations need {FEWEST_RATED} rated stories or more, and ratings that are not all the same.")
        return {}
    rated = _Rated(stories, scores.reindex(stories.index), seed)
    metrics = [metric for metric in scores if rated.varies(rated.known(metric), metric)]
    for metric in scores.columns.difference(metrics):
        if scores[metric].notna().any():
            warn(f"{name}: {metric} has no correlation: too few rated stories have a score, or nothing varies.")
    rows = {
        "correlations": [rated.correlations(metric) for metric in metrics],
        "comparisons": [line for pair in combinations(metrics, 2) for line in rated.comparison(*pair)],
        "by_error": [line for metric in metrics for line in rated.by_error(metric, errors)],
        "drift": [line for metric in metrics for line in rated.drift(metric)],
        "bins": [line for metric in metrics for line in rated.bins(metric)],
    }
    return {table: pd.DataFrame([{"set": name} | line for line in lines]) for table, lines in rows.items()}


class _Rated:
    def __init__(self, stories: pd.DataFrame, scores: pd.DataFrame, seed: int) -> None:
        self.rows, self.ratings = stories.index, stories["rating"].to_numpy()
        self.scores = {metric: scores[metric].to_numpy(dtype=float) for metric in scores}
        # The first weighting is the rows as they are, and the others are resamples.
        self.counts = np.vstack([np.ones(len(stories)), *bootstrap_counts(len(stories), _contexts(stories), seed=seed)])
        self._measured: dict[tuple[str, bytes], np.ndarray] = {}

    def known(self, metric: str) -> np.ndarray:
        return np.isfinite(self.scores[metric])

    def varies(self, rows: np.ndarray, *metrics: str) -> bool:
        sides = [self.ratings, *(self.scores[metric] for metric in metrics)]
        return rows.sum() >= FEWEST_RATED and all(np.ptp(side[rows]) > 0 for side in sides)

    def measured(self, metric: str, rows: np.ndarray) -> np.ndarray:
        """The correlations of a metric with the ratings, as (weightings, MEASURES)."""
        if (key := (metric, rows.tobytes())) not in self._measured:
            both, counts = self.columns(metric, rows), self.counts[:, rows]
            found = pearson(both, counts)[:, 0, 1], spearman(both, counts)[:, 0, 1], kendall(both[0], both[1], counts)
            self._measured[key] = np.column_stack(found)
        return self._measured[key]

    def columns(self, metric: str, rows: np.ndarray) -> np.ndarray:
        return np.array([self.scores[metric][rows], self.ratings[rows]])

    def correlations(self, metric: str) -> dict[str, Any]:
        from scipy import stats

        rows = self.known(metric)
        line: dict[str, Any] = {"metric": metric, "stories": int(rows.sum())}
        tests = stats.pearsonr, stats.spearmanr, stats.kendalltau
        for measure, values, test in zip(MEASURES, self.measured(metric, rows).T, tests, strict=True):
            found = test(*self.columns(metric, rows))
            line |= with_interval(measure, found.statistic, values[1:]) | {f"{measure}_p": found.pvalue}
        return line

    def comparison(self, metric: str, other: str) -> list[dict[str, Any]]:
        """Two metrics are compared on the stories that both score, and on the same resamples."""
        if not self.varies(rows := self.known(metric) & self.known(other), metric, other):
            return []
        differences = self.measured(metric, rows) - self.measured(other, rows)
        return [
            {"metric": first, "other": second, "measure": measure, "stories": int(rows.sum())}
            | with_interval("difference", sign * values[0], sign * values[1:])
            | {"p_value": _two_sided_p(values[1:])}
            for measure, values in zip(MEASURES, differences.T, strict=True)
            for first, second, sign in ((metric, other, 1), (other, metric, -1))
        ]

    def by_error(self, metric: str, errors: pd.DataFrame) -> list[dict[str, Any]]:
        """Pearson's r on the stories with one kind of error, together with those in which no rater found any."""
        sound = self.rows.isin(errors["row"][(errors["error"] == "") & (errors["share"] == 1)]) & self.known(metric)
        lines = []
        for error, own in errors[(errors["error"] != "") & (errors["share"] >= _AGREEING_SHARE)].groupby("error"):
            faulty = self.rows.isin(own["row"]) & self.known(metric)
            if sound.any() and faulty.sum() >= FEWEST_RATED and self.varies(rows := sound | faulty, metric):
                values = pearson(self.columns(metric, rows), self.counts[:, rows])[:, 0, 1]
                names = {"metric": metric, "error": error, "stories": int(faulty.sum()), "sound": int(sound.sum())}
                lines.append(names | with_interval("pearson", values[0], values[1:]))
        return lines

    def drift(self, metric: str) -> list[dict[str, Any]]:
        """Ratings are scaled from 0 to 7, and a story rated k counts 1 / (1 + |k - level|) at each level."""
        rows = self.known(metric)
        ratings, lines = self.ratings[rows], []
        scaled = (DRIFT_LEVELS - 1) * (ratings - ratings.min()) / np.ptp(ratings)
        for level in range(DRIFT_LEVELS):
            bias = 1 / (1 + np.abs(scaled - level))
            values = pearson(self.columns(metric, rows), self.counts[:, rows] * bias)[:, 0, 1]
            names = {"metric": metric, "level": level, "mean_rating": float(np.average(ratings, weights=bias))}
            lines.append(names | with_interval("pearson", values[0], values[1:]))
        return lines

    def bins(self, metric: str) -> list[dict[str, Any]]:
        """The mean rating of each fifth of the stories, by score. Few stories make fewer parts, of about five."""
        rows, lines = np.flatnonzero(self.known(metric)), []
        parts = min(_BINS, max(1, len(rows) // _BINS))
        fifth = np.ceil(parts * pd.Series(self.scores[metric][rows]).rank(pct=True)).to_numpy()
        for own in (rows[fifth == each] for each in np.unique(fifth)):
            with np.errstate(invalid="ignore"):
                means = self.counts[:, own] @ self.ratings[own] / self.counts[:, own].sum(1)
            names = {"metric": metric, "stories": len(own), "score": float(self.scores[metric][own].mean())}
            lines.append(names | with_interval("mean_rating", means[0], means[1:]))
        return lines


def _one_spelling(name: str, generators: pd.Series) -> pd.Series:
    commonest = generators.groupby(generators.str.casefold()).transform(lambda own: own.mode().iloc[0])
    if len(merged := generators[generators != commonest]):
        warn(f"{name}: generators that differ only in case, such as '{merged.iloc[0]}', are ranked as one.")
    return commonest


def ranked_generators(name: str, stories: pd.DataFrame, scores: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Resamples draw whole contexts, so generators that were given the same ones are compared in pairs."""
    if "story" in stories and (is_total := (stories["story"] == "") & (stories["generator"] == "")).mean() < 0.5:
        stories = stories.assign(rating=stories["rating"].mask(is_total))  # as in the last row of a spreadsheet
    generators = _one_spelling(name, stories["generator"])
    generators = generators.replace("", UNNAMED if generators.any() else ALL_STORIES)
    if generators.nunique() > MOST_GENERATORS:
        generators[:] = ALL_STORIES
    lines = []
    for metric, values in scores.reindex(stories.index).assign(**{PEOPLE: stories["rating"]}).items():
        members = {each: own for each in generators.unique() if (own := (generators == each) & values.notna()).any()}
        if not members:
            continue
        inside = np.array(list(members.values()), dtype=float)
        sums = bootstrap_means(np.vstack([inside * values.fillna(0).to_numpy(), inside]), _contexts(stories), seed=seed)
        with np.errstate(invalid="ignore"):
            drawn = sums[:, : len(members)] / sums[:, len(members) :]
        drawn[:, inside.sum(1) < _FEWEST_FOR_AN_INTERVAL] = np.nan
        means = np.array([values[own].mean() for own in members.values()])
        order = np.argsort(-means, kind="stable")
        ahead = {first: drawn[:, first] - drawn[:, second] for first, second in pairwise(order)}
        for at in order:
            is_tested = at in ahead and np.isfinite(ahead[at]).any()
            lines.append(
                {"set": name, "metric": metric, "generator": list(members)[at], "stories": int(inside[at].sum())}
                | with_interval("mean", means[at], drawn[:, at])
                | {
                    "rank": int((means > means[at]).sum()) + 1,
                    "p_next": _two_sided_p(ahead[at]) if is_tested else np.nan,
                }
            )
    return pd.DataFrame(lines)
