"""Logistic regression on sparse features such as TF-IDF, in time and memory that allow a thousand classes."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from core.probes import logistic
from core.probes.designs import Sparse
from core.probes.features import Features

_ABSENT_LOGIT = -1e3


def merging_basis(features: Any) -> Any:
    """Return a sparse orthonormal basis, of (features, fewer), that spans the rows of a sparse matrix.

    Most bigrams occur in a single row. An L2 penalty keeps the weights of one row's such features proportional to their
    values, so one feature can stand for them all, and the solution stays exactly the same.
    """
    from scipy import sparse

    columns = sparse.csc_array(features)
    columns.eliminate_zeros()
    counts = np.diff(columns.indptr)
    shared, single = np.flatnonzero(counts > 1), np.flatnonzero(counts == 1)
    values, rows = columns.data[columns.indptr[single]], columns.indices[columns.indptr[single]]
    merged = np.unique(rows, return_inverse=True)[1]
    lengths = np.sqrt(np.bincount(merged, np.square(values)))
    places = np.r_[shared, single], np.r_[np.arange(len(shared)), len(shared) + merged]
    entries = np.r_[np.ones(len(shared)), values / lengths[merged]].astype(np.float32)
    return sparse.csr_array((entries, places), shape=(len(counts), len(shared) + len(lengths)))


def logistic_path(
    features: Any, labels: np.ndarray, classes: int, is_balanced: bool, grid: Iterable[float]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the weights, as (classes, features), and the intercepts of a logistic regression for each C in `grid`.

    Args:
        features: A sparse matrix of (rows, features).
        labels: Each row's class, from 0.
        classes: The number of classes. One without a row gets a very low logit.
        is_balanced: Whether each class weighs the same in the loss.
        grid: The inverse penalties, as in scikit-learn. Each fit starts from the one before.
    """
    basis = merging_basis(features)
    design, probe = Sparse(features @ basis), None
    rows = Features(np.zeros(0), labels, classes, is_balanced=is_balanced)
    is_seen = np.bincount(labels, minlength=classes) > 0
    for C in grid:
        probe = logistic.fit(design, rows, C=C, start=probe)
        weights = (basis @ probe.weights[:, :, 0].T.astype(np.float32, order="C")).T
        yield weights, np.where(is_seen, probe.intercepts, _ABSENT_LOGIT)
