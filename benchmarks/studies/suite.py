"""The twelve tasks of the published density and transfer study."""

import os
import sys
from concurrent.futures import Executor
from pathlib import Path

from core.analysis import Spec
from core.runs import Result, run
from core.tasks import list_tasks, save_task
from core.tasks.maker import make_task

SUITE = ("snli", "imdb", "sst2", "qqp", "bshift", "tense", "sentlen", "somo", "sick", "mrpc", "trec", "sst5")
MAX_LENGTH = 128
"""Tokens read of each text. Only IMDB has many that are longer."""


def data_folder() -> Path:
    if not (folder := os.environ.get("ENCODERSCOPE_DATA")):
        sys.exit("Point ENCODERSCOPE_DATA at a folder of the public data sets; docs/catalogue.md gives its layout.")
    return Path(folder).resolve()


def suite() -> list[str]:
    """The names, once SOMO has been made from the English treebank."""
    if "somo" not in {info.name for info in list_tasks()}:
        save_task(make_task("somo", data_folder() / "ud" / "en", name="somo"))
    return list(SUITE)


def run_aloud(spec: Spec, executor: Executor | None = None) -> Result:
    result = run(
        spec,
        executor=executor,
        progress=lambda share, step: print(f"\r{share:4.0%} {step:70.70}", end="", file=sys.stderr),
    )
    print(*result.warnings, sep="\n", file=sys.stderr)
    return result
