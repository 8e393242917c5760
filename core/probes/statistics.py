"""Intervals, tests and resampling, for every analysis. Every interval in the product is a 95% one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

RESAMPLES = 1000
Z95 = 1.959964
_BLOCK_CELLS = 4_000_000


def t95(freedom: Any) -> Any:
    """The number of standard errors in half an interval, by Student's t with these degrees of freedom."""
    from scipy.special import stdtrit

    return stdtrit(freedom, 0.975)


def sign_test(hits: np.ndarray, other_hits: np.ndarray) -> float:
    """One-sided exact McNemar p-value for "the first is right more often" on the same rows."""
    from scipy.special import bdtr

    wins, losses = int((hits & ~other_hits).sum()), int((~hits & other_hits).sum())
    return float(bdtr(losses, wins + losses, 0.5)) if wins + losses else 1.0


def wilson(rate: float, count: int) -> tuple[float, float]:
    """The interval of a proportion. It keeps a width at 0 and 1, where a bootstrap has none."""
    shrink = 1 + Z95**2 / count
    centre = (rate + Z95**2 / (2 * count)) / shrink
    half = Z95 * np.sqrt(rate * (1 - rate) / count + Z95**2 / (4 * count**2)) / shrink
    return max(0.0, float(min(centre - half, rate))), min(1.0, float(max(centre + half, rate)))


def bootstrap_counts(rows: int, groups: np.ndarray | None = None, *, seed: int = 0) -> Iterator[np.ndarray]:
    """The bootstrap of Efron (1979), as blocks of (resamples, rows) that say how often each row is drawn.

    Rows that share a number in `groups`, counted from 0, are drawn together. One seed always gives the same
    resamples, so differences and ratios between statistics are paired.
    """
    rng, units = np.random.default_rng(seed), rows if groups is None else groups.max() + 1
    block = max(1, _BLOCK_CELLS // rows)
    for start in range(0, RESAMPLES, block):
        draws = rng.integers(units, size=(min(block, RESAMPLES - start), units))
        counts = np.array([np.bincount(draw, minlength=units) for draw in draws], dtype=np.float32)
        yield counts if groups is None else counts.take(groups, axis=1)


def bootstrap_means(values: np.ndarray, groups: np.ndarray | None = None, *, seed: int = 0) -> np.ndarray:
    """The means of (series, rows) over resampled rows or groups, as (RESAMPLES, series)."""
    sums = np.vstack([np.atleast_2d(values), np.ones(values.shape[-1])], dtype=np.float32).T
    if groups is not None:
        order = np.argsort(groups, kind="stable")
        sums = np.add.reduceat(sums[order], np.unique(groups[order], return_index=True)[1])
    totals = np.concatenate([counts @ sums for counts in bootstrap_counts(len(sums), seed=seed)], dtype=np.float64)
    return totals[:, :-1] / totals[:, -1:]


def interval(samples: np.ndarray) -> np.ndarray:
    """The low and the high end of the percentile interval, over the first axis."""
    return np.percentile(samples, [2.5, 97.5], axis=0)


def with_interval(name: str, value: float, resamples: np.ndarray) -> dict[str, float]:
    """The columns `name`, `name_low` and `name_high`. Resamples on which the figure is undefined are left out."""
    defined = resamples[np.isfinite(resamples)]
    low, high = interval(defined if len(defined) else resamples)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def accuracy_interval(hits: np.ndarray, groups: np.ndarray | None = None) -> tuple[float, float]:
    if np.isnan(hits).all():  # scores have no hits
        return np.nan, np.nan
    if groups is None:
        return wilson(hits.mean(), len(hits))
    low, high = interval(bootstrap_means(hits, groups))[:, 0]
    return float(low), float(high)


def jackknife_deviations(left_out: np.ndarray) -> np.ndarray:
    """From a figure with each of g groups left out in turn, (g, ...), the terms sqrt((g - 1) / g) * (x - mean(x)).

    Their squares add up to the variance of the delete-a-group jackknife (Kott 2001).
    """
    return (left_out - left_out.mean(axis=0)) * np.sqrt(1 - 1 / len(left_out))


def jackknife_margin(left_out: np.ndarray) -> np.ndarray:
    """Half the width of the jackknife's interval."""
    return t95(len(left_out) - 1) * np.sqrt(np.square(jackknife_deviations(left_out)).sum(axis=0))
