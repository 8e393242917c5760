"""LEACE (Belrose et al. 2023, arXiv:2306.03819) for the tokens of a layer, and random erasures of the same rank.

An erasure maps a state x to `x - (x - mean) @ right.T @ left`. Each kind of token has an erasure of its own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from concept_erasure import LeaceFitter

from core.ablate.intervals import DRAWS
from core.ablate.states import PADDING, Batch, TokenStates

_MIN_RELATIVE_VARIANCE, _SHUFFLES = 1e-6, 99
_EXPONENT_RANGE, _BISECTIONS = (-4.0, 8.0), 14


class ConceptLabels(NamedTuple):
    """The concept's value for some texts."""

    columns: np.ndarray
    """The labels as numbers, as (texts, columns)."""
    is_independent: np.ndarray
    """A mask with one text of each group of related texts."""


class TokenFit(NamedTuple):
    """The means and covariances of one kind of token, and whether those tokens clearly hold the concept."""

    fitter: LeaceFitter
    holds_concept: bool


@dataclass(frozen=True)
class Erasure:
    """A function that erases a batch's states. A random one has `DRAWS` versions, and the real one has one."""

    mean: torch.Tensor
    """(kinds of token, width)"""
    left: torch.Tensor
    """(versions, kinds of token, rank, width)"""
    right: torch.Tensor
    """(versions, kinds of token, rank, width)"""

    @property
    def rank(self) -> int:
        """The highest rank for any kind of token. It is 0 where nothing is erased."""
        return int(self.right.any(dim=3).sum(dim=2).max())

    def __call__(self, batch: Batch, states: torch.Tensor) -> torch.Tensor:
        versions, kinds = batch.draws % len(self.left), batch.kinds.clamp(max=PADDING - 1)
        amounts = torch.einsum("btw,bkrw->btkr", states - self.mean[kinds], self.right[versions])
        is_of_kind = batch.kinds[:, :, None] == torch.arange(PADDING, device=states.device)
        return states - torch.einsum("btkr,bkrw->btw", amounts * is_of_kind[..., None], self.left[versions])


def new_fitter(width: int, columns: int) -> LeaceFitter:
    """Return an empty LEACE fitter for states of this width and a concept with this many columns."""
    # The trace constraint would trade exact erasure for a smaller norm, and make the eraser a full matrix.
    return LeaceFitter(width, columns, dtype=torch.float64, constrain_cov_trace=False, svd_tol=1e-6)


def fit_tokens(texts: TokenStates, concept: ConceptLabels | None = None) -> list[TokenFit]:
    """Return a fit for each kind of token. Without a concept, only their means and covariances are gathered.

    A text's label is divided among its tokens. Every text then counts once, as it does for a probe on their mean.
    """
    columns = torch.zeros(len(texts), 1) if concept is None else torch.from_numpy(concept.columns)
    columns = columns - columns.mean(dim=0)
    width = next(iter(texts.states)).shape[-1]
    fitters = [new_fitter(width, columns.shape[1]) for _ in range(PADDING)]
    text_means = torch.zeros(PADDING, len(columns), width)
    for batch, on_device in texts:
        states = on_device.cpu()
        for kind, fitter in enumerate(fitters):
            mask = (batch.kinds == kind).cpu()
            if mask.any():
                shares = mask / mask.sum(dim=1, keepdim=True).clamp(min=1)
                text_means[kind, batch.rows] = torch.einsum("bt,btw->bw", shares, states)
                fitter.update(states[mask], (shares[:, :, None] * columns[batch.rows, None])[mask])
    if concept is None:
        return [TokenFit(fitter, False) for fitter in fitters]
    independent = torch.tensor(concept.is_independent)
    return [
        TokenFit(fitter, _holds_concept(fitter, means[independent], columns[independent]))
        for fitter, means in zip(fitters, text_means, strict=True)
    ]


def _holds_concept(fitter: LeaceFitter, means: torch.Tensor, concept: torch.Tensor) -> bool:
    """Test whether the texts' whitened `means` covary with the concept more than with each of 99 shuffles of it.

    Where they do not, LEACE would still remove a whole direction, picked by chance, and its cost would pass for use.
    """
    if fitter.n < 2 or not (means != means[0]).any():
        return False
    variances, axes = _principal_components(fitter)
    whitened = ((means - means.mean(dim=0)).double() @ axes / variances.sqrt()).float()
    rng = np.random.default_rng(0)
    orders = [np.arange(len(concept)), *(rng.permutation(len(concept)) for _ in range(_SHUFFLES))]
    real, *shuffled = (float((concept[order].T @ whitened).square().sum()) for order in orders)
    return real > max(shuffled)


def _principal_components(fitter: LeaceFitter) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the states' variances, ascending and raised to a small positive minimum, and their axes as columns."""
    variances, axes = torch.linalg.eigh(fitter.sigma_xx)
    return variances.clamp(min=_MIN_RELATIVE_VARIANCE * float(variances[-1]) + 1e-30), axes


def real_and_random_erasure(
    concept: list[TokenFit], task: list[TokenFit], rng: np.random.Generator, device: torch.device
) -> tuple[Erasure, Erasure]:
    """Return the concept's erasure and a random one. Both leave the mean of the task's tokens where it is.

    Args:
        concept: What `fit_tokens` returned for the concept's texts and labels.
        task: What it returned for the task's training texts.
        rng: The source of the random directions.
        device: The model's device.
    """
    real, random = [], []
    for (fitter, holds_concept), (task_tokens, _) in zip(concept, task, strict=True):
        left = right = torch.zeros(min(fitter.z_dim, fitter.x_dim), fitter.x_dim, dtype=torch.float64)
        if holds_concept and task_tokens.n > 1:
            left, right = fitter.eraser.proj_left.T, fitter.eraser.proj_right
        real.append(torch.stack([left, right])[None])
        random.append(_random_erasers(left, right, task_tokens, rng))
    mean = torch.stack([fit.fitter.mean_x for fit in task]).float().to(device)

    def as_erasure(by_kind: list[torch.Tensor]) -> Erasure:
        return Erasure(mean, *torch.stack(by_kind, dim=1).float().to(device).unbind(2))

    return as_erasure(real), as_erasure(random)


def _random_erasers(
    left: torch.Tensor, right: torch.Tensor, tokens: LeaceFitter, rng: np.random.Generator
) -> torch.Tensor:
    """Return the `left` and `right` of random erasers like the given one, as (DRAWS, 2, rank, width).

    In whitened coordinates an eraser removes orthonormal directions. The random ones are orthogonal to the real ones
    there. They are weighted by a power of each principal component's variance, and bisection finds the power at which
    they remove as much variance as the real ones. So they lie where the states vary, as the concept does.
    """
    erasers, is_used = torch.zeros(DRAWS, 2, *left.shape, dtype=torch.float64), right.any(dim=1)
    if not is_used.any():
        return erasers
    variances, axes = _principal_components(tokens)
    target = torch.trace((right @ tokens.sigma_xx @ right.T) @ (left @ left.T))
    real_directions = torch.linalg.qr(variances.sqrt()[:, None] * (axes.T @ right[is_used].T))[0]
    rank = min(real_directions.shape[1], len(axes) - real_directions.shape[1])
    noise = torch.from_numpy(rng.standard_normal((DRAWS, len(axes), rank)))
    low, high = (torch.full((DRAWS, 1, 1), end, dtype=torch.float64) for end in _EXPONENT_RANGE)
    for _ in range(_BISECTIONS):
        exponent = (low + high) / 2
        weighted = noise * (variances / variances[-1])[:, None] ** exponent
        directions = torch.linalg.qr(weighted - real_directions @ (real_directions.T @ weighted))[0]
        removes_too_little = (variances[:, None] * directions**2).sum(dim=(1, 2), keepdim=True) < target
        low, high = exponent.where(removes_too_little, low), high.where(removes_too_little, exponent)
    erasers[:, 0, :rank] = (directions.mT * variances.sqrt()) @ axes.T
    erasers[:, 1, :rank] = (directions.mT / variances.sqrt()) @ axes.T
    return erasers
