"""Peak memory of a layer flow against the number of texts, each size in a process of its own.

python -m benchmarks.flow_memory [--texts 100 1000 4000] [--words 12] [--hidden-distance cka]
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import TaskRef
from core.emd import FlowSpec
from core.emd.models import DEFAULT_STUDENT, DEFAULT_TEACHER
from core.runs import run
from core.tasks import Task, load_task

_FITTED_TEXTS = {"train": 300, "dev": 50}


def _task(test_texts: int, length: int) -> Task:
    """Make a task of distinct texts, each of `length` words that are drawn at random from the film reviews."""
    words = " ".join(load_task("film_reviews").rows["text"]).split()
    splits = [split for split, count in {**_FITTED_TEXTS, "test": test_texts}.items() for _ in range(count)]
    texts = [" ".join(row) for row in np.random.default_rng(0).choice(words, (len(splits), length))]
    return Task("drawn", pd.DataFrame({"split": splits, "text": texts, "label": np.resize(["a", "b"], len(texts))}))


def _measure(test_texts: int, words: int, options: dict[str, Any]) -> dict[str, float]:
    """Run one flow, and return the peak memory of this process."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["ENCODERSCOPE_HOME"] = home
        started = time.perf_counter()
        measured = run(FlowSpec(tasks=(TaskRef.of(_task(test_texts, words)),), **options)).tables["measured"].iloc[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds = time.perf_counter() - started
    return {"texts": measured["texts"], "tokens": measured["tokens"], "peak_mb": peak / 1e6, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, nargs="+", default=[100, 1000, 4000])
    parser.add_argument("--words", type=int, default=12, help="the length of each text")
    parser.add_argument("--teacher", default=DEFAULT_TEACHER)
    parser.add_argument("--student", default=DEFAULT_STUDENT)
    parser.add_argument("--hidden-distance", default="cka")
    options = vars(parser.parse_args())
    sizes, words = options.pop("texts"), options.pop("words")
    with ProcessPoolExecutor(1, mp_context=get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = list(pool.map(_measure, sizes, [words] * len(sizes), [options] * len(sizes)))
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.0f}".format))


if __name__ == "__main__":
    main()
