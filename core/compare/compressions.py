"""Compressions of a task's vectors. Each is fitted without the test rows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from core.compare.spec import IN_ONE_BYTE
from core.density.condense import condense
from core.density.spec import DensityOptions
from core.probes.components import principal_axes, times
from core.probes.full_probe import FullProbe
from core.probes.splits import Splits

FLOAT_BYTES = 4
_LEVELS = 255
_LARGEST_SIZE = 1024


class Compression(NamedTuple):
    """The vectors of all rows after one compression, and the size of one vector."""

    method: str
    dimensions: int
    bytes: int
    vectors: np.ndarray


def in_one_byte(vectors: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Round each dimension to 256 levels over its range in `train`. A value outside it takes the nearest level."""
    low, high = train.min(axis=0), train.max(axis=0)
    step = np.where(high > low, (high - low) / _LEVELS, 1)
    return low + step * np.rint((vectors - low) / step).clip(0, _LEVELS)


def sign_bits(vectors: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Replace each value by +1 if it is above its dimension's mean in `train`, and otherwise by -1.

    Around zero, a dimension that is always positive would say nothing.
    """
    return np.where(vectors > train.mean(axis=0), np.float32(1), np.float32(-1))


def compressions(vectors: np.ndarray, is_train: np.ndarray, splits: Splits, full: FullProbe) -> Iterator[Compression]:
    """Yield every compression of some vectors.

    Those that keep fewer dimensions do so in powers of two. The condensed set's own size is tried too.
    Each of those is followed by the same dimensions in one byte each.

    Args:
        vectors: The vectors of all rows, as (rows, width), or (rows, 2, width) for pairs.
        is_train: A mask of the training rows.
        splits: The same vectors as features, for selecting dimensions.
        full: The probe on all of their dimensions.
    """
    width = vectors.shape[-1]
    train = vectors[is_train].reshape(-1, width)
    yield Compression("int8", width, width, in_one_byte(vectors, train))
    yield Compression("sign_bits", width, math.ceil(width / 8), sign_bits(vectors, train))
    sizes = [2**power for power in range(_LARGEST_SIZE.bit_length()) if 2**power < width]
    if not sizes:
        return
    components = times(vectors, principal_axes(train, sizes[-1]))
    found = condense(splits, DensityOptions(), full=full)
    # A last step that takes all remaining dimensions puts them in no order of merit.
    takes_the_rest = len(found.sizes) > 1 and found.sizes[-1] == splits.alive.sum()
    picked = found.path[-2 if takes_the_rest else -1].dimensions
    for method, ordered, its_sizes in [
        ("pca", components, sizes),
        ("condensed", vectors[..., picked], sorted({*sizes, found.size or 1})),
        ("leading", vectors, sizes),
    ]:
        largest = ordered[..., : its_sizes[-1]]
        rounded = in_one_byte(largest, largest[is_train].reshape(-1, largest.shape[-1]))
        for size in its_sizes:
            if size <= ordered.shape[-1]:
                yield Compression(method, size, FLOAT_BYTES * size, ordered[..., :size])
                yield Compression(method + IN_ONE_BYTE, size, size, rounded[..., :size])
