"""Correlations under many weightings of the rows at once. A bootstrap resample is a weighting by counts."""

import numpy as np

from core.probes.statistics import RESAMPLES

MEASURES = ("pearson", "spearman", "kendall")
_BLOCK_CELLS = 4_000_000


def resampled_counts(groups: np.ndarray, seed: int) -> np.ndarray:
    """(RESAMPLES, rows): how often each row is drawn, when whole groups are drawn."""
    distinct, codes = np.unique(groups, return_inverse=True)
    even = np.full(len(distinct), 1 / len(distinct))
    return np.random.default_rng(seed).multinomial(len(distinct), even, RESAMPLES)[:, codes].astype(np.float64)


def pearson(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of `weights`. NaN where either side is constant."""
    with np.errstate(invalid="ignore", divide="ignore"):
        share = weights / weights.sum(1, keepdims=True)
        # Measured from a row that counts, so that a constant side is exactly zero.
        first = weights.argmax(1)[:, None]
        x, y = (v - np.take_along_axis(np.broadcast_to(v, weights.shape), first, 1) for v in (x, y))
        x, y = (v - (share * v).sum(1, keepdims=True) for v in (x, y))
        return (share * x * y).sum(1) / np.sqrt((share * x * x).sum(1) * (share * y * y).sum(1))


def _tie_sizes(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(weightings, distinct values in order), and which of these each row has."""
    order = np.argsort(values, kind="stable")
    starts = np.unique(values[order], return_index=True)[1]
    return np.add.reduceat(counts[:, order], starts, axis=1), np.unique(values, return_inverse=True)[1]


def _ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    sizes, level = _tie_sizes(values, counts)
    return (sizes.cumsum(1) - sizes / 2)[:, level]


def spearman(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return pearson(_ranks(x, counts), _ranks(y, counts), counts)


def kendall(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Tau-b."""
    agreeing, block = np.zeros(len(counts)), max(1, _BLOCK_CELLS // len(x))
    for start in range(0, len(x), block):
        part = slice(start, start + block)
        signs = np.sign(x[:, None] - x[part]) * np.sign(y[:, None] - y[part])
        agreeing += (counts @ signs * counts[:, part]).sum(1)
    untied = [counts.sum(1) ** 2 - (_tie_sizes(values, counts)[0] ** 2).sum(1) for values in (x, y)]
    with np.errstate(invalid="ignore", divide="ignore"):
        return agreeing / np.sqrt(untied[0] * untied[1])


def all_three(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(weightings, MEASURES)"""
    return np.column_stack([measure(x, y, counts) for measure in (pearson, spearman, kendall)])


def bounds(samples: np.ndarray) -> tuple[float, float]:
    """The 95% interval of the resamples that have a value."""
    known = samples[np.isfinite(samples)]
    low, high = np.percentile(known, [2.5, 97.5]) if len(known) else (np.nan, np.nan)
    return float(low), float(high)


def two_sided_p(differences: np.ndarray) -> float:
    """Twice the share of resamples on the rarer side of zero."""
    known = differences[np.isfinite(differences)].round(12)
    return min(1.0, 2 * (1 + int(min((known <= 0).sum(), (known >= 0).sum()))) / (1 + len(known)))
