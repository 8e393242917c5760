"""From a curve to a condensed feature set."""

from typing import Literal

import numpy as np

Status = Literal["reached", "not_reached", "no_signal"]


def threshold(base_rate: float, full_accuracy: float, retention: float) -> float:
    """b + alpha * (score(all) - b), less a hair, so that rounding cannot fail a tie."""
    return base_rate + retention * (full_accuracy - base_rate) - 1e-9


def first_reaching(values: np.ndarray, level: float) -> int | None:
    """The size, from 1, at which `values` first gets to `level`."""
    reached = np.flatnonzero(np.asarray(values) >= level)
    return int(reached[0]) + 1 if len(reached) else None


def status_of(has_signal: bool, size: int | None) -> Status:
    if not has_signal:
        return "no_signal"
    return "not_reached" if size is None else "reached"
