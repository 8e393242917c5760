"""How many texts a second are turned into vectors, with the model loaded and no cache."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from core.progress import listening, report
from core.tasks import Task
from core.warnings import warn

TIMED_CHARACTERS, ROUNDS = 20_000, 3
_WIDEST_SPREAD = 1.5


def timed_rows(task: Task) -> pd.DataFrame:
    """The same random rows for every encoder."""
    rows = task.rows.sample(min(len(task.rows), TIMED_CHARACTERS), random_state=0)
    characters = sum(rows[side].str.len() for side in ("text", "text_b") if side in rows)
    return rows.head(1 + int((np.cumsum(characters) < TIMED_CHARACTERS).sum()))


def texts_per_second(encode: Callable[[pd.DataFrame], object], task: Task, name: str) -> float:
    """A pair counts as two texts. The best round counts, since other programs can only slow one down."""
    rows, seconds = timed_rows(task), []
    for number, some in enumerate([rows.head(2), *[rows] * ROUNDS]):
        report(number / (1 + ROUNDS), "Timing the encoding")
        with listening(lambda fraction, message: None):
            started = time.perf_counter()
            encode(some)
            seconds.append(time.perf_counter() - started)
    if max(seconds[1:]) > _WIDEST_SPREAD * (best := min(seconds[1:])) + 0.05:
        warn(f"The machine was busy while {name} was timed, so its speed may be too low. Run again when it is idle.")
    return len(rows) * (1 + task.is_pair) / best
