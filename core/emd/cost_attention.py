"""Cost attention (Li et al. 2020): layers that are cheap to move get more weight."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from core.emd.transport import solve_flow, uniform

Normalisation = Literal["sum", "softmax"]
# A cost of 0 would earn an infinite weight, and costs this small are rounding error.
_SMALLEST_COST = 1e-6


class Weights(NamedTuple):
    teacher: np.ndarray
    student: np.ndarray

    @classmethod
    def uniform(cls, teacher_layers: int, student_layers: int) -> "Weights":
        return cls(uniform(teacher_layers), uniform(student_layers))


def renewed_weights(
    weights: Weights,
    distances: Sequence[np.ndarray],
    flows: Sequence[np.ndarray],
    *,
    normalisation: Normalisation = "sum",
    tau: float = 1.0,
) -> Weights:
    """One update, averaged over the kinds (hidden states, attention), each with its (M, N) distances and flow."""
    kinds = list(zip(distances, flows, strict=True))
    teacher = [_normalised(_raw_weights(weights.teacher, d, f), normalisation, tau) for d, f in kinds]
    student = [_normalised(_raw_weights(weights.student, d.T, f.T), normalisation, tau) for d, f in kinds]
    return Weights(np.mean(teacher, axis=0), np.mean(student, axis=0))


def learned_weights(
    distances: Sequence[np.ndarray], *, updates: int, normalisation: Normalisation = "sum", tau: float = 1.0
) -> Weights:
    """From uniform weights, solve and update in turn while the distances stay as they are."""
    weights = Weights.uniform(*distances[0].shape)
    for _ in range(updates):
        flows = [solve_flow(each, *weights) for each in distances]
        weights = renewed_weights(weights, distances, flows, normalisation=normalisation, tau=tau)
    return weights


def _raw_weights(weights: np.ndarray, distances: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """sum(C) / C_i, where the unit cost C_i = sum_j(F_ij * D_ij) / w_i."""
    # A layer that moves nothing is priced at its cheapest link: it is neither free nor lost for good.
    moves = flow.any(axis=1) & (weights > 0)
    unit_costs = np.divide((flow * distances).sum(axis=1), weights, out=distances.min(axis=1) * 1.0, where=moves)
    unit_costs = np.maximum(unit_costs, _SMALLEST_COST)
    return unit_costs.sum() / unit_costs


def _normalised(raw: np.ndarray, normalisation: Normalisation, tau: float) -> np.ndarray:
    shares = np.exp((raw - raw.max()) / tau) if normalisation == "softmax" else raw
    return shares / shares.sum()
