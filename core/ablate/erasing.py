"""LEACE (Belrose et al. 2023, arXiv:2306.03819) for the tokens of a layer, and random removals of the same size.

A removal is `x - (x - mean) @ right.T @ left`. Each kind of token has its own.
"""

from dataclasses import dataclass

import numpy as np
import torch
from concept_erasure import LeaceFitter

from core.ablate.network import PADDING, Batch, Stream

DRAWS = 20
"""A random removal differs from row to row, so that one pass over the rows meets this many."""
_LEAST_EIGENVALUE, _SHUFFLES = 1e-6, 99
_POWERS, _HALVINGS = (-4.0, 8.0), 14


@dataclass(frozen=True)
class Removal:
    mean: torch.Tensor
    """(kinds, width)"""
    left: torch.Tensor
    """This and `right` are (draws, kinds, rank, width)."""
    right: torch.Tensor

    @property
    def rank(self) -> int:
        """The largest of any kind of token. It is 0 where all are left alone."""
        return int(self.right.any(dim=3).sum(dim=2).max())

    def __call__(self, batch: Batch, states: torch.Tensor) -> torch.Tensor:
        draws, kinds = torch.from_numpy(batch.rows % len(self.left)), batch.kinds.clamp(max=PADDING - 1)
        amounts = torch.einsum("btw,bkrw->btkr", states - self.mean[kinds], self.right[draws])
        amounts = amounts * (batch.kinds[:, :, None] == torch.arange(PADDING, device=states.device))[..., None]
        return states - torch.einsum("btkr,bkrw->btw", amounts, self.left[draws])


def new_fitter(width: int, columns: int) -> LeaceFitter:
    # The trace constraint would trade exact erasure for a smaller norm, and make the eraser a full matrix.
    return LeaceFitter(width, columns, dtype=torch.float64, constrain_cov_trace=False, svd_tol=1e-6)


@dataclass(frozen=True)
class Fitted:
    fitter: LeaceFitter
    holds_concept: bool


def token_fitters(stream: Stream, concept: np.ndarray | None = None) -> list[Fitted]:
    """One for each kind of token. `concept` is (texts, columns), and without it they only gather means and covariances.

    A text's concept is shared out among its tokens. Every text then counts once, as it does for a probe on their mean.
    """
    columns = (
        torch.zeros(sum(len(batch.rows) for batch in stream.batches), 1)
        if concept is None
        else torch.from_numpy(concept)
    )
    fitters = [new_fitter(stream.states[0].shape[-1], columns.shape[1]) for _ in range(PADDING)]
    means = torch.zeros(PADDING, len(columns), fitters[0].x_dim)
    columns = columns - columns.mean(dim=0)
    for batch, states in stream:
        for kind, fitter in enumerate(fitters):
            if (mask := (batch.kinds == kind).cpu()).any():
                shares = mask / mask.sum(dim=1, keepdim=True).clamp(min=1)
                means[kind, batch.rows] = torch.einsum("bt,btw->bw", shares, states.cpu())
                fitter.update(states.cpu()[mask], (shares[:, :, None] * columns[batch.rows, None])[mask])
    pairs = zip(fitters, means, strict=True)
    return [Fitted(fitter, concept is not None and _holds(fitter, own, columns)) for fitter, own in pairs]


def _holds(fitter: LeaceFitter, means: torch.Tensor, concept: torch.Tensor) -> bool:
    """Whether the texts' `means` follow the concept more than they follow it shuffled.

    Where they do not, LEACE would still remove a whole direction, picked by chance, and its cost would pass for use.
    """
    if fitter.n < 2 or not (means != means[0]).any():
        return False
    variances, axes = torch.linalg.eigh(fitter.sigma_xx)
    whitened = ((means - means.mean(dim=0)).double() @ axes / _floored(variances).sqrt()).float()
    rng = np.random.default_rng(0)
    orders = [np.arange(len(concept)), *(rng.permutation(len(concept)) for _ in range(_SHUFFLES))]
    real, *shuffled = (float((concept[order].T @ whitened).square().sum()) for order in orders)
    return real > max(shuffled)


def _floored(variances: torch.Tensor) -> torch.Tensor:
    return variances.clamp(min=_LEAST_EIGENVALUE * float(variances[-1]) + 1e-30)


def removals(
    concept: list[Fitted], task: list[Fitted], rng: np.random.Generator, device: torch.device
) -> tuple[Removal, Removal]:
    """The concept's removal and the random one. Both leave the mean of the task's own tokens where it is."""
    real, random = [], []
    for own, other in zip(concept, task, strict=True):
        fitter, of_task = own.fitter, other.fitter
        left = right = torch.zeros(fitter.z_dim, fitter.x_dim, dtype=torch.float64)[: fitter.x_dim]
        if own.holds_concept and of_task.n > 1:
            left, right = fitter.eraser.proj_left.T, fitter.eraser.proj_right
        real.append(torch.stack([left, right])[None])
        random.append(_random_like(left, right, of_task, rng))
    mean = torch.stack([each.fitter.mean_x for each in task]).float().to(device)
    first, second = (Removal(mean, *torch.stack(each, dim=1).float().to(device).unbind(2)) for each in (real, random))
    return first, second


def _random_like(
    left: torch.Tensor, right: torch.Tensor, tokens: LeaceFitter, rng: np.random.Generator
) -> torch.Tensor:
    """Erasers of random concepts, as (DRAWS, 2, rank, width), that move the tokens as far as the real one does.

    In whitened coordinates an eraser removes orthonormal directions. The random ones are uncorrelated with what the
    real one removes, and lean towards the large principal components just enough to match its variance. Where even
    the largest cannot, the removal overshoots to make up the rest.
    """
    drawn, is_used = torch.zeros(DRAWS, 2, *left.shape, dtype=torch.float64), right.any(dim=1)
    if not is_used.any():
        return drawn
    variances, axes = torch.linalg.eigh(covariance := tokens.sigma_xx)
    variances = _floored(variances)
    target = torch.trace((right @ covariance @ right.T) @ (left @ left.T))
    taken = torch.linalg.qr(variances.sqrt()[:, None] * (axes.T @ right[is_used].T))[0]
    rank = min(taken.shape[1], len(axes) - taken.shape[1])
    noise = torch.from_numpy(rng.standard_normal((DRAWS, len(axes), rank)))
    low, high = (torch.full((DRAWS, 1, 1), each, dtype=torch.float64) for each in _POWERS)
    for _ in range(_HALVINGS):
        leaning = noise * (variances / variances[-1])[:, None] ** ((low + high) / 2)
        directions = torch.linalg.qr(leaning - taken @ (taken.T @ leaning))[0]
        removed = (variances[:, None] * directions**2).sum(dim=(1, 2), keepdim=True)
        low, high = (low + high).div(2).where(removed < target, low), high.where(removed < target, (low + high) / 2)
    drawn[:, 0, :rank] = (directions.mT * variances.sqrt()) @ axes.T * (target / removed).sqrt()
    drawn[:, 1, :rank] = (directions.mT / variances.sqrt()) @ axes.T
    return drawn
