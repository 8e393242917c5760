"""The transport problem between two stacks of layers, from BERT-EMD (Li et al. 2020, arXiv:2010.06133).

The module also holds the fixed mappings that the flow is compared with, and cost attention, which gives more weight
to the layers that are cheap to move. The teacher has M layers, and the student N.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from core.errors import InputError

_ROUNDING = 1e-12
Normalisation = Literal["sum", "softmax"]
# A cost of 0 would earn an infinite weight, and costs this small are rounding error.
_SMALLEST_COST = 1e-6


def uniform(layers: int) -> np.ndarray:
    """Return equal weights that add up to 1."""
    return np.full(layers, 1 / layers)


def solve_flow(
    distances: ArrayLike, teacher_weights: ArrayLike | None = None, student_weights: ArrayLike | None = None
) -> np.ndarray:
    """Return the (M, N) flow F >= 0 that minimises sum(F * distances), as in Li et al. 2020 (BERT-EMD).

    Rows sum to at most the teacher's weights, columns to at most the student's, and the whole to the smaller of
    the two totals.

    Args:
        distances: A matrix with a row for each of M teacher layers, and a column for each of N student layers.
        teacher_weights: How much each teacher layer can send. The default is 1/M each.
        student_weights: How much each student layer can receive. The default is 1/N each.
    """
    costs = np.asarray(distances, dtype=np.float64)
    if costs.ndim != 2 or not costs.size:
        raise InputError("The distances must be a matrix, with a row for each teacher layer.")
    # POT can crash the whole process on these.
    if not np.isfinite(costs).all():
        raise InputError(
            "Some distances between layers are NaN or infinite. Check that the models' outputs are finite."
        )
    rows, columns = costs.shape
    supply = checked_weights(teacher_weights, rows, "teacher")
    demand = checked_weights(student_weights, columns, "student")
    # POT wants equal totals, so a spare layer on the lighter side takes up the surplus, at one price for all.
    surplus, total = supply.sum() - demand.sum(), max(supply.sum(), demand.sum())
    padded = np.pad((costs - costs.min()) / (np.ptp(costs) or 1), (0, 1))
    supply, demand = np.append(supply, max(-surplus, 0)), np.append(demand, max(surplus, 0))

    import ot

    plan, log = ot.emd(supply / total, demand / total, padded, log=True)
    if log["warning"]:
        raise InputError(f"The flow could not be solved ({log['warning']}). Try less extreme layer weights.")
    flow = plan[:rows, :columns]
    return np.where(flow > _ROUNDING * flow.max(), flow * total, 0.0)


def checked_weights(weights: ArrayLike | None, layers: int, side: str) -> np.ndarray:
    """Return one weight for each layer, equal ones for None, or refuse them. `side` names the model in messages."""
    values = uniform(layers) if weights is None else np.asarray(weights, dtype=np.float64)
    if values.shape != (layers,):
        raise InputError(f"The {side} has {layers} layers, and {values.size} weights are given. Give one for each.")
    if not np.isfinite(values.sum()) or values.min() < 0 or not values.any():
        raise InputError(f"The {side}'s weights must be numbers from 0 up, and not all 0. Correct them.")
    return values


def mean_cost(flow: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return sum(F * D) / sum(F), which for the optimal flow is the EMD. `distances` may be a stack (..., M, N)."""
    return (flow * distances).sum(axis=(-2, -1)) / flow.sum()


def one_to_one(teacher_layers: int, student_layers: int) -> dict[str, np.ndarray]:
    """Return the mappings "skip" (every M/N-th teacher layer) and "last" (the final N) as (M, N) flows.

    A student that is deeper than its teacher has neither.
    """
    if student_layers > teacher_layers:
        return {}
    student = np.arange(1, student_layers + 1)
    partners = {
        "skip": student * teacher_layers // student_layers,
        "last": student + teacher_layers - student_layers,
    }
    teacher = np.arange(1, teacher_layers + 1)[:, None]
    return {name: (teacher == partner) / student_layers for name, partner in partners.items()}


class Weights(NamedTuple):
    """The weight of each layer of the two models."""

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
    """Return the weights after one update of cost attention, averaged over the kinds of distance.

    Args:
        weights: The weights that the flows were solved with.
        distances: An (M, N) matrix for each kind, such as hidden states and attention.
        flows: The flow of each kind.
        normalisation: Whether the raw weights are divided by their sum or go through a softmax.
        tau: The temperature of that softmax.
    """
    kinds = list(zip(distances, flows, strict=True))
    teacher = [_normalised(_raw_weights(weights.teacher, d, f), normalisation, tau) for d, f in kinds]
    student = [_normalised(_raw_weights(weights.student, d.T, f.T), normalisation, tau) for d, f in kinds]
    return Weights(np.mean(teacher, axis=0), np.mean(student, axis=0))


def learned_weights(
    distances: Sequence[np.ndarray], *, updates: int, normalisation: Normalisation = "sum", tau: float = 1.0
) -> Weights:
    """Return the weights after `updates` rounds of cost attention on fixed distances, starting from uniform ones.

    `renewed_weights` describes the other arguments.
    """
    weights = Weights.uniform(*distances[0].shape)
    for _ in range(updates):
        flows = [solve_flow(each, *weights) for each in distances]
        weights = renewed_weights(weights, distances, flows, normalisation=normalisation, tau=tau)
    return weights


def _raw_weights(weights: np.ndarray, distances: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Return sum(C) / C_i for the layer of each row, where its unit cost is C_i = sum_j(F_ij * D_ij) / w_i."""
    # A layer that moves nothing is priced at its cheapest link: it is neither free nor lost for good.
    moves = flow.any(axis=1) & (weights > 0)
    unit_costs = np.divide(
        (flow * distances).sum(axis=1), weights, out=distances.min(axis=1).astype(float), where=moves
    )
    unit_costs = np.maximum(unit_costs, _SMALLEST_COST)
    return unit_costs.sum() / unit_costs


def _normalised(raw: np.ndarray, normalisation: Normalisation, tau: float) -> np.ndarray:
    shares = np.exp((raw - raw.max()) / tau) if normalisation == "softmax" else raw
    return shares / shares.sum()
