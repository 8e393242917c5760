"""LogME (You et al. 2021, arXiv:2102.11005) of a target's labels in a light map that was fitted to a source.

A light map is a small layer on the frozen vectors, which stands in for pre-training on the source. LogME is the log
evidence, log p(labels | features) / rows, of a Bayesian linear regression whose two precisions are set to maximise it.
"""

from typing import Any

import numpy as np

from core.probes.features import Rows, pair_features
from core.training import ADAM_DEFAULTS

WIDTH = 16
_STEPS = 120
_LEARNING_RATE = 0.02
# Strong enough that units which the source does not need shrink away, and add no random projections of the target.
_WEIGHT_DECAY = 0.01
_RATIOS = np.geomspace(1e-8, 1e6, 200)[:, None]
_TINY = 1e-12


def with_pair_features(hidden: np.ndarray) -> np.ndarray:
    """Vectors of (rows, width) stay as they are, and (rows, 2, width) become the pair features side by side."""
    return hidden if hidden.ndim == 2 else np.hstack(pair_features(hidden[:, 0], hidden[:, 1]))


def fit_map(vectors: np.ndarray, train: Rows, alive: np.ndarray, *, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the offset of `tanh(vectors @ weights + offset)`, trained under a logistic output."""
    import torch
    from torch.optim.adam import adam

    flat = vectors.reshape(-1, vectors.shape[-1])
    mean, factor = flat.mean(axis=0), alive / np.where(alive, flat.std(axis=0), 1)
    inputs, labels = torch.from_numpy(((vectors - mean) * factor).astype(np.float32)), torch.from_numpy(train.labels)
    generator = torch.Generator().manual_seed(seed)
    weights = torch.randn(len(mean), WIDTH, generator=generator) / len(mean) ** 0.5
    head = torch.randn(WIDTH * (4 if vectors.ndim == 3 else 1), train.classes, generator=generator) / WIDTH**0.5
    offset, intercepts = torch.zeros(WIDTH), torch.zeros(train.classes)
    parameters = [each.requires_grad_() for each in (weights, head, offset, intercepts)]
    # For each parameter, Adam's mean, mean square, unused maximum and number of steps.
    states: Any = [([torch.zeros_like(each)], [torch.zeros_like(each)], [], [torch.zeros(())]) for each in parameters]
    decays = _WEIGHT_DECAY, _WEIGHT_DECAY, 0, 0
    with _as_many_threads_as_numpy():
        for _ in range(_STEPS):
            hidden = torch.tanh(inputs @ weights + offset)
            if hidden.ndim == 3:
                hidden = torch.cat(pair_features(*hidden.unbind(dim=1)), dim=1)
            loss = torch.nn.functional.cross_entropy(hidden @ head + intercepts, labels)
            gradients = torch.autograd.grad(loss, parameters)
            for each, gradient, state, decay in zip(parameters, gradients, states, decays, strict=True):
                adam([each.detach()], [gradient], *state, lr=_LEARNING_RATE, weight_decay=decay, **ADAM_DEFAULTS)
    unscaled = (factor[:, None] * weights.detach().numpy()).astype(np.float32)
    return unscaled, offset.detach().numpy() - mean @ unscaled


def _as_many_threads_as_numpy() -> Any:
    """Cells that run side by side get one each. OpenMP's limit holds for the calling thread alone."""
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController()
    threads = max((each["num_threads"] for each in libraries.select(user_api="blas").info()), default=None)
    return libraries.select(user_api="openmp").limit(limits=threads)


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
    """The log evidence a row, from the centred products X'X, X'Y and diag(Y'Y) of features X and classes Y."""
    spectrum, basis = np.linalg.eigh(gram)
    kept = spectrum > 1e-10 * max(spectrum[-1], _TINY)
    projected = np.square(basis[:, kept].T @ cross) / spectrum[kept, None]
    spectrum = spectrum[kept] / max(spectrum[-1], _TINY)

    # With the noise's precision solved for, the evidence depends on one number: the ratio of the two precisions.
    unexplained = total + _TINY - (spectrum / (spectrum + _RATIOS)) @ projected
    complexity = np.log1p(spectrum / _RATIOS).sum(axis=1, keepdims=True)
    evidence = -(rows * (np.log(2 * np.pi * np.maximum(unexplained, _TINY) / rows) + 1) + complexity) / 2
    return float(evidence.max(axis=0).mean() / rows)
