"""Correlations under many weightings of the rows at once. A bootstrap resample is a weighting by counts.

SciPy gives the same numbers on repeated rows, but takes about a second for each thousand resamples. `columns` is
(columns, rows), the weights are (weightings, rows), and a correlation with a constant column is NaN.
"""

import numpy as np

_BLOCK_CELLS = 4_000_000


@np.errstate(invalid="ignore", divide="ignore")
def pearson(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return Pearson's r, as (weightings, columns, columns). Each weighting may also have its own columns."""
    columns = np.broadcast_to(columns, (len(weights), *columns.shape[-2:]))
    shares = weights / weights.sum(axis=1, keepdims=True, dtype=np.float64)
    # Values are measured from a row that counts, so that a constant column is exactly zero.
    centred = columns - np.take_along_axis(columns, weights.argmax(axis=1)[:, None, None], axis=2)
    centred -= centred @ shares[:, :, None]
    covariance = (centred * shares[:, None]) @ centred.mT
    spread = np.sqrt(np.einsum("wcc->wc", covariance))
    return np.clip(covariance / spread[:, :, None] / spread[:, None], -1, 1)


def _tie_sizes(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how often each distinct value is drawn, as (weightings, sorted values), and each row's value's place."""
    order = np.argsort(values, kind="stable")
    starts = np.unique(values[order], return_index=True)[1]
    sizes = np.add.reduceat(counts.take(order, axis=1), starts, axis=1, dtype=np.float64)
    return sizes, np.unique(values, return_inverse=True)[1]


def spearman(columns: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return Spearman's rho, as (weightings, columns, columns). Ties share their mean rank."""
    ties = (_tie_sizes(column, counts) for column in columns)
    return pearson(
        np.stack([(sizes.cumsum(1) - sizes / 2).take(level, axis=1) for sizes, level in ties], axis=1), counts
    )


@np.errstate(invalid="ignore", divide="ignore")
def kendall(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return Kendall's tau-b of two columns, for each weighting."""
    agreeing, block = np.zeros(len(counts)), max(1, _BLOCK_CELLS // len(x))
    for start in range(0, len(x), block):
        part = slice(start, start + block)
        signs = np.sign(x[:, None] - x[part]) * np.sign(y[:, None] - y[part])
        agreeing += (counts @ signs * counts[:, part]).sum(1)
    untied = [counts.sum(1) ** 2 - (_tie_sizes(values, counts)[0] ** 2).sum(1) for values in (x, y)]
    return agreeing / np.sqrt(untied[0] * untied[1])
