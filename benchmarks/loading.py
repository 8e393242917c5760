"""Time and memory of loading a task, as it grows, beside pandas reading the same file.

    python -m benchmarks.loading [--rows 150000 300000 600000] [--forms csv xlsx]

pandas only parses. `read_task` also infers the form and the columns, settles the labels and makes the splits.
Both first read a small file, so that no time goes on imports. pandas may parse on several cores, so the ratio is given
for the time that passes and for the processor's time. Peak memory is that of a fresh process, Python and its libraries
included, that also checks and stores the task.
"""

import argparse
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from core.tasks import read_task, save_task
from core.tasks.health import check_health

WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "csv": lambda rows, path: rows.to_csv(path, index=False),
    "tsv.gz": lambda rows, path: rows.to_csv(path, index=False, sep="\t"),
    "jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "json": lambda rows, path: rows.to_json(path, orient="records"),
    "columns.json": lambda rows, path: rows.to_json(path),
    "parquet": lambda rows, path: rows.to_parquet(path),
    "xlsx": lambda rows, path: rows.to_excel(path, index=False),
}
PEERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "csv": pd.read_csv,
    "tsv.gz": partial(pd.read_csv, sep="\t"),
    "jsonl": partial(pd.read_json, lines=True),
    "json": pd.read_json,
    "columns.json": pd.read_json,
    "parquet": pd.read_parquet,
    "xlsx": pd.read_excel,
}
WORDS_IN_A_TEXT = 16


def write_pairs(form: str, path: Path, count: int) -> None:
    """Write sentence pairs of about 210 characters, with the commas and quotation marks that slow a reader down."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyzé"), rng.integers(2, 10))) for _ in range(5_000)]
    words = words + [f"{word}," for word in words[:200]] + [f'"{word}"' for word in words[:30]]

    def texts() -> list[str]:
        return [
            " ".join(map(words.__getitem__, row)) for row in rng.integers(len(words), size=(count, WORDS_IN_A_TEXT))
        ]

    labels = rng.choice(["entailment", "neutral", "contradiction"], count)
    WRITERS[form](pd.DataFrame({"id": range(count), "premise": texts(), "hypothesis": texts(), "label": labels}), path)


def timed(read: Callable[[Path], Any], path: Path) -> tuple[Any, np.ndarray]:
    """Read a file after a warm-up. Return the result, with the elapsed seconds and the processor's seconds."""
    read(path.with_name(f"small_{path.name}"))
    start = np.array([time.perf_counter(), time.process_time()])
    result = read(path)
    return result, np.array([time.perf_counter(), time.process_time()]) - start


def ours(path: Path, count: int) -> tuple[np.ndarray, float]:
    """Read, check and store a task. Return the seconds of the reading, and the peak memory in megabytes."""
    reading, seconds = timed(read_task, path)
    assert len(reading.task.rows) == count and reading.task.is_pair
    check_health(reading.task)
    save_task(reading.task, replace=True)
    return seconds, peak_megabytes()


def peer(form: str, path: Path) -> tuple[np.ndarray, float]:
    """Parse the same file with pandas. Return its seconds and its peak memory."""
    return timed(PEERS[form], path)[1], peak_megabytes()


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    """Call a function in a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(form: str, count: int, folder: Path) -> dict[str, object]:
    """Return a row of the results for one format and size."""
    path = folder / f"pairs.{form}"
    write_pairs(form, path.with_name(f"small_{path.name}"), 100)
    in_fresh_process(write_pairs, form, path, count)
    seconds, megabytes = in_fresh_process(ours, path, count)
    peer_seconds, peer_megabytes = in_fresh_process(peer, form, path)
    return {
        "form": form,
        "rows": count,
        "file MB": round(path.stat().st_size / 1e6),
        "seconds": round(seconds[0], 2),
        "µs a row": round(1e6 * seconds[0] / count, 1),
        "times pandas": round(seconds[0] / peer_seconds[0], 1),
        "in processor time": round(seconds[1] / peer_seconds[1], 1),
        "peak MB": round(megabytes),
        "pandas peak MB": round(peer_megabytes),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[150_000, 300_000, 600_000])
    parser.add_argument("--forms", nargs="+", choices=WRITERS, default=["csv"])
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        os.environ["ENCODERSCOPE_HOME"] = str(Path(scratch, "workspace"))
        results = [measure(form, count, Path(scratch)) for form in arguments.forms for count in arguments.rows]
    print(pd.DataFrame(results).to_string(index=False))


if __name__ == "__main__":
    main()
