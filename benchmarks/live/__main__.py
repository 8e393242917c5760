"""How long each page takes to answer a typed sentence, once its models are loaded.

python -m benchmarks.live [PAGE ...]

The times are the processor's, on one thread, so other work on the machine hardly changes them. They leave out the
drawing of the answer.
"""

import os
import pkgutil
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch

from core.tasks import load_task

_TARGET_MS, _SENTENCES = 100, 20


def milliseconds(answer: Callable[[str], object], text: str) -> float:
    """Return the processor time of one answer."""
    started = time.process_time()
    answer(text)
    return 1000 * (time.process_time() - started)


def main() -> None:
    pages = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.name != "__main__"]
    torch.set_num_threads(1)
    with TemporaryDirectory() as home:
        os.environ["ENCODERSCOPE_HOME"] = home
        first, *texts = load_task("film_reviews").rows["text"].head(1 + _SENTENCES)
        print(f"{len(texts)} sentences, with a median of {median(len(text.split()) for text in texts):.0f} words.\n")
        print(f"| Page | Median, ms | Slowest, ms | Median within {_TARGET_MS} ms |\n| --- | --- | --- | --- |")
        for page in sys.argv[1:] or pages:
            answer = import_module(f"benchmarks.live.{page}").typed_sentence()
            answer(first)
            times = [milliseconds(answer, text) for text in texts]
            verdict = "yes" if median(times) <= _TARGET_MS else "no"
            print(f"| {page} | {median(times):.0f} | {max(times):.0f} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
