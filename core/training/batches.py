"""Which rows go into which step."""

from collections.abc import Iterator

import numpy as np

_SORTED_BATCHES = 8


def shuffled_batches(
    rows: np.ndarray, lengths: np.ndarray, size: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """One epoch: shuffled, yet of like length within a batch, so that little of the work is padding."""
    shuffled = rng.permutation(rows)
    ordered = shuffled[np.lexsort((lengths[shuffled], np.arange(len(rows)) // (size * _SORTED_BATCHES)))]
    for start in rng.permutation(np.arange(0, len(rows), size)):
        yield ordered[start : start + size]
