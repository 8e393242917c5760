"""Processor time, peak memory and scores of the probes and of TF-IDF on made-up tasks with many classes.

    python -m benchmarks.many_classes [--against FOLDER] [CASE...]

FOLDER is a checkout of another version. Each case is then run with it too, and the ratio of the times is printed.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

# Each case's model, classes, rows, and the width of its vectors.
CASES = {
    "tf_idf_77": ("tf_idf", 77, 8000, 0),
    "tf_idf_1000": ("tf_idf", 1000, 10_000, 0),
    "probe_77": ("probe", 77, 8000, 384),
    "probe_1000": ("probe", 1000, 10_000, 32),
}
_VOCABULARY, _KEYWORDS_A_CLASS = 3000, 6


def made_up_texts(labels: np.ndarray, rng: np.random.Generator) -> list[str]:
    """Return texts of about twelve words by Zipf's law, in which a quarter of the words go with the class."""
    shares = 1 / np.arange(1, _VOCABULARY + 1)
    keywords = rng.integers(30, 30 + 3 * (labels.max() + 1), size=(labels.max() + 1, _KEYWORDS_A_CLASS))
    words = rng.choice(_VOCABULARY, (len(labels), 18), p=shares / shares.sum())
    of_class = keywords[labels[:, None], rng.integers(_KEYWORDS_A_CLASS, size=words.shape)]
    words = np.where(rng.random(words.shape) < 0.25, of_class, words)
    return [" ".join(f"w{word}" for word in row[: rng.integers(6, 19)]) for row in words]


def measured(model: str, classes: int, count: int, width: int) -> dict[str, float]:
    """Fit one model with its search for C, in the version of the package that this process imports."""
    import sklearn.feature_extraction.text
    import sklearn.linear_model  # noqa: F401 (no import may be timed)

    from core.compare.spec import CompareOptions
    from core.probes.full_probe import fit_full
    from core.probes.splits import prepare, unfeatured
    from core.tasks import Task

    home = "core.probes.tf_idf_model"
    TfIdf = import_module(home if find_spec(home) else "core.compare.floors").TfIdf  # the latter in version 0.1
    rng = np.random.default_rng(0)
    labels, splits = np.arange(count) % classes, np.repeat(["train", "dev", "test"], np.array([7, 1, 2]) * count // 10)
    task = Task(
        "made up", pd.DataFrame({"split": splits, "label": labels.astype(str), "text": made_up_texts(labels, rng)})
    )
    dev, test = (unfeatured(task, split, CompareOptions().scoring(task)) for split in ("dev", "test"))
    vectors = rng.standard_normal((classes, width))[labels] * 4 / max(width, 1) ** 0.5
    vectors = (vectors + rng.standard_normal((count, width))).astype(np.float32)
    started = time.process_time()
    if model == "tf_idf":
        logits = TfIdf(task, task.in_split("train"), dev).logits(task.rows[task.in_split("test")])
    else:
        features = prepare(task, vectors)
        logits = fit_full(features.train, features.dev).probe.logits(features.test.design())
    seconds = time.process_time() - started
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"seconds": seconds, "megabytes": megabytes, "accuracy": float(test.scores(logits).mean())}


def in_a_process(case: str, checkout: Path) -> dict[str, float]:
    """Measure a case on one core, with the package of a checkout."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", __file__, "--here", case]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--against", type=Path)
    parser.add_argument("--here", choices=CASES, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        print(json.dumps(measured(*CASES[arguments.here])))
        return
    for case in arguments.cases:
        row = in_a_process(case, Path(__file__).parents[1])
        if arguments.against:
            other = in_a_process(case, arguments.against)
            row |= {f"their {name}": value for name, value in other.items()}
            row["times as fast"] = other["seconds"] / row["seconds"]
        print(f"{case}: " + ", ".join(f"{name} {value:.4g}" for name, value in row.items()), flush=True)


if __name__ == "__main__":
    main()
