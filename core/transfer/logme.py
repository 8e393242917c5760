"""LogME (You et al. 2021, arXiv:2102.11005), and the projection that stands in for pre-training on a source.

LogME is the log evidence for each row, log p(labels | features) / rows, of a Bayesian linear regression whose two
precisions are set to maximise it. The projection is a layer of 16 tanh units, trained on a source's frozen vectors.
"""

from typing import Any

import numpy as np

from core.probes.features import pair_features
from core.training.adam import ADAM_DEFAULTS

WIDTH = 16
_STEPS = 120
_LEARNING_RATE = 0.02
# Strong enough that units which the source does not need shrink away, and add no random projections of the target.
_WEIGHT_DECAY = 0.01
# The ratios of the weights' precision to the noise's that are searched.
_RATIOS = np.geomspace(1e-8, 1e6, 200)[:, None]
_TINY = 1e-12


def with_pair_features(hidden: np.ndarray) -> np.ndarray:
    """Return u, v, |u - v| and u * v side by side for (rows, 2, width). Return (rows, width) as it is."""
    return hidden if hidden.ndim == 2 else np.hstack(pair_features(hidden[:, 0], hidden[:, 1]))


def fit_projection(
    vectors: np.ndarray, codes: np.ndarray, classes: int, alive: np.ndarray, *, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Train `tanh(vectors @ weights + offset)` under a logistic output, and return its weights and its offset.

    Args:
        vectors: The training vectors, as (rows, width), or (rows, 2, width) for pairs.
        codes: Each row's class, counted from 0.
        classes: The number of classes.
        alive: A mask of the dimensions that are not constant. The others get no weight.
        seed: The seed of the initial weights.
    """
    import torch
    from torch.optim.adam import adam

    flat = vectors.reshape(-1, vectors.shape[-1])
    mean, spread = flat.mean(axis=0), flat.std(axis=0)
    varies = alive & (spread > 0)
    factor = varies / np.where(varies, spread, 1)
    inputs, labels = torch.from_numpy(((vectors - mean) * factor).astype(np.float32)), torch.from_numpy(codes)
    generator = torch.Generator().manual_seed(seed)
    weights = torch.randn(len(mean), WIDTH, generator=generator) / len(mean) ** 0.5
    head = torch.randn(WIDTH * (4 if vectors.ndim == 3 else 1), classes, generator=generator) / WIDTH**0.5
    offset, intercepts = torch.zeros(WIDTH), torch.zeros(classes)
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
    """Return a context that limits torch to NumPy's threads, which are one for each of the cells that run at once."""
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController()
    threads = max((each["num_threads"] for each in libraries.select(user_api="blas").info()), default=None)
    return libraries.select(user_api="openmp").limit(limits=threads)


def logme(features: np.ndarray, labels: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return LogME on the rows of each mask, averaged over the problems of one class against the rest.

    Features and labels are centred: without an intercept, any feature with a constant part would pass for informative.

    Args:
        features: The features, as (rows, width).
        labels: The class of each row.
        masks: Which rows to use, as (replicates, rows).
    """
    width, is_class = features.shape[1], labels[:, None] == np.unique(labels)
    both = np.hstack([features - features.mean(axis=0, dtype=np.float64), is_class])
    all_sums, all_products, scores = both.sum(axis=0), both.T @ both, []
    for mask in masks:
        # Few rows are left out, so subtracting their sums is quicker than adding up the others.
        left_out, rows = both[~mask], mask.sum()
        sums = all_sums - left_out.sum(axis=0)
        products = all_products - left_out.T @ left_out - np.outer(sums, sums) / rows
        classes = width + np.flatnonzero(sums[width:])
        scores.append(_evidence(products[:width, :width], products[:width, classes], products[classes, classes], rows))
    return np.array(scores)


def _evidence(gram: np.ndarray, cross: np.ndarray, total: np.ndarray, rows: int) -> float:
    """Return the log evidence for each row, from the centred products X'X, X'Y and diag(Y'Y) of features X and classes
    Y.
    """
    spectrum, basis = np.linalg.eigh(gram)
    is_positive = spectrum > 1e-10 * max(spectrum[-1], _TINY)
    projected = np.square(basis[:, is_positive].T @ cross) / spectrum[is_positive, None]
    spectrum = spectrum[is_positive] / max(spectrum[-1], _TINY)

    # With the noise's precision solved for, the evidence depends on one number: the ratio of the two precisions.
    unexplained = total + _TINY - (spectrum / (spectrum + _RATIOS)) @ projected
    complexity = np.log1p(spectrum / _RATIOS).sum(axis=1, keepdims=True)
    evidence = -(rows * (np.log(2 * np.pi * np.maximum(unexplained, _TINY) / rows) + 1) + complexity) / 2
    return float(evidence.max(axis=0).mean() / rows)
