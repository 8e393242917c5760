"""What the baselines add to a default density run on 2,000 rows of width 4,096, and how good its time estimate is.

    python -m benchmarks.wide_density

The signal is in a few dimensions, or spread over all of them, which makes the set and so the baselines' curves long.
"""

import os
import time
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from core.density import DensitySpec
from core.runs import run
from core.runs.stages import seconds_of_work
from core.tasks import Task

ROWS, WIDTH = 2000, 4096
SHIFTS = {"in 10 dimensions": np.append(np.full(10, 0.8), np.zeros(WIDTH - 10)), "in all": np.full(WIDTH, 0.07)}


def planted(shifts: np.ndarray) -> Task:
    """Make a task whose two classes differ by `shifts` in each dimension."""
    rng = np.random.default_rng(0)
    labels, split = rng.integers(2, size=ROWS), rng.choice(["train", "dev", "test"], ROWS, p=[0.7, 0.15, 0.15])
    vectors = (rng.standard_normal((ROWS, WIDTH)) + np.outer(labels, shifts)).astype(np.float32)
    return Task("wide", pd.DataFrame({"split": split, "label": labels.astype(str)}), vectors)


def main() -> None:
    import sklearn.utils.extmath  # noqa: F401 (so that neither run pays for the import)

    rows = []
    with TemporaryDirectory() as os.environ["ENCODERSCOPE_HOME"]:
        for name, shifts in SHIFTS.items():
            row: dict[str, object] = {"signal": name}
            seconds, task = [], planted(shifts)
            for label, spec in (
                ("without", DensitySpec(tasks=[task], baselines=())),
                ("with", DensitySpec(tasks=[task])),
            ):
                estimate, started = seconds_of_work(spec), time.perf_counter()
                row["set"] = run(spec).tables["summary"]["cfs_size"][0]
                seconds.append(time.perf_counter() - started)
                row |= {f"{label}, s": seconds[-1], f"{label}, estimate": estimate}
            rows.append(row | {"ratio": seconds[1] / seconds[0]})
    print(pd.DataFrame(rows).round(1).to_string(index=False))


if __name__ == "__main__":
    main()
