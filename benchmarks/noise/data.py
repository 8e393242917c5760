"""Tasks whose labels have nothing to do with their inputs, and what one simulated run reports."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from core.tasks import Task

Condition = Literal["plain", "repeats", "overlap"]
CONDITIONS: tuple[Condition, ...] = get_args(Condition)
WORDS = [first + second for first in "bcdfghklmn" for second in ("a", "e", "i", "o", "u")]
_REPEATS = 10


class Outcome(NamedTuple):
    """What one run on noise said."""

    claims_a_finding: bool
    covered: Sequence[bool]
    """For each of its 95% intervals, whether it holds the true value."""


def noise_task(seed: int, condition: Condition, *, rows: int = 300, texts: bool = False, width: int = 16) -> Task:
    """Make a task of two classes that were drawn by a fair coin, on random vectors or on random texts of `WORDS`.

    With "repeats" every row stands ten times in its split. With "overlap" half of the dev and test rows are also
    training rows.
    """
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"split": np.resize(["train", "train", "train", "dev", "test"], rows)})
    if texts:
        frame["text"] = [" ".join(rng.choice(WORDS, 6)) for _ in range(rows)]
    frame["label"] = rng.choice(["no", "yes"], rows)
    vectors = rng.standard_normal((rows, width)).astype(np.float32)

    order = np.repeat(np.arange(rows), _REPEATS if condition == "repeats" else 1)
    splits = frame["split"].to_numpy()[order]
    if condition == "overlap":
        held_out = rng.permutation(np.flatnonzero(splits != "train"))
        copied = held_out[: len(held_out) // 2]
        order, splits = np.append(order, copied), np.append(splits, ["train"] * len(copied))
    frame = frame.iloc[order].assign(split=splits).reset_index(drop=True)
    return Task(f"noise {seed}", frame, None if texts else vectors[order])
