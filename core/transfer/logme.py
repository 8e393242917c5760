"""LogME (You et al. 2021): how well features explain labels, as the evidence of a Bayesian linear regression."""

import numpy as np

_RATIOS = np.geomspace(1e-8, 1e6, 200)[:, None]
_TINY = 1e-12


def logme(features: np.ndarray, labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The log evidence a row, averaged over the one-against-all problems, for each mask of rows in `kept`.

    `features` is (rows, width). Both sides are centred: without an intercept, any feature with a constant part would
    pass for informative.
    """
    width, is_class = features.shape[1], labels[:, None] == np.unique(labels)
    both = np.hstack([features - features.mean(axis=0, dtype=np.float64), is_class])
    all_sums, all_products, scores = both.sum(axis=0), both.T @ both, []
    for mask in kept:
        # Few rows are left out, so taking theirs away is quicker than adding up the others'.
        left_out, rows = both[~mask], mask.sum()
        sums = all_sums - left_out.sum(axis=0)
        products = all_products - left_out.T @ left_out - np.outer(sums, sums) / rows
        classes = width + np.flatnonzero(sums[width:])
        scores.append(_evidence(products[:width, :width], products[:width, classes], products[classes, classes], rows))
    return np.array(scores)


def _evidence(gram: np.ndarray, cross: np.ndarray, total: np.ndarray, rows: int) -> float:
    """From the centred products of features with features, features with classes, and each class with itself."""
    spectrum, basis = np.linalg.eigh(gram)
    kept = spectrum > 1e-10 * max(spectrum[-1], _TINY)
    projected = np.square(basis[:, kept].T @ cross) / spectrum[kept, None]
    spectrum = spectrum[kept] / max(spectrum[-1], _TINY)

    # With the noise's precision solved for, the evidence depends on one number: the ratio of the two precisions.
    unexplained = total + _TINY - (spectrum / (spectrum + _RATIOS)) @ projected
    complexity = np.log1p(spectrum / _RATIOS).sum(axis=1, keepdims=True)
    evidence = -(rows * (np.log(2 * np.pi * np.maximum(unexplained, _TINY) / rows) + 1) + complexity) / 2
    return float(evidence.max(axis=0).mean() / rows)
