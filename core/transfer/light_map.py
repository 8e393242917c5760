"""A light map: a small layer on the frozen vectors, fitted to a source, that stands in for pre-training on it."""

import numpy as np

from core.probes.features import Rows

WIDTH = 16
_STEPS = 120
_LEARNING_RATE = 0.02
# Strong enough that units which the source does not need shrink away, and add no random projections of the target.
_WEIGHT_DECAY = 0.01


def with_pair_features(hidden: np.ndarray) -> np.ndarray:
    """(rows, width) as it is; (rows, 2, width) as u, v, |u - v| and u * v side by side."""
    if hidden.ndim == 2:
        return hidden
    u, v = hidden[:, 0], hidden[:, 1]
    return np.hstack([u, v, np.abs(u - v), u * v])


def fit_map(vectors: np.ndarray, train: Rows, alive: np.ndarray, *, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the offset of `tanh(vectors @ weights + offset)`, trained under a logistic output."""
    import torch

    flat = vectors.reshape(-1, vectors.shape[-1])
    mean, factor = flat.mean(axis=0), alive / np.where(alive, flat.std(axis=0), 1)
    inputs, labels = torch.from_numpy(((vectors - mean) * factor).astype(np.float32)), torch.from_numpy(train.labels)
    generator = torch.Generator().manual_seed(seed)
    weights = torch.randn(len(mean), WIDTH, generator=generator) / len(mean) ** 0.5
    head = torch.randn(WIDTH * (4 if vectors.ndim == 3 else 1), train.classes, generator=generator) / WIDTH**0.5
    offset, intercepts = torch.zeros(WIDTH), torch.zeros(train.classes)
    groups: list[dict] = [{"params": [weights, head], "weight_decay": _WEIGHT_DECAY}, {"params": [offset, intercepts]}]
    for parameter in weights, head, offset, intercepts:
        parameter.requires_grad_()
    optimiser = torch.optim.Adam(groups, lr=_LEARNING_RATE)
    for _ in range(_STEPS):
        hidden = torch.tanh(inputs @ weights + offset)
        if hidden.ndim == 3:
            u, v = hidden.unbind(dim=1)
            hidden = torch.cat([u, v, (u - v).abs(), u * v], dim=1)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(hidden @ head + intercepts, labels).backward()
        optimiser.step()
    unscaled = (factor[:, None] * weights.detach().numpy()).astype(np.float32)
    return unscaled, offset.detach().numpy() - mean @ unscaled
