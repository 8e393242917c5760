"""The small tasks that ship in the package."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from core.tasks.options import ReadOptions
from core.tasks.reader import read_task
from core.tasks.task import Task

_FOLDER = Path(__file__).parent / "starter"
NOTE = "A starter task: model-written and model-labelled. Use it to try things out, not for results to publish."


def starter_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.tsv"))


def starter_task(name: str) -> Task:
    task = _read(name)
    return replace(task, rows=task.rows.copy(), note=NOTE)


@cache
def _read(name: str) -> Task:
    return read_task(_FOLDER / f"{name}.tsv", ReadOptions(separator="tab", quoting="none")).task
