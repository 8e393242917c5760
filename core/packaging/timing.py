"""Time models as they are shipped: from texts to answers, in processor time on one core.

Processor time leaves out the moments in which other programs have the core, so a busy machine hardly changes it.
"""

import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from core.probes.statistics import t95
from core.progress import report

Answer = Callable[[Sequence[Any]], object]
"""What answers a list of texts or pairs, such as `Exported.model.outputs`. It must work in the calling thread."""
ROUNDS = 5
TIMED_CHARACTERS = 4000
"""About 1,000 tokens, which is one batch."""
_WORD_OR_MARK = re.compile(r"\w+|\S")
# Windows counts processor time in steps of 16 ms.
_LEAST_SECONDS = 0.2 if sys.platform == "win32" else 0.002


def texts_to_time(texts: Sequence[Any]) -> list[Any]:
    """Return about one batch of the texts or pairs whose length is nearest to the mean.

    A large input is sorted into batches of like length. A random batch would be half padding, and so would flatter a
    model that avoids padding beside one that does not.
    """
    joined = [text if isinstance(text, str) else " ".join(text) for text in texts]
    sizes = np.array([(len(text), len(_WORD_OR_MARK.findall(text))) for text in joined])
    order = np.argsort(np.abs(sizes / sizes.mean(axis=0).clip(1) - 1).sum(axis=1), kind="stable")
    return [texts[at] for at in order[: 1 + np.searchsorted(sizes[order, 0].cumsum(), TIMED_CHARACTERS)]]


def measure_speeds(models: Mapping[Any, Answer], texts: Sequence[Any], rounds: int = ROUNDS) -> pd.DataFrame:
    """Return a row for each model, with its speed on a sample of `texts` and its speed-up over the first model.

    The columns `texts_per_second`, `speed_up`, `speed_up_low` and `speed_up_high` are for batches. The same four with
    `single_` in front are for one text at a time. The intervals are 95% ones over the rounds.
    """
    sample, columns = texts_to_time(texts), {}
    in_batches = [partial(answer, sample) for answer in models.values()]
    singly = [partial(_one_at_a_time, answer, sample) for answer in models.values()]
    with threadpool_limits(1):
        timed = np.split(seconds_in_turns([*in_batches, *singly], rounds), 2, axis=1)
    for prefix, seconds in zip(("", "single_"), timed, strict=True):
        columns[f"{prefix}texts_per_second"] = len(sample) / np.median(seconds, axis=0)
        columns |= {prefix + name: values for name, values in speed_ups(seconds).items()}
    return pd.DataFrame(columns, index=pd.Index(list(models), tupleize_cols=False))


def speed_ups(seconds: np.ndarray) -> dict[str, np.ndarray]:
    """Return the geometric mean of each column's speed-up over the first, with its interval, from (rounds, models)."""
    logarithms, rounds = np.log(seconds[:, :1] / seconds), len(seconds)
    mean, margin = logarithms.mean(axis=0), t95(rounds - 1) * logarithms.std(axis=0, ddof=1) / np.sqrt(rounds)
    return {"speed_up": np.exp(mean), "speed_up_low": np.exp(mean - margin), "speed_up_high": np.exp(mean + margin)}


def _one_at_a_time(answer: Answer, texts: Sequence[Any]) -> None:
    for text in texts:
        answer([text])


def seconds_in_turns(
    functions: Sequence[Callable[[], object]], rounds: int, clock: Callable[[], float] = time.thread_time
) -> np.ndarray:
    """Time some functions after a round of warming up, and return the seconds of a call as (rounds, functions).

    They take turns, in the reverse order every other round, so that a drift in the machine's speed favours none.
    """
    seconds = np.empty((1 + rounds, len(functions)))
    for number in range(len(seconds)):
        report(number / len(seconds), "Timing the models")
        order = range(len(functions))
        for position in reversed(order) if number % 2 else order:
            started, calls = clock(), 0
            while not calls or clock() - started < _LEAST_SECONDS:
                functions[position]()
                calls += 1
            seconds[number, position] = (clock() - started) / calls
    return seconds[1:]
