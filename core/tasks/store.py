"""Tasks in the workspace. Content is filed under its digest and never changes; a name only points at it.

content/<digest>/     rows.parquet, task.json, and vectors.npy where the task has vectors
names/<hash>.json     a name, its digest, a summary, and the warnings of its reading
names/<hash>.parquet  the rows that its reading dropped, if any
"""

import logging
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace as with_fields
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from core.access import require_writable
from core.errors import InputError
from core.storage import atomic, fingerprint, read_json, workspace, write_json
from core.tasks.from_files import read_task
from core.tasks.in_memory import well_formed
from core.tasks.options import ReadOptions
from core.tasks.reading import Reading, no_dropped_rows
from core.tasks.task import Kind, Task

MAX_NAME_CHARACTERS = 200
_STARTERS = Path(__file__).parent / "starter"
_STARTER_NOTE = (
    "A starter task: model-written and model-labelled. Use it to try things out, not for results to publish."
)


class TaskInfo(BaseModel):
    """What a list of tasks shows, without their rows."""

    model_config = ConfigDict(frozen=True)

    name: str
    origin: Literal["stored", "starter"]
    kind: Kind
    is_pair: bool
    is_regression: bool
    rows: int
    classes: list[str]
    note: str
    digest: str
    is_multilabel: bool = False


class _Entry(TaskInfo):
    warnings: list[str]


def save_task(
    task: Task, warnings: Sequence[str] = (), *, dropped: pd.DataFrame | None = None, replace: bool = False
) -> TaskInfo:
    """Store a task under its name. A name that other content has is refused unless `replace` is set."""
    task = well_formed(task)
    name = task.name.strip()
    if not name or len(name) > MAX_NAME_CHARACTERS or not name.isprintable():
        raise InputError(f"A task needs a name of 1 to {MAX_NAME_CHARACTERS} printable characters. Type another name.")
    if not replace and any(info.name == name and info.digest != task.digest for info in list_tasks()):
        raise InputError(f"Another task is already called '{name}'. Pick another name, or choose to replace it.")
    snapshot(task)
    info = _describe(task, "stored").model_copy(update={"name": name})
    if dropped is None or dropped.empty:
        _dropped_path(name).unlink(missing_ok=True)
    else:
        with atomic(_dropped_path(name)) as scratch:
            dropped.to_parquet(scratch)
    write_json(_entry_path(name), {**info.model_dump(), "warnings": list(warnings)})
    return info


def snapshot(task: Task) -> str:
    """Store a task's content without listing it, and return the digest that finds it again."""
    folder = workspace("tasks") / "content" / task.digest
    try:
        if task_by_digest(task.digest) is not None:
            return task.digest
    except InputError:
        shutil.rmtree(folder, ignore_errors=True)
    with atomic(folder) as scratch:
        scratch.mkdir()
        task.rows.to_parquet(scratch / "rows.parquet")
        if task.vectors is not None:
            np.save(scratch / "vectors.npy", task.vectors.astype(np.float32, copy=False), allow_pickle=False)
        write_json(scratch / "task.json", {"name": task.name, "note": task.note})
    return task.digest


def task_by_digest(digest: str) -> Task | None:
    """Stored content, under the name that it was first stored with."""
    folder = workspace("tasks") / "content" / digest
    if not re.fullmatch(r"[0-9a-f]+", digest) or not folder.is_dir():
        return None
    damaged = InputError(f"The stored task in {folder} is damaged. Read its source and save it again.")
    try:
        about = read_json(folder / "task.json")
        vectors = np.load(folder / "vectors.npy", allow_pickle=False) if (folder / "vectors.npy").exists() else None
        task = Task(about["name"], pd.read_parquet(folder / "rows.parquet"), vectors, about["note"])
    except (OSError, ValueError, KeyError, EOFError, pa.ArrowException) as error:
        raise damaged from error
    if task.digest != digest:
        raise damaged
    return task


def stored_reading(name: str) -> Reading | None:
    """A stored task with the warnings and dropped rows that it was saved with."""
    if not (path := _entry_path(name)).exists():
        return None
    entry = _read_entry(path)
    if (task := task_by_digest(entry.digest)) is None:
        raise InputError(f"The rows of the stored task '{name}' are gone. Read its source and save it again.")
    try:
        dropped = pd.read_parquet(_dropped_path(name)) if _dropped_path(name).exists() else no_dropped_rows()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{_dropped_path(name)} is damaged. Delete that file, or save the task again.") from error
    return Reading(with_fields(task, name=entry.name, note=entry.note), entry.warnings, dropped)


def delete_task(name: str) -> None:
    """Remove a name. The content stays, so that earlier runs still find their rows."""
    require_writable()
    try:
        _entry_path(name).unlink()
    except FileNotFoundError:
        raise InputError(f"No stored task is called '{name}'. Only tasks that you saved can be deleted.") from None
    _dropped_path(name).unlink(missing_ok=True)


def list_tasks() -> list[TaskInfo]:
    """Stored tasks by name, then the starter tasks that they do not replace."""
    stored, problems = stored_tasks()
    for problem in problems:
        logging.getLogger(__name__).info(problem)
    taken = {info.name for info in stored}
    return stored + [_starter_info(name) for name in starter_names() if name not in taken]


def stored_tasks() -> tuple[list[TaskInfo], list[str]]:
    """The entries that can be read, and a message for each that cannot."""
    infos, problems = [], []
    for path in (workspace("tasks") / "names").glob("[!.]*.json"):
        try:
            infos.append(TaskInfo.model_validate(_read_entry(path).model_dump()))
        except InputError as error:
            problems.append(str(error))
    return sorted(infos, key=lambda info: info.name.casefold()), problems


def starter_names() -> list[str]:
    """The small tasks that ship in the package."""
    return sorted(path.stem for path in _STARTERS.glob("*.tsv"))


def starter_task(name: str) -> Task:
    task = _read_starter(name)
    return with_fields(task, rows=task.rows.copy(), note=_STARTER_NOTE)


@cache
def _read_starter(name: str) -> Task:
    return read_task(_STARTERS / f"{name}.tsv", ReadOptions(separator="tab", quoting="none")).task


def _entry_path(name: str) -> Path:
    # A hash, since a name may hold anything and file systems do not.
    return workspace("tasks") / "names" / f"{fingerprint(name.strip())}.json"


def _dropped_path(name: str) -> Path:
    return _entry_path(name).with_suffix(".parquet")


def _read_entry(path: Path) -> _Entry:
    try:
        return _Entry.model_validate(read_json(path))
    except (OSError, ValueError) as error:
        raise InputError(f"The task entry {path} is damaged. Delete that file, and save the task again.") from error


@cache
def _starter_info(name: str) -> TaskInfo:
    return _describe(starter_task(name), "starter")


def _describe(task: Task, origin: Literal["stored", "starter"]) -> TaskInfo:
    return TaskInfo(
        name=task.name,
        origin=origin,
        kind=task.kind,
        is_pair=task.is_pair,
        is_regression=task.is_regression,
        rows=len(task.rows),
        classes=task.classes,
        note=task.note,
        digest=task.digest,
        is_multilabel=task.is_multilabel,
    )
