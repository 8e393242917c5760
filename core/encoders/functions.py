"""The user's own functions from texts to vectors. Only the process that was handed one can call it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from core.encoders.encoder import Encoder, needs_its_code
from core.errors import InputError, is_out_of_memory
from core.progress import report
from core.tasks.formats.vectors import finite_float32

Function = Callable[[list[str]], Any]
SAMPLE = ("The cat sat on the mat.", "Why?", "Prices rose by 12% in May, although nobody had expected them to.")
"""Two encoders that agree on these are taken to be the same."""
_TEXTS_PER_CALL = 256


class FunctionEncoder:
    """A user's function, with checks on what it returns."""

    def __init__(self, name: str, function: Function) -> None:
        self.name, self.function = name, function

    def encode(self, texts: Sequence[str], spans: np.ndarray | None) -> dict[int, np.ndarray]:
        """Return (texts, width) as layer 0."""
        parts = []
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            report(start / len(texts), f"Encoding with {self.name}")
            parts.append(self._vectors(list(texts[start : start + _TEXTS_PER_CALL])))
        widths = {part.shape[1] for part in parts}
        if len(widths) > 1:
            raise InputError(
                f"{self.name} gives vectors of {min(widths)} dimensions in one call and {max(widths)} in another. "
                "A text's vector must not depend on the other texts, so fit any vocabulary beforehand."
            )
        return {0: finite_float32(np.concatenate(parts), f"the vectors of {self.name}")}

    def _vectors(self, texts: list[str]) -> np.ndarray:
        """Call the function once. It may return a list, an array, a tensor or a sparse matrix."""
        try:
            given = self.function(texts)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            raise InputError(
                f"{self.name} raised {type(error).__name__}: {error}. It is called with a list of texts."
            ) from error
        try:
            given = given.detach().float().cpu() if hasattr(given, "detach") else given
            vectors = np.asarray(given.toarray() if hasattr(given, "toarray") else given, dtype=np.float32)
        except (TypeError, ValueError):
            vectors = np.zeros((), dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
            what = f"the shape {vectors.shape}" if vectors.ndim else f"a {type(given).__name__}"
            raise InputError(f"{self.name} gave {what} for {len(texts)} texts. Return an array of (texts, width).")
        return vectors


_KNOWN: dict[tuple[str, str | None], FunctionEncoder] = {}


def remember(encoder: Encoder, function: FunctionEncoder) -> None:
    """Keep an encoder's function for this process.

    A name keeps only its latest function, so that a notebook does not hold on to every model that it has tried.
    """
    for key in [key for key in _KNOWN if key[0] == encoder.source]:
        del _KNOWN[key]
    _KNOWN[encoder.source, encoder.revision] = function


def is_known(encoder: Encoder) -> bool:
    """Tell whether this process has the encoder's function."""
    return (encoder.source, encoder.revision) in _KNOWN


def function_of(encoder: Encoder) -> FunctionEncoder:
    """Return an encoder's function, or say that the user must supply it."""
    if not is_known(encoder):
        raise needs_its_code(encoder.name)
    return _KNOWN[encoder.source, encoder.revision]


def are_alike(vectors: np.ndarray, others: np.ndarray) -> bool:
    """Tell whether two arrays of vectors are equal up to rounding."""
    return vectors.shape == others.shape and bool(np.abs(vectors - others).max() <= 1e-3 * np.abs(others).max())
