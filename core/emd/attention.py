"""Distances between raw attention scores, for any numbers of heads.

Only the entries that both models may look at count, so beside a decoder an encoder's upper triangle is left out.
"""

from collections.abc import Sequence

import numpy as np
import torch

from core.emd.measure import cosine_distance, ratio_distance, stacked
from core.emd.reading import Reading
from core.emd.transport import solve_flow


def _scores(reading: Reading, *, mean_of_heads: bool, centred: bool) -> tuple[list[torch.Tensor], torch.Tensor]:
    """(rows, layers, heads, columns) of each model with 0 where either may not look, and the entries of each row."""
    teacher, student = reading.teacher, reading.student
    assert teacher.visible is not None and student.visible is not None
    visible = (teacher.visible & student.visible)[:, None, None, :]
    entries = visible.sum(dim=3, keepdim=True)
    both = []
    for side in teacher, student:
        assert side.scores is not None
        scores = side.scores.permute(2, 0, 1, 3).double() * visible
        scores = scores.mean(dim=2, keepdim=True) if mean_of_heads else scores
        if centred:
            # Softmax ignores a constant in a row. The root makes each token count once, however long its text.
            scores = (scores - scores.sum(dim=3, keepdim=True) / entries) * visible / entries.double().sqrt()
        both.append(scores)
    return both, entries[..., 0]


class HeadPairing:
    """Sums over reference texts, from which the heads of each pair of layers are matched."""

    def __init__(self, *, mean_of_heads: bool) -> None:
        self.mean_of_heads = mean_of_heads
        self.sums = [torch.zeros(()).double()] * 3

    def add(self, reading: Reading) -> None:
        (teacher, student), _ = _scores(reading, mean_of_heads=self.mean_of_heads, centred=True)
        products = torch.einsum("rmhc,rnkc->mnhk", teacher, student)
        added = products, teacher.square().sum(dim=(0, 3)), student.square().sum(dim=(0, 3))
        self.sums = [old + new for old, new in zip(self.sums, added, strict=True)]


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
        likeness = (products * self.scales[0][:, None, :, None] * self.scales[1][None, :, None, :]).numpy()
        self.plans = torch.from_numpy(np.array([[solve_flow(1 - pair) for pair in row] for row in likeness]))

    def terms(self, batch: Sequence[Reading]) -> np.ndarray:
        return np.concatenate([self._terms(reading) for reading in batch])

    def _terms(self, reading: Reading) -> np.ndarray:
        both, _ = _scores(reading, mean_of_heads=self.mean_of_heads, centred=True)
        teacher, student = (scores * scale[:, :, None] for scores, scale in zip(both, self.scales, strict=True))
        products = torch.einsum("rmnhk,mnhk->rmn", torch.einsum("rmhc,rnkc->rmnhk", teacher, student), self.plans)
        squares = [each.square().sum(dim=3).mean(dim=2) for each in (teacher, student)]
        return stacked(products, squares[0][:, :, None], squares[1][:, None, :])


class SquaredError:
    """The mean squared error of BERT-EMD, head by head. Models with different head counts compare their means."""

    distance = staticmethod(ratio_distance)

    def __init__(self, *, mean_of_heads: bool) -> None:
        self.mean_of_heads = mean_of_heads

    def terms(self, batch: Sequence[Reading]) -> np.ndarray:
        return np.concatenate([self._terms(reading) for reading in batch])

    def _terms(self, reading: Reading) -> np.ndarray:
        both, entries = _scores(reading, mean_of_heads=self.mean_of_heads, centred=False)
        return stacked(torch.cdist(both[0].flatten(2), both[1].flatten(2)).square(), entries * both[0].shape[2])
