"""Smaller forms of a task's vectors. Each is fitted on the training rows alone."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from core.density.condense import condense
from core.density.spec import DensityOptions
from core.probes.components import principal_axes, times
from core.probes.full_probe import FullProbe
from core.probes.splits import Splits

FLOAT_BYTES = 4
_LEVELS = 255
_MOST_KEPT = 1024


class Form(NamedTuple):
    method: str
    dimensions: int
    bytes: int
    vectors: np.ndarray


def in_one_byte(vectors: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Each dimension's range in `train` is cut into 256 levels, and a value outside it takes the nearest."""
    low, high = train.min(axis=0), train.max(axis=0)
    step = np.where(high > low, (high - low) / _LEVELS, 1)
    return low + step * np.rint((vectors - low) / step).clip(0, _LEVELS)


def sign_bits(vectors: np.ndarray, train: np.ndarray) -> np.ndarray:
    """The signs are taken around the training mean, or a dimension that is always positive would say nothing."""
    return np.where(vectors > train.mean(axis=0), np.float32(1), np.float32(-1))


def smaller_forms(vectors: np.ndarray, is_train: np.ndarray, splits: Splits, full: FullProbe) -> Iterator[Form]:
    """The forms that keep fewer dimensions do so in powers of two. The picked ones also at density's own size."""
    width = vectors.shape[-1]
    train = vectors[is_train].reshape(-1, width)
    yield Form("int8", width, width, in_one_byte(vectors, train))
    yield Form("sign_bits", width, math.ceil(width / 8), sign_bits(vectors, train))
    if not (sizes := [size for power in range(_MOST_KEPT.bit_length()) if (size := 2**power) < width]):
        return
    components = times(vectors, principal_axes(train, sizes[-1]))
    found = condense(splits, DensityOptions(), full=full)
    # The last step takes whatever is left, in no order of merit.
    picked = found.order[: found.sizes[-1 - (found.sizes[-1] == splits.alive.sum() > 1)]]
    for method, ordered, own_sizes in [
        ("pca", components, sizes),
        ("condensed", vectors[..., picked], sorted({*sizes, found.size or 1})),
        ("leading", vectors, sizes),
    ]:
        for size in own_sizes:
            if size <= ordered.shape[-1]:
                yield Form(method, size, FLOAT_BYTES * size, ordered[..., :size])
