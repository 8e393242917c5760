"""Rank every candidate dimension at once, by how much the loss would fall if it were added.

Rao's score statistic: the loss gradient against the part of a candidate that the chosen dimensions do not explain,
squared, over its curvature. One pass over the matrix a step replaces one refit a candidate.
"""

import numpy as np

from core.probes.features import Rows
from core.probes.logistic import class_curvature, residuals_of

# Added to squared norms, as a share of the typical one: a copy of a chosen column must score 0, not 0/0.
_RIDGE = 1e-4


def _whitened_residuals(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Residuals turned so that squared gradients can simply be summed over classes."""
    curvature, basis = class_curvature(probabilities)
    return (basis / np.sqrt(curvature)).T.astype(np.float32) @ residuals_of(probabilities, labels)


def _extend(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`basis`, orthonormal rows, plus what is new in `columns`."""
    for column in columns:
        fresh = column - (basis @ column) @ basis
        if (norm := np.linalg.norm(fresh)) > 1e-3 * np.linalg.norm(column):
            basis = np.vstack([basis, fresh / norm])
    return basis


class LinearScores:
    """For one feature a dimension, or a few that are chosen together."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._basis = np.zeros((0, len(rows)), dtype=np.float32)
        self._unexplained = np.vecdot(rows.values[:, :, None], rows.values[:, None]).astype(np.float64)
        norms = np.diagonal(self._unexplained, axis1=1, axis2=2)
        self._unexplained += _RIDGE * np.median(norms[norms > 0]) * np.eye(norms.shape[1])

    def after(self, added: int | None, probabilities: np.ndarray) -> np.ndarray:
        """The statistic of each dimension, given the refitted probe's probabilities once `added` is in."""
        values, known = self._rows.values, len(self._basis)
        if added is not None:
            self._basis = _extend(self._basis, values[added])
        residuals = _whitened_residuals(probabilities, self._rows.labels)
        residuals -= (residuals @ self._basis.T) @ self._basis
        probes = np.vstack([residuals, self._basis[known:]])
        products = (values.reshape(-1, len(self._rows)) @ probes.T).reshape(*values.shape[:2], -1).astype(np.float64)
        gradients, overlaps = products[:, :, : len(residuals)], products[:, :, len(residuals) :]
        self._unexplained -= overlaps @ overlaps.transpose(0, 2, 1)
        if values.shape[1] == 1:
            return np.square(gradients[:, 0]).sum(axis=1) / np.maximum(self._unexplained[:, 0, 0], 1e-30)
        return (gradients * np.linalg.solve(self._unexplained, gradients)).sum(axis=(1, 2))


class BilinearScores:
    """Dimension j brings the products u_j v_j, u_j v_S and u_S v_j, taken as uncorrelated once S is projected out."""

    def __init__(self, rows: Rows) -> None:
        self._labels = rows.labels
        self._sides = [rows.values[:, side].copy() for side in (0, 1)]
        self._bases = [np.zeros((0, len(rows)), dtype=np.float32)] * 2
        norms = np.square(rows.values).mean(axis=(1, 2))
        self._ridge = _RIDGE * np.median(norms[norms > 0])

    def after(self, added: int | None, probabilities: np.ndarray) -> np.ndarray:
        for side in (0, 1) if added is not None else ():
            known = len(self._bases[side])
            self._bases[side] = _extend(self._bases[side], self._sides[side][added][None])
            fresh = self._bases[side][known:]
            self._sides[side] -= (self._sides[side] @ fresh.T) @ fresh
        residuals = _whitened_residuals(probabilities, self._labels)
        own = self._sides[0] * self._sides[1]
        own -= own.mean(axis=1, keepdims=True)
        scores = np.square(own @ residuals.T).sum(axis=1) / (np.vecdot(own, own) + self._ridge**2 * own.shape[1])
        for candidates, partners in zip(self._sides, reversed(self._bases), strict=True):
            norms = np.square(candidates) @ np.square(partners).T + self._ridge
            for residual in residuals:
                scores += (np.square(candidates @ (partners * residual).T) / norms).sum(axis=1)
        return scores
