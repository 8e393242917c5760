"""Score the quick transfer methods against real training of the published LSTM. It resumes where it stopped.

    ENCODERSCOPE_DATA=FOLDER python -m benchmarks.studies.transfer_lstm choose|report

Each of the two parts has four targets, and is saved as an example.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from benchmarks.studies.suite import MAX_LENGTH, run_aloud, suite
from core.encoders import DEFAULT_ENCODER, resolve_encoder
from core.runs.examples import save_example
from core.transfer import TransferSpec, TransferTraining, lstm
from core.transfer.method_scores import metrics_table

TARGETS = {"choose": ("cola", "rte", "imdb", "qqp"), "report": ("sst5", "trec", "mrpc", "sick")}
SEEDS = {"choose": 2, "report": 3}
TRAINING_WORDS = 100
"""Longer texts are truncated, which keeps IMDB affordable."""
EXAMPLES = {
    "choose": ("transfer-choice", "four more public targets, checked by training the published LSTM"),
    "report": ("transfer", "four public targets of 500 rows, checked by training the published LSTM"),
}


class Stopwatch(ThreadPoolExecutor):
    """An executor that adds up CPU seconds by kind of cell. Cells that an earlier run finished cost nothing here."""

    def __init__(self) -> None:
        super().__init__(1)
        self.seconds = {"predicting": 0.0, "training": 0.0}

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        started = time.process_time()
        future = super().submit(fn, *args, **kwargs)
        wait([future])
        kind = "training" if args[0].__module__ == lstm.__name__ else "predicting"
        self.seconds[kind] += time.process_time() - started
        return future


def spec(part: str) -> TransferSpec:
    """Return the spec of one part of the study."""
    targets = TARGETS[part]
    return TransferSpec(
        tasks=list(dict.fromkeys([*suite(), *targets])),
        sources=suite(),
        targets=targets,
        encoders=[resolve_encoder(max_length=MAX_LENGTH)],
        max_rows=10_000,
        target_rows=500,
        check=TransferTraining(seeds=SEEDS[part], max_length=TRAINING_WORDS),
        tune=None,
    )


def main(part: str) -> None:
    """Run one part, save it as an example, and print its tables."""
    stopwatch = Stopwatch()
    result = run_aloud(spec(part), stopwatch)
    save_example(result, *EXAMPLES[part])
    tables = result.tables
    print(tables["agreement"].round(3).to_string(index=False))
    print(tables["gains"].pivot(index="source", columns="target", values="gain").round(3).to_string())
    print(metrics_table(tables, DEFAULT_ENCODER).round(2).to_string(index=False))
    print({kind: f"{seconds:.0f} CPU seconds" for kind, seconds in stopwatch.seconds.items()})


if __name__ == "__main__":
    if sys.argv[1:] not in (["choose"], ["report"]):
        sys.exit(__doc__)
    main(sys.argv[1])
