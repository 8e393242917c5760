"""Probes, erasers and students that were saved in format 1."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

# No fit leaves one of these arrays all zero, as a damaged disk or an unfinished copy does.
_NEVER_ZERO = ("weights", "vectors_factor", "products_factor", "left", "right")


def settings(fields: dict[str, Any], weights_file: bytes, arrays: Mapping[str, "np.ndarray"]) -> dict[str, Any]:
    """Return the settings of a saved probe or eraser in today's format.

    Format 1 had no checksum, so it gets that of its weights as they are. Raise ValueError if they were zeroed.
    """
    if fields.get("format") != 1:
        return fields
    for name in arrays.keys() & _NEVER_ZERO:
        if arrays[name].size and not arrays[name].any():
            raise ValueError("its weights are all zero")
    return fields | {"format": 2, "checksum": hashlib.sha256(weights_file).hexdigest()}


def student_settings(folder: Path) -> dict[str, Any] | None:
    """Return what today's students hold in their config, or None if the folder is no student of format 1.

    Only the model card of such a student says whether it reads pairs.
    """
    card = folder / "README.md"
    text = card.read_text(encoding="utf-8", errors="replace") if card.is_file() else ""
    if "with Encoderscope" not in text or 'tokenizer("A text.", ' not in text:
        return None
    return {"takes": "texts" if 'tokenizer("A text.", truncation' in text else "pairs"}
