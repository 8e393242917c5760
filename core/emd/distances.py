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

from core.emd.transport import solve_flow
from core.progress import report

# The states are float32, so a smaller distance than this is rounding error.
_DECIMALS = 6
# Penalties for each token, on standardised states. The smallest lets a layer reproduce itself.
RIDGE_PENALTIES = (1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
_DEAD_BELOW = 1e-5


class AlignedLayers(NamedTuple):
    """One model's layers for one text, pooled onto the pieces that both models share, without padding."""

    hidden: torch.Tensor
    """(layers, pieces, width), from layer 1."""
    scores: torch.Tensor | None = None
    """(layers, heads, rows, pieces), before softmax. The rows are all the pieces, or a sample of a long text's."""
    visible: torch.Tensor | None = None
    """(layers, rows, pieces): whether the row may look at the column. Some models alternate local and global."""
    weights: torch.Tensor | None = None
    """(layers, rows, pieces), after softmax, as the mean of the heads. Only for display."""


class AlignedText(NamedTuple):
    """One text with the layers of both models."""

    number: int
    """The text's place among those that were asked for."""
    labels: list[str]
    """The characters of each piece."""
    teacher: AlignedLayers
    student: AlignedLayers
    is_truncated: bool = False

    @property
    def attention_rows(self) -> int:
        """The number of pieces whose attention is held."""
        return 0 if self.teacher.scores is None else self.teacher.scores.shape[2]


class Measure(Protocol):
    """A distance between the M layers of a teacher and the N of a student, as a function of sums over pieces."""

    def terms(self, batch: Sequence[AlignedText]) -> np.ndarray:
        """Return what each piece of the texts adds to the sums, as (pieces, terms, M, N)."""

    def distance(self, sums: np.ndarray) -> np.ndarray:
        """Turn sums of (..., terms, M, N) into distances of (..., M, N), with NaN where there is nothing to compare."""


def _stacked(*terms: torch.Tensor) -> np.ndarray:
    """Stack terms that each broadcast to (pieces, M, N) into (pieces, terms, M, N)."""
    return torch.stack(torch.broadcast_tensors(*(term.double() for term in terms)), dim=1).numpy()


def cosine_distance(sums: np.ndarray) -> np.ndarray:
    """Return 1 - cosine, from the sums of the products, of the teacher's squares and of the student's squares."""
    products, teacher, student = np.moveaxis(sums, -3, 0)
    return _rounded(1 - _ratio(products, np.sqrt(teacher * student)))


def ratio_distance(sums: np.ndarray) -> np.ndarray:
    """Return the sums of squared errors divided by the sums of what they are measured against."""
    return _rounded(_ratio(*np.moveaxis(sums, -3, 0)))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)


def _rounded(distances: np.ndarray) -> np.ndarray:
    return np.maximum(distances, 0).round(_DECIMALS)


class States(NamedTuple):
    """The hidden states of both models for the same tokens, each as (layers, tokens, width)."""

    teacher: torch.Tensor
    student: torch.Tensor

    @classmethod
    def of(cls, batch: Sequence[AlignedText]) -> "States":
        """Return the states of all the pieces of some texts."""
        return cls.joined([cls(text.teacher.hidden, text.student.hidden) for text in batch])

    @classmethod
    def joined(cls, parts: Sequence["States"]) -> "States":
        """Join states along their tokens."""
        return cls(torch.cat([each.teacher for each in parts], 1), torch.cat([each.student for each in parts], 1))

    def select(self, tokens: torch.Tensor) -> "States":
        """Return the states of some tokens, which are given by position or by a mask."""
        return States(self.teacher[:, tokens], self.student[:, tokens])


class Scaler:
    """Standardises each dimension of each layer as on the reference tokens, or a few huge ones would drown the rest."""

    def __init__(self, reference: States) -> None:
        self.means = [states.mean(dim=1, keepdim=True) for states in reference]
        spreads = [states.std(dim=1, keepdim=True, correction=0) for states in reference]
        # Dividing by infinity sets a dead dimension aside.
        self.spreads = [s.where(s > _DEAD_BELOW * s.mean(dim=2, keepdim=True), torch.inf) for s in spreads]

    def __call__(self, states: States) -> States:
        return States(*((x - mean) / spread for x, mean, spread in zip(states, self.means, self.spreads, strict=True)))


class Cka:
    """1 - linear CKA (Kornblith et al. 2019, arXiv:1905.00414), between measured tokens and fixed reference tokens.

    With X and Y the standardised states of two layers, and Rx and Ry those of the reference tokens, CKA is the cosine
    between the matrices X Rx' and Y Ry'. If the measured tokens were the reference, that would be the textbook figure.
    Here they come from other texts, so no token meets itself, and wide layers do not look alike merely because the
    tokens are few.
    """

    distance = staticmethod(cosine_distance)

    def __init__(self, reference: States) -> None:
        self.scale = Scaler(reference)
        self.reference = self.scale(reference)

    def terms(self, batch: Sequence[AlignedText]) -> np.ndarray:
        return self.terms_of(States.of(batch))

    def terms_of(self, states: States) -> np.ndarray:
        """Return the terms of these tokens, as `terms` does for texts."""
        states = self.scale(states)
        teacher, student = ((x @ ref.mT).transpose(0, 1) for x, ref in zip(states, self.reference, strict=True))
        squares = [torch.einsum("tlr,tlr->tl", each, each) for each in (teacher, student)]
        return _stacked(teacher @ student.mT, squares[0][:, :, None], squares[1][:, None, :])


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
        """Return the covariances of one student layer with itself and with each teacher layer, around these means."""
        x, y, centre = self.x[layer] / self.count, self.y[:, None] / self.count, x_mean[layer]
        xx = self.xx[layer] / self.count - x.outer(x) + (x - centre).outer(x - centre)
        xy = self.xy[layer] / self.count - x[:, None] * y + (x - centre)[:, None] * (y - y_mean[:, None])
        return xx, xy


class Ridge:
    """The error of a ridge regression from each student layer to each teacher layer.

    Args:
        reference: The states that set each dimension's scale.
        train: Batches of states that the maps are fitted on.
        dev: Batches of states that each map's penalty is chosen on.
        raw_units: Whether the distance is the mean squared error in the teacher's own units. Otherwise it is the share
            of the standardised teacher layer's variance that is left unexplained.
    """

    distance = staticmethod(ratio_distance)

    def __init__(self, reference: States, train: Iterable[States], dev: Iterable[States], *, raw_units: bool) -> None:
        self.scale, self.raw_units = Scaler(reference), raw_units
        fit, check = _Moments(map(self._scaled, train)), _Moments(map(self._scaled, dev))
        self.fitted_tokens = fit.count
        self.x_mean, self.y_mean = fit.x / fit.count, fit.y / fit.count
        self.maps = fit.xy  # each block of sums is replaced by its map, which halves the memory
        for layer in range(len(self.maps)):
            report(1, f"Solving the maps of layer {layer + 1}")
            on_train = fit.covariances(layer, self.x_mean, self.y_mean)
            on_dev = check.covariances(layer, self.x_mean, self.y_mean)
            self.maps[layer] = _best_maps(*on_train, *on_dev)

    def _scaled(self, states: States) -> States:
        teacher, student = self.scale(states)
        return States(states.teacher - self.scale.means[0] if self.raw_units else teacher, student)

    def terms(self, batch: Sequence[AlignedText]) -> np.ndarray:
        y, x = self._scaled(States.of(batch))
        y, x = y - self.y_mean[:, None], x - self.x_mean[:, None]
        errors = torch.stack(
            [(layer @ maps - y).square().mean(dim=2) for layer, maps in zip(x, self.maps, strict=True)]
        )
        against = torch.ones(1) if self.raw_units else y.square().mean(dim=2).T[:, :, None]
        return _stacked(errors.permute(2, 1, 0), against)


def _best_maps(xx: torch.Tensor, xy: torch.Tensor, dev_xx: torch.Tensor, dev_xy: torch.Tensor) -> torch.Tensor:
    """Return the maps (xx + penalty * I)^-1 xy, as (M, student width, teacher width).

    Each has the penalty with the lowest error on the validation set, whose covariances are `dev_xx` and `dev_xy`.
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
    """The index of their part of an (M, N) matrix."""
    teacher: torch.Tensor
    """Scores of (rows, layers, heads, columns), with 0 where either may not look."""
    student: torch.Tensor
    """The same for the student."""
    entries: torch.Tensor
    """How many columns of each row count, as (rows, 1, 1)."""


class _MaskGroup(NamedTuple):
    """The layers of one model that have the same attention mask."""

    layers: torch.Tensor
    scores: torch.Tensor
    mask: torch.Tensor


def _by_mask(side: AlignedLayers) -> list[_MaskGroup]:
    """Group a model's layers by their attention mask."""
    assert side.scores is not None and side.visible is not None
    masks = side.visible.expand(len(side.scores), -1, -1)
    groups: dict[bytes, list[int]] = {}
    for layer, mask in enumerate(masks):
        groups.setdefault(mask.numpy().tobytes(), []).append(layer)
    return [_MaskGroup(torch.tensor(layers), side.scores[layers], masks[layers[0]]) for layers in groups.values()]


def _blocks(text: AlignedText, *, mean_of_heads: bool, centred: bool) -> Iterator[_Block]:
    """Yield a text's attention scores for each pair of a teacher's mask and a student's mask.

    With `centred`, each row has its mean removed and is divided by the root of its number of entries.
    """
    for teacher, student in product(_by_mask(text.teacher), _by_mask(text.student)):
        visible = (teacher.mask & student.mask)[:, None, None, :]
        entries, both = visible.sum(dim=3, keepdim=True), []
        for group in teacher, student:
            scores = group.scores.permute(2, 0, 1, 3).double() * visible
            scores = scores.mean(dim=2, keepdim=True) if mean_of_heads else scores
            if centred:
                # Softmax ignores a constant in a row. The root makes each token count once, however long its text.
                scores = (scores - scores.sum(dim=3, keepdim=True) / entries) * visible / entries.double().sqrt()
            both.append(scores)
        yield _Block((teacher.layers[:, None], student.layers), both[0], both[1], entries[..., 0])


def _zero_terms(text: AlignedText, terms: int) -> torch.Tensor:
    """Return zeros of (terms, rows, M, N)."""
    assert text.teacher.scores is not None and text.student.scores is not None
    layers, _, rows, _ = text.teacher.scores.shape
    return torch.zeros(terms, rows, layers, len(text.student.scores), dtype=torch.float64)


class HeadSums:
    """Sums over texts of the products of each teacher head's centred scores with each student head's."""

    def __init__(self, *, mean_of_heads: bool) -> None:
        self.mean_of_heads = mean_of_heads
        self.sums: list[torch.Tensor] = []
        """The products of heads as (M, N, H, K), then the squares of each model's as (M, N, H) and (M, N, K)."""

    def add(self, text: AlignedText) -> None:
        """Add one text to the sums."""
        for place, teacher, student, _ in _blocks(text, mean_of_heads=self.mean_of_heads, centred=True):
            products = torch.einsum("rmhc,rnkc->mnhk", teacher, student)
            added = products, teacher.square().sum(dim=(0, 3))[:, None], student.square().sum(dim=(0, 3))[None]
            layers = _zero_terms(text, 0).shape[2:]
            self.sums = self.sums or [each.new_zeros(*layers, *each.shape[2:]) for each in added]
            for sums, each in zip(self.sums, added, strict=True):
                sums[place] += each

    @classmethod
    def total(cls, parts: Iterable["HeadSums"]) -> "HeadSums":
        """Add up the sums of several sets of texts."""
        parts = list(parts)
        whole = cls(mean_of_heads=parts[0].mean_of_heads)
        whole.sums = [torch.stack(each).sum(dim=0) for each in zip(*(part.sums for part in parts), strict=True)]
        return whole


class Correlation:
    """1 - the correlation between the scores of paired heads, each head scaled to unit size.

    Head 3 of one model has nothing to do with head 3 of another, so heads are paired by a transport plan of their
    own. With equal counts that is the best one-to-one pairing; otherwise a head is shared among several.
    """

    distance = staticmethod(cosine_distance)

    def __init__(self, reference: HeadSums) -> None:
        self.mean_of_heads = reference.mean_of_heads
        products, *squares = reference.sums
        self.scales = [each.rsqrt().where(each > 0, 0) for each in squares]
        both = self.scales[0][:, :, :, None] * self.scales[1][:, :, None, :]
        plans = np.array([[solve_flow(1 - pair) for pair in row] for row in (products * both).numpy()])
        self.weights = torch.from_numpy(plans) * both

    def distance_of(self, measured: HeadSums) -> np.ndarray:
        """Return the (M, N) distances on texts whose sums are known already."""
        products, *squares = measured.sums
        sizes = [(each * scale.square()).mean(dim=2) for each, scale in zip(squares, self.scales, strict=True)]
        return cosine_distance(torch.stack([(products * self.weights).sum(dim=(2, 3)), *sizes]).numpy())

    def terms(self, batch: Sequence[AlignedText]) -> np.ndarray:
        return np.concatenate([self._terms(text) for text in batch])

    def _terms(self, text: AlignedText) -> np.ndarray:
        terms = _zero_terms(text, 3)
        for place, teacher, student, _ in _blocks(text, mean_of_heads=self.mean_of_heads, centred=True):
            products = torch.einsum("rmhc,rnkc->rmnhk", teacher, student)
            first, second = (scale[place].square() / scale.shape[2] for scale in self.scales)
            terms[0][:, *place] = torch.einsum("rmnhk,mnhk->rmn", products, self.weights[place])
            terms[1][:, *place] = torch.einsum("rmh,mnh->rmn", teacher.square().sum(dim=3), first)
            terms[2][:, *place] = torch.einsum("rnk,mnk->rmn", student.square().sum(dim=3), second)
        return _stacked(*terms)


class SquaredError:
    """The mean squared error of BERT-EMD, head by head. Models with different head counts compare their means."""

    distance = staticmethod(ratio_distance)

    def __init__(self, *, mean_of_heads: bool) -> None:
        self.mean_of_heads = mean_of_heads

    def terms(self, batch: Sequence[AlignedText]) -> np.ndarray:
        return np.concatenate([self._terms(text) for text in batch])

    def _terms(self, text: AlignedText) -> np.ndarray:
        terms = _zero_terms(text, 2)
        for place, teacher, student, entries in _blocks(text, mean_of_heads=self.mean_of_heads, centred=False):
            terms[0][:, *place] = torch.cdist(teacher.flatten(2), student.flatten(2)).square()
            terms[1][:, *place] = entries.double() * teacher.shape[2]
        return _stacked(*terms)
