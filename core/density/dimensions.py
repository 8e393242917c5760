"""What a chosen dimension responds to: its values by class, and the texts at both ends."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from core.tasks import Task

_QUANTILES = {"p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
_EXTREMES = 5
_SHOWN_CHARACTERS = 240
_WORD_CONTEXT = 100


def _values(vectors: np.ndarray, dimensions: Sequence[int]) -> np.ndarray:
    """For pairs, the gap between the two sides."""
    picked = vectors[..., list(dimensions)]
    return np.abs(picked[:, 0] - picked[:, 1]) if picked.ndim == 3 else picked


def values_by_class(task: Task, vectors: np.ndarray, dimensions: Sequence[int]) -> pd.DataFrame:
    """Over the test rows, which had no part in picking the dimensions."""
    test = task.in_split("test")
    values, labels = _values(vectors, dimensions)[test], task.rows["label"].to_numpy()[test]
    parts = []
    for label in np.unique(labels):
        quantiles = np.quantile(values[labels == label], list(_QUANTILES.values()), axis=0)
        columns = {"dimension": dimensions, "label": label, "rows": int((labels == label).sum())}
        parts.append(pd.DataFrame(columns | dict(zip(_QUANTILES, quantiles, strict=True))))
    return pd.concat(parts, ignore_index=True)


def extremes(task: Task, vectors: np.ndarray, dimensions: Sequence[int]) -> pd.DataFrame:
    test = task.in_split("test")
    values, rows = _values(vectors, dimensions)[test], task.rows[test]
    order = np.argsort(values, axis=0, kind="stable")
    parts = []
    for end, places in ("highest", order[::-1][:_EXTREMES].T), ("lowest", order[:_EXTREMES].T):
        picked = rows.iloc[places.ravel()]
        columns = {
            "dimension": np.repeat(dimensions, places.shape[1]),
            "end": end,
            "value": np.take_along_axis(values.T, places, axis=1).ravel(),
            "label": picked["label"].to_numpy(),
            "text": [_shown(number, row) for number, row in zip(picked.index, picked.to_dict("records"), strict=True)],
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def _shown(number: int, row: dict) -> str:
    if "start" in row:
        text, start, end = row["text"], row["start"], row["end"]
        return f"{text[:start][-_WORD_CONTEXT:]}⟦{text[start:end]}⟧{text[end:][:_WORD_CONTEXT]}"
    sides = [row[column] for column in ("text", "text_b") if column in row] or [f"row {number}"]
    return " ‖ ".join(side if len(side) <= _SHOWN_CHARACTERS else f"{side[:_SHOWN_CHARACTERS]}…" for side in sides)
