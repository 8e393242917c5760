"""Vectors as a probe sees them: scaled on the training rows, with dead dimensions set aside."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from core.errors import InputError
from core.probes import metrics
from core.probes.designs import Bilinear, Design, Linear
from core.probes.losses import Loss, loss_for
from core.probes.names import Metric, PairModel

_BLOCK_ROWS = 256
_LEARNED = ("mean", "factor")
# A dimension is dead if it varies this much less than the typical one, or no more than rounding would make it.
_DEAD_BESIDE_OTHERS = 1e-5
_DEAD_BESIDE_ITS_MEAN = 4 * np.finfo(np.float32).eps


def pair_features(u: Any, v: Any) -> list[Any]:
    """What a classifier sees of a pair, from two arrays or two tensors."""
    return [u, v, abs(u - v), u * v]


@dataclass(frozen=True)
class Rows:
    """Labelled features. `values` is (dimensions, features of each, rows), so that picking dimensions is cheap."""

    values: np.ndarray
    labels: np.ndarray
    """Their type and shape say what kind they are: see `losses`."""
    classes: int
    """The number of a probe's outputs, which is one for scores."""
    bilinear: bool = False
    groups: np.ndarray | None = None
    """Rows that are not independent share a number, as the words of one sentence do."""
    metric: Metric = "accuracy"
    is_balanced: bool = False
    """Whether each class weighs the same in a probe's loss."""

    def __len__(self) -> int:
        return len(self.labels)

    def design(self, dimensions: Sequence[int] | np.ndarray | None = None) -> Design:
        values = self.values if dimensions is None else self.values[np.asarray(dimensions, dtype=int)]
        return Bilinear(values) if self.bilinear else Linear(values)

    def take(self, rows: np.ndarray) -> "Rows":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, values=self.values.take(rows, axis=2), labels=self.labels[rows], groups=groups)

    @cached_property
    def loss(self) -> Loss:
        return loss_for(self.labels)

    def means_and_loss(self, logits: np.ndarray) -> tuple[np.ndarray, float]:
        return self.loss.means_and_loss(logits, self.labels, self.weights)

    def residuals(self, means: np.ndarray) -> np.ndarray:
        return self.loss.residuals(means, self.labels, self.weights)

    def hits(self, logits: np.ndarray) -> np.ndarray:
        return self.loss.hits(logits, self.labels)

    @property
    def majority_hits(self) -> np.ndarray:
        """Where the best constant answer for these very rows is right. Its mean is the base rate."""
        return self.loss.constant_hits(self.labels)

    @cached_property
    def weights(self) -> np.ndarray | None:
        """Each row's weight in the loss, as scikit-learn's class_weight="balanced" gives it. None stands for ones."""
        return self.loss.balanced_weights(self.labels) if self.is_balanced else None

    @property
    def base_scores(self) -> np.ndarray:
        return metrics.base_scores(self.metric, self.labels)

    @property
    def unseen_variance(self) -> float:
        return metrics.unseen_variance(self.metric, self.labels, self.groups)

    def scores(self, logits: np.ndarray) -> np.ndarray:
        """A value for each row, whose mean is the metric."""
        return metrics.row_scores(self.metric, logits, self.labels)

    def interval(self, scores: np.ndarray) -> tuple[float, float]:
        return metrics.score_interval(self.metric, scores, self.labels, self.groups)


class Scaler:
    """A scaler learns its statistics from the first vectors that it is given, which must be the training rows.

    A single vector gives one feature a dimension. A pair gives u, v, |u - v| and u * v, or u and v for a bilinear
    probe. Dead dimensions become zeros and keep their numbers. With a `unit_width`, so many dimensions in a row are one
    unit, as in a head, and are picked together.
    """

    def __init__(self, *, standardize: bool = True, pair_model: PairModel = "products", unit_width: int = 1) -> None:
        self.standardize = standardize
        self.pair_model = pair_model if unit_width == 1 else "products"
        self.unit_width = unit_width
        self.alive = np.zeros(0, dtype=bool)
        self._statistics: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def arrays(self) -> dict[str, np.ndarray]:
        """What it has learned, for `restore`."""
        parts = self._statistics.items()
        return {f"{stage}_{name}": each for stage, pair in parts for name, each in zip(_LEARNED, pair, strict=True)}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        stages = [stage for stage in ("vectors", "products") if f"{stage}_mean" in arrays]
        self._statistics = {stage: (arrays[f"{stage}_mean"], arrays[f"{stage}_factor"]) for stage in stages}

    def rows(self, vectors: np.ndarray, labels: np.ndarray, classes: int, groups: np.ndarray | None = None) -> Rows:
        """`vectors` is (rows, width), or (rows, 2, width) for pairs."""
        bilinear = vectors.ndim == 3 and self.pair_model == "bilinear"
        # Without standardising, centring changes nothing for a linear probe and does change a product.
        values = self.scaled(vectors, centre=self.standardize or vectors.ndim == 2)
        if vectors.ndim == 3 and not bilinear:
            values = np.stack(pair_features(values[:, 0], values[:, 1]), axis=1)
            self._scale("products", values.reshape(-1, len(vectors)), centre=True)
        self.alive = self.alive.reshape(-1, self.unit_width).max(axis=1)
        return Rows(values.reshape(len(self.alive), -1, len(vectors)), labels, classes, bilinear, groups)

    def scaled(self, vectors: np.ndarray, *, centre: bool = True) -> np.ndarray:
        """The result is (width, sides, rows). A pair's sides share a scale, so their difference means something."""
        vectors = vectors.reshape(len(vectors), -1, vectors.shape[-1])
        values = np.empty(vectors.shape[::-1], dtype=np.float32)
        for start in range(0, len(vectors), _BLOCK_ROWS):
            values[:, :, start : start + _BLOCK_ROWS] = vectors[start : start + _BLOCK_ROWS].T
        self._scale("vectors", values.reshape(len(values), -1), centre=centre)
        self.alive = self._statistics["vectors"][1] > 0
        if not self.alive.any():
            raise InputError("Every training row has the same vector. Pick another layer, pooling or encoder.")
        return values

    def _scale(self, stage: str, columns: np.ndarray, *, centre: bool) -> None:
        """Scale in place, since at the published scale the matrix is over a gigabyte."""
        if stage in self._statistics:
            mean, factor = self._statistics[stage]
            columns -= mean
        else:
            mean = columns.mean(axis=1, keepdims=True)
            columns -= mean
            spread = np.sqrt(np.vecdot(columns, columns) / columns.shape[1])
            if not np.isfinite(spread).all():
                raise InputError("The vectors hold NaN, infinity or numbers beyond 1e17. Mend or rescale them.")
            varies = spread > _DEAD_BESIDE_ITS_MEAN * np.abs(mean[:, 0])
            alive = varies & (spread > _DEAD_BESIDE_OTHERS * (np.median(spread[varies]) if varies.any() else 0))
            factor = (alive / np.where(alive & self.standardize, spread, 1)).astype(np.float32)
            self._statistics[stage] = mean, factor
        if not centre:
            columns += mean
        columns *= factor[:, None]
