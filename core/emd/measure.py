"""What all distances share: each is a function of sums over tokens.

So one measure serves a token, a text and a task, and a task needs no memory beyond its running sums.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch

from core.emd.reading import Reading

# The states are float32, so a smaller distance than this is rounding error.
_DECIMALS = 6


class Measure(Protocol):
    def terms(self, batch: Sequence[Reading]) -> np.ndarray:
        """(pieces of all the texts, terms, M, N): what each piece adds to the sums."""

    def distance(self, sums: np.ndarray) -> np.ndarray:
        """From (..., terms, M, N) to (..., M, N). NaN where there is nothing to compare."""


def stacked(*terms: torch.Tensor) -> np.ndarray:
    return torch.stack(torch.broadcast_tensors(*(term.double() for term in terms)), dim=1).numpy()


def cosine_distance(sums: np.ndarray) -> np.ndarray:
    """1 - cosine, from sums of products, of the teacher's squares and of the student's."""
    products, teacher, student = np.moveaxis(sums, -3, 0)
    return _tidy(1 - _ratio(products, np.sqrt(teacher * student)))


def ratio_distance(sums: np.ndarray) -> np.ndarray:
    """From sums of squared errors, and of what they are measured against."""
    return _tidy(_ratio(*np.moveaxis(sums, -3, 0)))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)


def _tidy(distances: np.ndarray) -> np.ndarray:
    return np.maximum(distances, 0).round(_DECIMALS)
