"""Encoding against sentence-transformers: the same vectors, sooner, and a second request almost free.

    ENCODERSCOPE_DATA=FOLDER python benchmarks/encoding.py [--rows N] [--repeats N] [--encoder NAME]

Both sides get the same distinct texts, the same threads and a model that is already loaded. sentence-transformers
runs with its defaults. Our time includes writing the cache and reading it back. Exits 1 if a target is missed.
"""

import argparse
import os
import platform
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer

from core.devices import device_name
from core.encoders import DEFAULT_ENCODER, clear_cache, encode_texts, files, resolve_encoder
from core.tasks import load_task

DEFAULT_ROWS = {"sst2": 2500, "imdb": 224}
LARGEST_DIFFERENCE = 1e-4
LEAST_SPEED_UP = 1.3
LARGEST_SECOND_SHARE = 0.02


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    started = time.perf_counter()
    vectors = work()
    return time.perf_counter() - started, vectors


def compare(texts: list[str], name: str, peer: Any, repeats: int) -> dict[str, float]:
    """Return the median speeds of both libraries. The two sides take turns, so that a busy moment falls on both."""
    prefix = resolve_encoder(name).prefix

    def ours(texts: list[str] = texts) -> np.ndarray:
        (vectors,) = encode_texts(texts, name).values()
        return vectors

    def theirs(texts: list[str] = texts) -> np.ndarray:
        return peer.encode(texts, prompt=prefix)

    ours(texts[:32]), theirs(texts[:32])
    seconds, difference = [], 0.0
    for _ in range(repeats):
        clear_cache()
        (peer_seconds, expected), (first_seconds, vectors), (second_seconds, _) = map(timed, (theirs, ours, ours))
        seconds.append((peer_seconds, first_seconds, second_seconds))
        difference = max(difference, float(np.abs(vectors - expected).max()))
    peer_seconds, first_seconds, second_seconds = map(statistics.median, zip(*seconds, strict=True))
    speed_ups = [peer_time / first_time for peer_time, first_time, _ in seconds]
    return {
        "peer texts/s": len(texts) / peer_seconds,
        "our texts/s": len(texts) / first_seconds,
        "speed-up": peer_seconds / first_seconds,
        "lowest": min(speed_ups),
        "highest": max(speed_ups),
        "second request %": 100 * second_seconds / first_seconds,
        "largest difference": difference,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, help=f"texts of each task (default: {DEFAULT_ROWS})")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for both sides (default: every core)")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, help="a sentence-transformers model")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    peer = SentenceTransformer(str(files.locate(options.encoder, weights=True)[0]), device=device_name())

    results = {}
    with tempfile.TemporaryDirectory() as home:
        os.environ["ENCODERSCOPE_HOME"] = home
        for task, rows in DEFAULT_ROWS.items():
            distinct = load_task(task).rows["text"].drop_duplicates()
            texts = distinct.sample(min(options.rows or rows, len(distinct)), random_state=0).tolist()
            results[task] = {"texts": len(texts), **compare(texts, options.encoder, peer, options.repeats)}
    table = pd.DataFrame.from_dict(results, orient="index")
    print(f"{options.encoder} on {device_name()}, {platform.machine()}, {torch.get_num_threads()} threads")
    print(table.to_string(float_format="{:.4g}".format))
    targets = {
        f"vectors equal to {LARGEST_DIFFERENCE:g}": table["largest difference"].max() <= LARGEST_DIFFERENCE,
        f"{LEAST_SPEED_UP} times the speed or more": table["speed-up"].min() >= LEAST_SPEED_UP,
        f"second request under {LARGEST_SECOND_SHARE:.0%}": table["second request %"].max()
        < 100 * LARGEST_SECOND_SHARE,
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
