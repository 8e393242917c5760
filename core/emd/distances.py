"""Distances between every teacher layer and every student layer, for any widths and numbers of heads.

Each is a function of sums over tokens. So one measure serves a token, a text and a task, and a task needs no memory
beyond its running sums. Of attention scores, only the entries that both layers may look at count, so beside a decoder
an encoder's upper triangle is left out.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np
import torch

from core.emd.flow.reading import Reading, Side
from core.emd.transport import solve_flow
from core.progress import report
from core.warnings import warn

# The states are float32, so a smaller distance than this is rounding error.
_DECIMALS = 6
# Penalties for each token, on standardised states. The smallest lets a layer reproduce itself.
RIDGE_PENALTIES = (1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
_TOKENS_FOR_EACH_DIMENSION = 10
_DEAD_BELOW = 1e-5


class Measure(Protocol):
    def terms(self, batch: Sequence[Reading]) -> np.ndarray:
        """(pieces of all the texts, terms, M, N): what each piece adds to the sums."""

    def distance(self, sums: np.ndarray) -> np.ndarray:
        """Turn (..., terms, M, N) into (..., M, N), with NaN where there is nothing to compare."""


def stacked(*terms: torch.Tensor) -> np.ndarray:
    return torch.stack(torch.broadcast_tensors(*(term.double() for term in terms)), dim=1).numpy()


def cosine_distance(sums: np.ndarray) -> np.ndarray:
    """1 - cosine, from sums of products, of the teacher's squares and of the student's."""
    products, teacher, student = np.moveaxis(sums, -3, 0)
    return _tidy(1 - _ratio(products, np.sqrt(teacher * student)))


def ratio_distance(sums: np.ndarray) -> np.ndarray:
    """Divide sums of squared errors by sums of what they are measured against."""
    return _tidy(_ratio(*np.moveaxis(sums, -3, 0)))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)


def _tidy(distances: np.ndarray) -> np.ndarray:
    return np.maximum(distances, 0).round(_DECIMALS)


class States(NamedTuple):
    """(layers, tokens, width) of each model."""

    teacher: torch.Tensor
    student: torch.Tensor

    @classmethod
    def of(cls, batch: Sequence[Reading]) -> "States":
        return cls(torch.cat([r.teacher.hidden for r in batch], 1), torch.cat([r.student.hidden for r in batch], 1))


class Scaler:
    """A scaler standardises each dimension of each layer, or a few huge ones would be all that is compared."""

    def __init__(self, reference: States) -> None:
        self.means = [states.mean(dim=1, keepdim=True) for states in reference]
        spreads = [states.std(dim=1, keepdim=True, correction=0) for states in reference]
        # Dividing by infinity sets a dead dimension aside.
        self.spreads = [s.where(s > _DEAD_BELOW * s.mean(dim=2, keepdim=True), torch.inf) for s in spreads]

    def __call__(self, states: States) -> States:
        return States(*((x - mean) / spread for x, mean, spread in zip(states, self.means, self.spreads, strict=True)))


class Cka:
    """Linear CKA (Kornblith et al. 2019, arXiv:1905.00414) between measured tokens and fixed reference tokens.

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
        """The covariances of one student layer with itself and with each teacher layer, around the given means."""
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
    """The maps (xx + penalty * I)^-1 xy, as (M, student width, teacher width), with the penalties best on dev.

    In the eigenvectors of xx a penalty only rescales rows, so trying them all is cheap.
    """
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


class _Block(NamedTuple):
    """Layers of the teacher that share a mask, against layers of the student that share one."""

    place: tuple[torch.Tensor, torch.Tensor]
    """This indexes their part of an (M, N) matrix."""
    teacher: torch.Tensor
    """This and `student` are (rows, layers, heads, columns), with 0 where either may not look."""
    student: torch.Tensor
    entries: torch.Tensor
    """How many columns of each row count, as (rows, 1, 1)."""


def _by_mask(side: Side) -> list[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
    """Each group's layer numbers, scores and mask."""
    assert side.scores is not None and side.visible is not None
    masks = side.visible.expand(len(side.scores), -1, -1)
    groups: dict[bytes, list[int]] = {}
    for layer, mask in enumerate(masks):
        groups.setdefault(mask.numpy().tobytes(), []).append(layer)
    return [(torch.tensor(layers), side.scores[layers], masks[layers[0]]) for layers in groups.values()]


def _blocks(reading: Reading, *, mean_of_heads: bool, centred: bool) -> Iterator[_Block]:
    for teacher, student in product(_by_mask(reading.teacher), _by_mask(reading.student)):
        visible = (teacher[2] & student[2])[:, None, None, :]
        entries, both = visible.sum(dim=3, keepdim=True), []
        for _, scores, _ in teacher, student:
            scores = scores.permute(2, 0, 1, 3).double() * visible
            scores = scores.mean(dim=2, keepdim=True) if mean_of_heads else scores
            if centred:
                # Softmax ignores a constant in a row. The root makes each token count once, however long its text.
                scores = (scores - scores.sum(dim=3, keepdim=True) / entries) * visible / entries.double().sqrt()
            both.append(scores)
        yield _Block((teacher[0][:, None], student[0]), both[0], both[1], entries[..., 0])


def _no_terms(reading: Reading, terms: int) -> torch.Tensor:
    """Zeros of (terms, rows, M, N)."""
    assert reading.teacher.scores is not None and reading.student.scores is not None
    layers, _, rows, _ = reading.teacher.scores.shape
    return torch.zeros(terms, rows, layers, len(reading.student.scores), dtype=torch.float64)


class HeadPairing:
    """Sums over reference texts, from which the heads of each pair of layers are matched."""

    def __init__(self, *, mean_of_heads: bool) -> None:
        self.mean_of_heads = mean_of_heads
        self.sums: list[torch.Tensor] = []
        """The products of heads as (M, N, H, K), then the squares of each model's as (M, N, H) and (M, N, K)."""

    def add(self, reading: Reading) -> None:
        for place, teacher, student, _ in _blocks(reading, mean_of_heads=self.mean_of_heads, centred=True):
            products = torch.einsum("rmhc,rnkc->mnhk", teacher, student)
            added = products, teacher.square().sum(dim=(0, 3))[:, None], student.square().sum(dim=(0, 3))[None]
            layers = _no_terms(reading, 0).shape[2:]
            self.sums = self.sums or [each.new_zeros(*layers, *each.shape[2:]) for each in added]
            for sums, each in zip(self.sums, added, strict=True):
                sums[place] += each


class Correlation:
    """1 - the correlation between the scores of paired heads, each head scaled to unit size.

    Head 3 of one model has nothing to do with head 3 of another, so heads are paired by a transport plan of their
    own. With equal counts that is the best one-to-one pairing; otherwise a head is shared among several.
    """

    distance = staticmethod(cosine_distance)

    def __init__(self, pairing: HeadPairing) -> None:
        self.mean_of_heads = pairing.mean_of_heads
        products, *squares = pairing.sums
        self.scales = [each.rsqrt().where(each > 0, 0) for each in squares]
        both = self.scales[0][:, :, :, None] * self.scales[1][:, :, None, :]
        plans = np.array([[solve_flow(1 - pair) for pair in row] for row in (products * both).numpy()])
        self.weights = torch.from_numpy(plans) * both

    def terms(self, batch: Sequence[Reading]) -> np.ndarray:
        return np.concatenate([self._terms(reading) for reading in batch])

    def _terms(self, reading: Reading) -> np.ndarray:
        terms = _no_terms(reading, 3)
        for place, teacher, student, _ in _blocks(reading, mean_of_heads=self.mean_of_heads, centred=True):
            products = torch.einsum("rmhc,rnkc->rmnhk", teacher, student)
            first, second = (scale[place].square() / scale.shape[2] for scale in self.scales)
            terms[0][:, *place] = torch.einsum("rmnhk,mnhk->rmn", products, self.weights[place])
            terms[1][:, *place] = torch.einsum("rmh,mnh->rmn", teacher.square().sum(dim=3), first)
            terms[2][:, *place] = torch.einsum("rnk,mnk->rmn", student.square().sum(dim=3), second)
        return stacked(*terms)


class SquaredError:
    """The mean squared error of BERT-EMD, head by head. Models with different head counts compare their means."""

    distance = staticmethod(ratio_distance)

    def __init__(self, *, mean_of_heads: bool) -> None:
        self.mean_of_heads = mean_of_heads

    def terms(self, batch: Sequence[Reading]) -> np.ndarray:
        return np.concatenate([self._terms(reading) for reading in batch])

    def _terms(self, reading: Reading) -> np.ndarray:
        terms = _no_terms(reading, 2)
        for place, teacher, student, entries in _blocks(reading, mean_of_heads=self.mean_of_heads, centred=False):
            terms[0][:, *place] = torch.cdist(teacher.flatten(2), student.flatten(2)).square()
            terms[1][:, *place] = entries.double() * teacher.shape[2]
        return stacked(*terms)
