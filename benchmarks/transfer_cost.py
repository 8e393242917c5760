"""Time transfer: a new target against stored sources, and more and more tasks.

    ENCODERSCOPE_DATA=FOLDER python -m benchmarks.transfer_cost new_target [--max-rows N] [--encoder E]
    python -m benchmarks.transfer_cost growth

`new_target` stores twelve sources, then times the advice for a target of 128 rows, and then checking all twelve by
training on it. Neither time includes tuning the sources. `growth` times the search for shared texts among 16 to
64 made-up tasks.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.studies.transfer import TARGET_ROWS, capped_tasks
from core.analysis import TaskRef
from core.encoders import DEFAULT_ENCODER
from core.runs import run
from core.tasks import Task
from core.transfer import TransferSpec, TransferTraining, plan, tuning
from core.transfer.analysis import ANALYSIS
from core.transfer.spec import SMALL_MODEL

NEW, EARLIER = "trec", "sick"
TASK_COUNTS = (16, 32, 64)


def cpu_seconds(work: Callable[[], object]) -> float:
    """Call `work`, and return the processor time that it took."""
    started = time.process_time()
    work()
    return time.process_time() - started


def new_target(max_rows: int | None, encoder: str) -> None:
    """Print what the advice for a new target costs beside checking it, once the sources are tuned."""
    tasks = [TaskRef.of(task) for task in capped_tasks()]
    sources = [task for task in tasks if task.name != NEW]
    spec = partial(TransferSpec, encoders=[encoder], target_rows=TARGET_ROWS, max_rows=max_rows)
    run(spec(tasks=sources, targets=[EARLIER, sources[0].name]))
    advising = cpu_seconds(lambda: run(spec(tasks=tasks, targets=[NEW])))
    checked = spec(tasks=tasks, targets=[NEW], check=TransferTraining(model=SMALL_MODEL))
    for job in plan.draws_jobs(checked, checked.target_refs()[0]).values():
        if job.source:
            tuning.tune(job.source)
    checking = cpu_seconds(lambda: run(checked))
    print(f"Advice from {len(sources)} stored sources: {advising:.0f} CPU seconds. Checking them all: {checking:.0f}.")
    print(f"The advice costs {advising / checking:.1%} of the check.")


def made_up(number: int, rows: int = 2000) -> Task:
    """Return a task of random words and labels."""
    rng = np.random.default_rng(number)
    texts = [" ".join(f"w{word}" for word in words) for words in rng.integers(5000, size=(rows, 12))]
    splits, labels = np.resize(["train", "train", "dev", "test"], rows), rng.choice(["a", "b"], rows)
    return Task(f"task{number}", pd.DataFrame({"split": splits, "label": labels, "text": texts}))


def find_shared_texts(spec: TransferSpec) -> None:
    """Plan the first stage, which compares the texts of every pair, and run its cells that count them."""
    for cell in ANALYSIS.cells(0, spec, {}):
        if cell.name == "transfer/shared_texts":
            cell.compute(*cell.arguments)


def growth() -> None:
    """Print how the time for finding shared texts grows with the number of tasks."""
    for count in TASK_COUNTS:
        spec = TransferSpec(tasks=[made_up(100 * count + number) for number in range(count)], tune=None)
        seconds, pairs = cpu_seconds(partial(find_shared_texts, spec)), len(spec.pairs())
        print(f"{count} tasks: {seconds:.1f} CPU seconds, or {1000 * seconds / pairs:.1f} ms for each of {pairs} pairs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["new_target", "growth"])
    parser.add_argument("--max-rows", type=int, help="Cap each split.")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, help="The frozen encoder of the quick methods.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:  # a workspace with no finished cell
        os.environ["ENCODERSCOPE_HOME"] = home
        if given.part == "new_target":
            new_target(given.max_rows, given.encoder)
        else:
            growth()


if __name__ == "__main__":
    main()
