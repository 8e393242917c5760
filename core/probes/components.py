"""Principal components and random rotations, without factoring a matrix of width by width where that is large."""

import numpy as np

_WIDEST_FACTORED = 1024
_MIXING_ROUNDS = 3


def times(vectors: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Multiply vectors of (rows, width), or (rows, 2, width) for pairs, by a basis of (width, axes)."""
    return (vectors.reshape(-1, len(basis)) @ basis).reshape(*vectors.shape[:-1], -1)


def principal_axes(train: np.ndarray, count: int) -> np.ndarray:
    """Return the leading principal axes of the training vectors, as (width, at most `count`).

    They are in order of variance. Wide vectors take the randomised SVD of Halko et al. (2011).
    """
    train = train.reshape(-1, train.shape[-1])
    train, count = train - train.mean(axis=0), min(count, max(len(train) - 1, 1))  # further axes would be noise
    if train.shape[1] <= _WIDEST_FACTORED:
        return np.linalg.eigh((train.T @ train).astype(np.float64))[1][:, ::-1][:, :count].astype(np.float32)
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(train, min(count, *train.shape), n_iter=4, random_state=0)[2].T


def rotated(vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the vectors in a random orthonormal basis.

    Wide ones get rounds of random signs and a cosine transform (Ailon and Chazelle 2009), which mix them as well.
    """
    width = vectors.shape[-1]
    if width <= _WIDEST_FACTORED:
        return times(vectors, np.linalg.qr(rng.standard_normal((width, width), dtype=np.float32))[0])
    from scipy.fft import dct

    for signs in rng.choice(np.array([-1, 1], dtype=np.float32), (_MIXING_ROUNDS, width)):
        vectors = dct(vectors * signs, norm="ortho", overwrite_x=True, workers=-1)
    return vectors
