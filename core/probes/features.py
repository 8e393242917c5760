"""Vectors as a probe sees them: scaled on the training rows, with constant dimensions set aside."""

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
# A dimension is constant if it varies this much less than the typical one, or no more than rounding would make it.
_CONSTANT_BESIDE_OTHERS = 1e-5
_CONSTANT_BESIDE_ITS_MEAN = 4 * np.finfo(np.float32).eps


def pair_features(u: Any, v: Any) -> list[Any]:
    """Return the features of a pair, [u, v, |u - v|, u * v], from two arrays or two tensors."""
    return [u, v, abs(u - v), u * v]


@dataclass(frozen=True)
class Features:
    """The features and labels of some rows, and how a probe on them is scored.

    `values` is (dimensions, features of each dimension, rows), so that selecting dimensions is cheap.
    """

    values: np.ndarray
    labels: np.ndarray
    """Classes, sets of labels or scores, in the form that `losses` describes."""
    classes: int
    """The number of a probe's outputs, which is one for scores."""
    bilinear: bool = False
    groups: np.ndarray | None = None
    """Rows that are not independent share a number: see `row_groups`."""
    metric: Metric = "accuracy"
    is_balanced: bool = False
    """Whether each class weighs the same in a probe's loss."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def independent_rows(self) -> int:
        """The number of groups, or of rows where all are independent."""
        return len(self) if self.groups is None else len(np.unique(self.groups))

    def design(self, dimensions: Sequence[int] | np.ndarray | None = None) -> Design:
        """Return the design matrix of some dimensions, by default of all."""
        values = self.values if dimensions is None else self.values[np.asarray(dimensions, dtype=int)]
        return Bilinear(values) if self.bilinear else Linear(values)

    def take(self, rows: np.ndarray) -> "Features":
        """Return the features and labels at these positions."""
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, values=self.values.take(rows, axis=2), labels=self.labels[rows], groups=groups)

    @cached_property
    def loss(self) -> Loss:
        """The loss that suits the labels."""
        return loss_for(self.labels)

    def means_and_loss(self, logits: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the probabilities or scores that the logits stand for, and the summed loss."""
        return self.loss.means_and_loss(logits, self.labels, self.weights)

    def residuals(self, means: np.ndarray) -> np.ndarray:
        """Return the gradient of the loss with respect to the logits."""
        return self.loss.residuals(means, self.labels, self.weights)

    def hits(self, logits: np.ndarray) -> np.ndarray:
        """Return for each row whether the logits give its label."""
        return self.loss.hits(logits, self.labels)

    @property
    def majority_hits(self) -> np.ndarray:
        """Where the best constant answer for these rows is right. Its mean is the base rate."""
        return self.loss.constant_hits(self.labels)

    @cached_property
    def weights(self) -> np.ndarray | None:
        """Each row's weight in the loss, as scikit-learn's class_weight="balanced" gives it. None stands for ones."""
        return self.loss.balanced_weights(self.labels) if self.is_balanced else None

    @property
    def base_scores(self) -> np.ndarray:
        """The row values of the best answer that ignores the features."""
        return metrics.base_scores(self.metric, self.labels)

    @property
    def unseen_variance(self) -> float:
        """The variance to add to a paired difference on these rows: see `metrics.unseen_variance`."""
        return metrics.unseen_variance(self.metric, self.labels, self.groups)

    def scores(self, logits: np.ndarray) -> np.ndarray:
        """Return a value for each row, whose mean is the metric."""
        return metrics.row_scores(self.metric, logits, self.labels)

    def interval(self, scores: np.ndarray) -> tuple[float, float]:
        """Return the 95% interval of the metric, from the row values that `scores` gave."""
        return metrics.score_interval(self.metric, scores, self.labels, self.groups)


class Scaler:
    """Turns vectors into features. It learns its statistics from the first vectors, which must be the training rows.

    A single vector gives one feature for each dimension. Constant dimensions become zeros and keep their numbers, and
    `alive` marks the others.

    Args:
        standardize: Whether each dimension is scaled to unit variance.
        pair_model: With "products" a pair gives u, v, |u - v| and u * v. With "bilinear" it gives u and v.
        unit_width: The number of adjacent dimensions that form one unit, such as a head, and are selected together.
    """

    def __init__(self, *, standardize: bool = True, pair_model: PairModel = "products", unit_width: int = 1) -> None:
        self.standardize = standardize
        self.pair_model = pair_model if unit_width == 1 else "products"
        self.unit_width = unit_width
        self.alive = np.zeros(0, dtype=bool)
        self._statistics: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the learned statistics by name, for `restore`."""
        parts = self._statistics.items()
        return {f"{stage}_{name}": each for stage, pair in parts for name, each in zip(_LEARNED, pair, strict=True)}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take over the statistics that `arrays` returned."""
        stages = [stage for stage in ("vectors", "products") if f"{stage}_mean" in arrays]
        self._statistics = {stage: (arrays[f"{stage}_mean"], arrays[f"{stage}_factor"]) for stage in stages}

    def rows(self, vectors: np.ndarray, labels: np.ndarray, classes: int, groups: np.ndarray | None = None) -> Features:
        """Scale some vectors, and return them as features with their labels.

        Args:
            vectors: (rows, width), or (rows, 2, width) for pairs.
            labels: The labels, in the form that `losses` describes.
            classes: The number of a probe's outputs.
            groups: The rows' numbers from `row_groups`, if some are not independent.
        """
        bilinear = vectors.ndim == 3 and self.pair_model == "bilinear"
        # Without standardising, centring changes nothing for a linear probe and does change a product.
        values = self.scaled(vectors, centre=self.standardize or vectors.ndim == 2)
        if vectors.ndim == 3 and not bilinear:
            values = np.stack(pair_features(values[:, 0], values[:, 1]), axis=1)
            self._scale("products", values.reshape(-1, len(vectors)), centre=True)
        self.alive = self.alive.reshape(-1, self.unit_width).max(axis=1)
        return Features(values.reshape(len(self.alive), -1, len(vectors)), labels, classes, bilinear, groups)

    def scaled(self, vectors: np.ndarray, *, centre: bool = True) -> np.ndarray:
        """Return the scaled vectors as (width, sides, rows). The sides of a pair share one scale."""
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
            varies = spread > _CONSTANT_BESIDE_ITS_MEAN * np.abs(mean[:, 0])
            alive = varies & (spread > _CONSTANT_BESIDE_OTHERS * (np.median(spread[varies]) if varies.any() else 0))
            factor = (alive / np.where(alive & self.standardize, spread, 1)).astype(np.float32)
            self._statistics[stage] = mean, factor
        if not centre:
            columns += mean
        columns *= factor[:, None]
