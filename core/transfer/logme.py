"""LogME (You et al. 2021): how well features explain labels, as the evidence of a Bayesian linear regression."""

import numpy as np

_RATIOS = np.geomspace(1e-8, 1e6, 200)[:, None]
_TINY = 1e-12


def logme(features: np.ndarray, labels: np.ndarray) -> float:
    """The log evidence a row, averaged over the one-against-all problems. `features` is (rows, width).

    Both sides are centred: without an intercept, any feature with a constant part would pass for informative.
    """
    features = features - features.mean(axis=0, dtype=np.float64)
    targets = (labels[:, None] == np.unique(labels)).astype(np.float64)
    targets -= targets.mean(axis=0)
    rows = len(labels)
    spectrum, basis = np.linalg.eigh(features.T @ features)
    kept = spectrum > 1e-10 * max(spectrum[-1], _TINY)
    projected = np.square(basis[:, kept].T @ (features.T @ targets)) / spectrum[kept, None]
    total = np.square(targets).sum(axis=0) + _TINY
    spectrum = spectrum[kept] / max(spectrum[-1], _TINY)

    # With the noise's precision solved for, the evidence depends on one number: the ratio of the two precisions.
    unexplained = total - (spectrum / (spectrum + _RATIOS)) @ projected
    complexity = np.log1p(spectrum / _RATIOS).sum(axis=1, keepdims=True)
    evidence = -(rows * (np.log(2 * np.pi * np.maximum(unexplained, _TINY) / rows) + 1) + complexity) / 2
    return float(evidence.max(axis=0).mean() / rows)
