"""Distances between hidden states of any widths: 1 - CKA, or the error of a ridge map."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from core.emd.measure import cosine_distance, ratio_distance, stacked
from core.emd.reading import Reading
from core.progress import report, warn

# Penalties for each token, on standardised states. The smallest lets a layer reproduce itself.
RIDGE_PENALTIES = (1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
_TOKENS_FOR_EACH_DIMENSION = 10
_DEAD_BELOW = 1e-5


class States(NamedTuple):
    """(layers, tokens, width) of each model."""

    teacher: torch.Tensor
    student: torch.Tensor

    @classmethod
    def of(cls, batch: Sequence[Reading]) -> "States":
        return cls(torch.cat([r.teacher.hidden for r in batch], 1), torch.cat([r.student.hidden for r in batch], 1))


class Scaler:
    """Standardises every dimension of every layer. A few huge dimensions would otherwise be all that is compared."""

    def __init__(self, reference: States) -> None:
        self.means = [states.mean(dim=1, keepdim=True) for states in reference]
        spreads = [states.std(dim=1, keepdim=True, correction=0) for states in reference]
        # Dividing by infinity sets a dead dimension aside.
        self.spreads = [s.where(s > _DEAD_BELOW * s.mean(dim=2, keepdim=True), torch.inf) for s in spreads]

    def __call__(self, states: States) -> States:
        return States(*((x - mean) / spread for x, mean, spread in zip(states, self.means, self.spreads, strict=True)))


class Cka:
    """Linear CKA (Kornblith et al. 2019) between the measured tokens and a fixed set of reference tokens.

    With X and Y the two layers, it is the cosine between X R_x' and Y R_y'. Where the measured tokens are the
    reference, that is the textbook figure. Here they come from other texts, so no token meets itself, and wide
    layers do not look alike merely because the tokens are few.
    """

    distance = staticmethod(cosine_distance)

    def __init__(self, reference: States) -> None:
        self.scale = Scaler(reference)
        self.reference = self.scale(reference)

    def terms(self, batch: Sequence[Reading]) -> np.ndarray:
        states = self.scale(States.of(batch))
        teacher, student = ((x @ ref.mT).transpose(0, 1) for x, ref in zip(states, self.reference, strict=True))
        squares = [torch.einsum("tlr,tlr->tl", each, each) for each in (teacher, student)]
        return stacked(teacher @ student.mT, squares[0][:, :, None], squares[1][:, None, :])


class _Moments:
    """Running sums over tokens of x, y, x x' and x y', with x the student's layers and y the teacher's."""

    def __init__(self, batches: Iterable[States]) -> None:
        self.count = 0
        for y, x in batches:
            if not self.count:
                self.x, self.y = torch.zeros_like(x[:, 0]), torch.zeros_like(y[:, 0])
                self.xx = x.new_zeros(len(x), x.shape[2], x.shape[2])
                self.xy = x.new_zeros(len(x), len(y), x.shape[2], y.shape[2])
            self.count += x.shape[1]
            self.x += x.sum(dim=1)
            self.y += y.sum(dim=1)
            self.xx.baddbmm_(x.mT, x)
            for layer, sums in zip(x, self.xy, strict=True):
                sums.baddbmm_(layer.T.expand(len(y), -1, -1), y)

    def covariances(self, layer: int, x_mean: torch.Tensor, y_mean: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Of one student layer with itself and with each teacher layer, around the given means."""
        x, y, centre = self.x[layer] / self.count, self.y[:, None] / self.count, x_mean[layer]
        xx = self.xx[layer] / self.count - x.outer(x) + (x - centre).outer(x - centre)
        xy = self.xy[layer] / self.count - x[:, None] * y + (x - centre)[:, None] * (y - y_mean[:, None])
        return xx, xy


class Ridge:
    """A ridge map from each student layer to each teacher layer: fitted on train, its penalty chosen on dev."""

    distance = staticmethod(ratio_distance)

    def __init__(self, reference: States, train: Iterable[States], dev: Iterable[States], *, raw_units: bool) -> None:
        self.scale, self.raw_units = Scaler(reference), raw_units
        fit, check = _Moments(map(self._scaled, train)), _Moments(map(self._scaled, dev))
        width = reference.student.shape[2]
        if fit.count < _TOKENS_FOR_EACH_DIMENSION * width:
            warn(
                f"The ridge maps were fitted on {fit.count:,} tokens for {width} dimensions, so the hidden distances "
                "are larger than more text would give. Use a larger task, or the cka distance."
            )
        self.x_mean, self.y_mean = fit.x / fit.count, fit.y / fit.count
        self.maps = fit.xy  # each block of sums is replaced by its map, which halves the memory
        for layer in range(len(self.maps)):
            report(1, f"Solving the maps of student layer {layer + 1}")
            both = (moments.covariances(layer, self.x_mean, self.y_mean) for moments in (fit, check))
            self.maps[layer] = _best_maps(*next(both), *next(both))

    def _scaled(self, states: States) -> States:
        teacher, student = self.scale(states)
        return States(states.teacher - self.scale.means[0] if self.raw_units else teacher, student)

    def terms(self, batch: Sequence[Reading]) -> np.ndarray:
        y, x = self._scaled(States.of(batch))
        y, x = y - self.y_mean[:, None], x - self.x_mean[:, None]
        errors = torch.stack(
            [(layer @ maps - y).square().mean(dim=2) for layer, maps in zip(x, self.maps, strict=True)]
        )
        against = torch.ones(1) if self.raw_units else y.square().mean(dim=2).T[:, :, None]
        return stacked(errors.permute(2, 1, 0), against)


def _best_maps(xx: torch.Tensor, xy: torch.Tensor, dev_xx: torch.Tensor, dev_xy: torch.Tensor) -> torch.Tensor:
    """(M, student width, teacher width). In the eigenvectors of xx a penalty only rescales rows, so all are cheap."""
    variances, axes = (each.float() for each in torch.linalg.eigh(xx.double()))
    # Layer norm leaves one direction empty, where a tiny penalty would blow up rounding errors.
    is_used = variances > _DEAD_BELOW * variances.mean()
    gains = is_used / (variances.clamp(min=0) + torch.tensor(RIDGE_PENALTIES)[:, None])
    fitted = axes.T @ xy
    linear = (fitted * (axes.T @ dev_xy)).sum(dim=2)
    quadratic = (fitted @ fitted.mT) * (axes.T @ dev_xx @ axes)
    # The squared error on dev, less the variance of y, which is the same for every penalty.
    errors = ((gains @ quadratic) * gains).sum(dim=2) - 2 * linear @ gains.T
    return axes @ (gains[errors.argmin(dim=1), :, None] * fitted)
