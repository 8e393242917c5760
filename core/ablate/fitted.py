"""Write a run's fitted removals and its output layer as tables, so that they can be applied to a typed text.

An array is stored as the Base64 of its little-endian float32 values.
"""

import base64
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import torch

from core.ablate.erasing import Erasure
from core.ablate.replacing import Replacement

Changes = Mapping[int, Erasure | Replacement]
"""What one removal does, by the layer at which it does it. Only scrubbing has several."""
MAX_STORED_VALUES = 8_000_000
"""A run whose removals hold more numbers than this, as when scrubbing dozens of classes, does not store them."""


def _encoded(values: np.ndarray) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _decoded(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), dtype="<f4").astype(np.float32)


def _arrays_of(change: Erasure | Replacement) -> dict[str, torch.Tensor]:
    if isinstance(change, Erasure):
        return {"mean": change.mean, "left": change.left, "right": change.right}
    return {"is_replaced": change.is_replaced, "means": change.means[:, change.is_replaced[0]]}


def count_values(changes: Changes) -> int:
    """Count the numbers that `removal_table` would store."""
    return sum(array.numel() for change in changes.values() for array in _arrays_of(change).values())


def removal_table(changes: Changes) -> pd.DataFrame:
    """Return a row for each array of one removal."""
    rows = [
        {
            "at_layer": layer,
            "name": name,
            "shape": " ".join(map(str, array.shape)),
            "values": _encoded(array.cpu().numpy()),
        }
        for layer, change in changes.items()
        for name, array in _arrays_of(change).items()
    ]
    return pd.DataFrame(rows)


def read_removal(rows: pd.DataFrame) -> Changes:
    """Rebuild one removal on the CPU from the rows that `removal_table` returned."""
    by_layer: dict[int, dict[str, torch.Tensor]] = {}
    for layer, name, shape, values in rows[["at_layer", "name", "shape", "values"]].itertuples(index=False):
        array = _decoded(values).reshape([int(size) for size in shape.split()])
        by_layer.setdefault(layer, {})[name] = torch.from_numpy(array)
    return {layer: _change_from(arrays) for layer, arrays in sorted(by_layer.items())}


def _change_from(arrays: dict[str, torch.Tensor]) -> Erasure | Replacement:
    if "is_replaced" not in arrays:
        return Erasure(**arrays)
    is_replaced = arrays["is_replaced"].bool()
    means = torch.zeros(len(arrays["means"]), is_replaced.shape[1])
    means[:, is_replaced[0]] = arrays["means"]
    return Replacement(means, is_replaced)


def head_table(head: Callable[[np.ndarray], np.ndarray], outputs: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """Return the bias and the weights of an affine function, with a row for each of its results.

    Args:
        head: A function from the network's outputs, as (rows, width), to results, as (results, rows).
        outputs: Typical outputs. The function is measured around their mean, where rounding matters least.
        names: The name of each result.
    """
    centre = outputs.mean(axis=0, keepdims=True)
    at_centre = head(centre).astype(float)
    weights = head(centre + np.eye(centre.shape[1], dtype=np.float32)) - at_centre
    bias = at_centre[:, 0] - weights @ centre[0]
    return pd.DataFrame({"label": names, "bias": bias, "weights": list(map(_encoded, weights))})


def apply_head(table: pd.DataFrame, outputs: np.ndarray) -> np.ndarray:
    """Apply what `head_table` returned to the network's outputs, and return the results as (rows, results)."""
    return outputs @ np.stack(list(map(_decoded, table["weights"]))).T + table["bias"].to_numpy()
