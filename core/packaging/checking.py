"""Compare an exported model with its source, and choose its precision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.errors import InputError
from core.packaging.export import Exported

MOST_INT8_SCORE_DROP = 0.005
"""Half a point of the task's metric or, for an encoder, of the mean cosine to the source's vectors."""
# A model that hardly beats guessing keeps its score even if int8 changes its answers.
_LEAST_INT8_AGREEMENT = 0.95
# Rounding differs by far less than this share of the outputs' size, and a wrong graph by far more.
_TOLERANCE = 0.005


@dataclass(frozen=True)
class HeldOut:
    """Rows that the model was not trained on."""

    texts: Sequence[Any]
    score: Callable[[np.ndarray], float] | None = None
    """Returns the task's metric for the outputs on these texts. It is None where they have no labels."""


@dataclass(frozen=True)
class Comparison:
    """How an exported model's outputs on some rows differ from those of its source."""

    rows: int
    agreement: float
    """The share of equal labels. For scores it is their correlation, and for vectors their mean cosine."""
    largest_difference: float
    """Between two probabilities. For scores and vectors it is a share of the largest of the source's outputs."""
    score: float | None
    source_score: float | None

    @property
    def score_drop(self) -> float:
        """The source's score minus the export's. On rows without labels it is 1 minus their agreement."""
        if self.score is None or self.source_score is None:
            return 1 - self.agreement
        return self.source_score - self.score


def compare(exported: Exported, rows: HeldOut, expected: np.ndarray) -> Comparison:
    """Run an exported model on some rows, and compare its outputs with the source's, which are `expected`."""
    outputs, output_kind = exported.model.outputs(rows.texts), exported.settings["gives"]
    if not np.isfinite(outputs).all():
        raise InputError("The exported model's answers are not numbers, so nothing was written. Save the model again.")
    are_probabilities = output_kind in ("classes", "multilabel")
    output_scale = 1.0 if are_probabilities else (float(np.abs(expected).max()) or 1.0)
    return Comparison(
        rows=len(outputs),
        agreement=agreement(outputs, expected, output_kind),
        largest_difference=float(np.abs(outputs - expected).max()) / output_scale,
        score=rows.score(outputs) if rows.score else None,
        source_score=rows.score(expected) if rows.score else None,
    )


def agreement(outputs: np.ndarray, expected: np.ndarray, output_kind: str) -> float:
    """Return the share of rows with equal labels, the correlation of scores, or the mean cosine of vectors.

    `output_kind` is "classes", "multilabel", "scores" or "vectors", as a package's setting `gives` has it.
    """
    if output_kind == "classes":
        return float(np.mean(outputs.argmax(axis=1) == expected.argmax(axis=1)))
    if output_kind == "multilabel":
        return float(np.mean(((outputs > 0.5) == (expected > 0.5)).all(axis=1)))
    if output_kind == "scores":
        outputs, expected = (outputs - outputs.mean()).T, (expected - expected.mean()).T
    norm_products = np.linalg.norm(outputs, axis=1) * np.linalg.norm(expected, axis=1)
    cosines = np.vecdot(outputs, expected) / np.maximum(norm_products, 1e-30)
    return float(np.where(np.isclose(outputs, expected, atol=1e-6).all(axis=1), 1, cosines).mean())


def require_same_answers(float32: Comparison) -> None:
    """Refuse a graph in float32 whose outputs differ from the source's by more than rounding."""
    if float32.largest_difference > _TOLERANCE:
        raise InputError(
            f"The exported model's outputs differ from the original's by up to {float32.largest_difference:.3f}, so "
            "nothing was written. ONNX does not reproduce this model. Use it through `encoderscope predict`."
        )


def int8_is_good_enough(on_dev: Comparison) -> bool:
    """Tell whether int8 costs under half a point on the validation set, and gives nearly all the same answers."""
    return round(on_dev.score_drop, 9) < MOST_INT8_SCORE_DROP and on_dev.agreement >= _LEAST_INT8_AGREEMENT
