"""Intervals and tests. Every interval in the product is a 95% one."""

import numpy as np

RESAMPLES = 1000
Z95 = 1.959964
_BLOCK_CELLS = 4_000_000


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


def bootstrap_means(values: np.ndarray, groups: np.ndarray | None = None, *, seed: int = 0) -> np.ndarray:
    """Means of (series, rows) over resampled rows or groups: (RESAMPLES, series).

    All series share each resample, so differences and ratios between them are paired.
    """
    sums = np.vstack([np.atleast_2d(values), np.ones(values.shape[-1])], dtype=np.float32).T
    if groups is not None:
        order = np.argsort(groups, kind="stable")
        sums = np.add.reduceat(sums[order], np.unique(groups[order], return_index=True)[1])
    rng, units = np.random.default_rng(seed), len(sums)
    totals = []
    block = max(1, _BLOCK_CELLS // units)
    for start in range(0, RESAMPLES, block):
        draws = rng.integers(units, size=(min(block, RESAMPLES - start), units))
        totals.append(np.array([np.bincount(draw, minlength=units) for draw in draws], dtype=np.float32) @ sums)
    stacked = np.concatenate(totals).astype(np.float64)
    return stacked[:, :-1] / stacked[:, -1:]


def interval(samples: np.ndarray) -> np.ndarray:
    """Low and high over the first axis."""
    return np.percentile(samples, [2.5, 97.5], axis=0)


def accuracy_interval(hits: np.ndarray, groups: np.ndarray | None = None) -> tuple[float, float]:
    if groups is None:
        return wilson(hits.mean(), len(hits))
    low, high = interval(bootstrap_means(hits, groups))[:, 0]
    return float(low), float(high)
