"""Intervals, tests and resampling, for every analysis. Every interval in the product is a 95% one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

RESAMPLES = 1000
Z95 = 1.959964
_BLOCK_CELLS = 4_000_000


def t95(freedom: Any) -> Any:
    """Return the number of standard errors in half an interval, by Student's t with these degrees of freedom."""
    from scipy.special import stdtrit

    return stdtrit(freedom, 0.975)


def sign_test(hits: np.ndarray, other_hits: np.ndarray, groups: np.ndarray | None = None) -> float:
    """Return the one-sided exact p-value for "the first classifier is right more often" (McNemar 1947).

    Args:
        hits: For each row, whether the first classifier is right.
        other_hits: The same for the second classifier, on the same rows.
        groups: Rows with the same number count once, for the classifier that gets more of them right.
    """
    from scipy.special import bdtr

    differences = group_sums(np.subtract(hits, other_hits, dtype=float), groups)
    wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
    return float(bdtr(losses, wins + losses, 0.5)) if wins + losses else 1.0


def group_sums(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Sum the values of each group. Without groups, every row is its own."""
    return values if groups is None else np.bincount(np.unique(groups, return_inverse=True)[1], values)


def effective_rows(hits: np.ndarray, groups: np.ndarray | None) -> float:
    """Return the number of independent rows whose mean would be as certain as the mean of `hits`.

    That is p (1 - p) over the variance of p between groups, reduced for the degrees of freedom of that variance (Korn
    and Graubard 1998). Where the groups show no variance, each counts as a single row.
    """
    if groups is None:
        return len(hits)
    rate, sizes = hits.mean(), group_sums(np.ones(len(hits)), groups)
    as_single_rows = float(len(hits) ** 2 / np.square(sizes).sum())
    variance = np.square(group_sums(hits - rate, groups)).sum() / len(hits) ** 2
    if len(sizes) < 2 or variance < 1e-15:
        return as_single_rows
    estimate = rate * (1 - rate) / variance * (Z95 / t95(len(sizes) - 1)) ** 2
    return float(np.clip(estimate, as_single_rows, len(hits)))


def wilson(rate: float, count: float) -> tuple[float, float]:
    """Return Wilson's (1927) interval for a proportion `rate` of `count` independent rows.

    It keeps a width at 0 and 1, where a bootstrap has none. `accuracy_interval` allows for groups of rows.
    """
    shrink = 1 + Z95**2 / count
    centre = (rate + Z95**2 / (2 * count)) / shrink
    half = Z95 * np.sqrt(rate * (1 - rate) / count + Z95**2 / (4 * count**2)) / shrink
    return max(0.0, float(min(centre - half, rate))), min(1.0, float(max(centre + half, rate)))


def bootstrap_counts(rows: int, groups: np.ndarray | None = None, *, seed: int = 0) -> Iterator[np.ndarray]:
    """Yield bootstrap resamples (Efron 1979), as blocks of (resamples, rows) that say how often each row is drawn.

    Args:
        rows: The number of rows.
        groups: Rows with the same number are drawn together.
        seed: One seed always gives the same resamples, so differences and ratios between statistics are paired.
    """
    rng, units = np.random.default_rng(seed), rows
    if groups is not None:
        distinct, groups = np.unique(groups, return_inverse=True)
        units = len(distinct)
    block = max(1, _BLOCK_CELLS // rows)
    for start in range(0, RESAMPLES, block):
        draws = rng.integers(units, size=(min(block, RESAMPLES - start), units))
        counts = np.array([np.bincount(draw, minlength=units) for draw in draws], dtype=np.float32)
        yield counts if groups is None else counts.take(groups, axis=1)


def bootstrap_means(values: np.ndarray, groups: np.ndarray | None = None, *, seed: int = 0) -> np.ndarray:
    """Return the means of `values`, which is (series, rows), on each resample, as (RESAMPLES, series).

    `groups` and `seed` are those of `bootstrap_counts`.
    """
    sums = np.vstack([np.atleast_2d(values), np.ones(values.shape[-1])], dtype=np.float32).T
    if groups is not None:
        order = np.argsort(groups, kind="stable")
        sums = np.add.reduceat(sums[order], np.unique(groups[order], return_index=True)[1])
    totals = np.concatenate([counts @ sums for counts in bootstrap_counts(len(sums), seed=seed)], dtype=np.float64)
    return totals[:, :-1] / totals[:, -1:]


def interval(samples: np.ndarray) -> np.ndarray:
    """Return the low and the high end of the percentile interval, over the first axis."""
    return np.percentile(samples, [2.5, 97.5], axis=0)


def with_interval(name: str, value: float, resamples: np.ndarray) -> dict[str, float]:
    """Return the columns `name`, `name_low` and `name_high`. Resamples with no finite value are left out."""
    defined = resamples[np.isfinite(resamples)]
    low, high = interval(defined if len(defined) else resamples)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def accuracy_interval(hits: np.ndarray, groups: np.ndarray | None = None) -> tuple[float, float]:
    """Return Wilson's interval for the share of hits, with the effective number of rows that `groups` leaves."""
    if np.isnan(hits).all():  # a regression has no hits
        return np.nan, np.nan
    return wilson(hits.mean(), effective_rows(hits, groups))


def shuffled_by_group(rows: int, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Return a random order of the rows with each group's rows side by side, so that a prefix is a sample of groups."""
    if groups is None:
        return rng.permutation(rows)
    distinct, groups = np.unique(groups, return_inverse=True)
    return np.argsort(rng.permutation(len(distinct))[groups], kind="stable")


def margin_over_rows_and_draws(by_rows: Any, by_draws: Any, independent_rows: int, draws: int) -> Any:
    """Return half the width of an interval that covers two sources of variance: the test rows, and repeated draws.

    The variances are added, and the degrees of freedom are those of Satterthwaite (1946).
    """
    freedom = (by_rows + by_draws) ** 2 / (by_rows**2 / independent_rows + by_draws**2 / max(draws - 1, 1))
    return t95(freedom) * np.sqrt(by_rows + by_draws)


def jackknife_deviations(left_out: np.ndarray) -> np.ndarray:
    """Return sqrt((g - 1) / g) * (x - mean(x)), where x is a statistic with each of g groups left out in turn.

    `left_out` is (g, ...). The squares add up to the variance of the delete-a-group jackknife (Kott 2001).
    """
    return (left_out - left_out.mean(axis=0)) * np.sqrt(1 - 1 / len(left_out))


def jackknife_margin(left_out: np.ndarray) -> np.ndarray:
    """Return half the width of the jackknife's interval. `left_out` is as in `jackknife_deviations`."""
    return t95(len(left_out) - 1) * np.sqrt(np.square(jackknife_deviations(left_out)).sum(axis=0))
