"""Tasks in the workspace. Content is filed under its digest and never changes; a name only points at it.

content/<digest>/     rows.parquet, task.json, and vectors.npy where the task has vectors
provenance/<digest>/  positions.parquet, columns.parquet and about.json, under a digest of their own, since two files
                      with the same rows may differ in those
names/<hash>.json     a name, its two digests, a summary, and the warnings of its reading
names/<hash>.parquet  the rows that its reading dropped, if any
"""

import logging
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace as with_fields
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from core.access import require_writable
from core.errors import InputError
from core.migrations import tasks as migrations
from core.storage import atomic, fingerprint, read_json, workspace, write_json
from core.tasks.from_files import read_task
from core.tasks.identity import provenance_of
from core.tasks.in_memory import well_formed
from core.tasks.options import ReadOptions
from core.tasks.provenance import Provenance
from core.tasks.reading import Reading, no_dropped_rows
from core.tasks.task import Kind, Task
from core.warnings import WarningRecord

MAX_NAME_CHARACTERS = 200
_STARTERS = Path(__file__).parent / "starter"
_STARTER_NOTE = (
    "A starter task: model-written and model-labelled. Use it to try things out, not for results to publish."
)


class TaskInfo(BaseModel):
    """The summary of a task that a list of tasks shows."""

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
    provenance: str | None = None
    """The digest of the rows' positions and other columns in the user's file, if any are stored."""


class _Entry(TaskInfo):
    """What is stored under a name."""

    warnings: list[dict[str, Any]]


def save_task(
    task: Task, warnings: Sequence[str] = (), *, dropped: pd.DataFrame | None = None, replace: bool = False
) -> TaskInfo:
    """Store a task in the workspace under its name, and return its summary.

    Args:
        task: The task to store. Its name is how commands and pages find it.
        warnings: The warnings of its reading, which are shown again whenever it is opened.
        dropped: The rows that its reading dropped.
        replace: Whether to take over a name that a task with other rows has. Otherwise that is refused.
    """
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
    write_json(_entry_path(name), {**info.model_dump(), "warnings": [_as_stored(each) for each in warnings]})
    return info


def _as_stored(warning: str) -> dict[str, Any]:
    """Return a warning as JSON holds it. A plain string is the user's own note, and so is cited whole."""
    return (warning if isinstance(warning, WarningRecord) else WarningRecord(warning, "note", cites=warning)).as_dict()


def snapshot(task: Task) -> str:
    """Store a task's content and provenance without listing it, and return the digest that finds it again."""
    if provenance := provenance_of(task):
        _store_provenance(provenance)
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


def _store_provenance(provenance: Provenance) -> None:
    folder = workspace("tasks") / "provenance" / provenance.digest
    try:
        if _provenance_by_digest(provenance.digest) is not None:
            return
    except InputError:
        shutil.rmtree(folder, ignore_errors=True)
    with atomic(folder) as scratch:
        scratch.mkdir()
        provenance.rows.to_parquet(scratch / "positions.parquet", index=False)
        # The index is written, since a table without columns would otherwise lose its length.
        provenance.other_columns.to_parquet(scratch / "columns.parquet", index=True)
        write_json(scratch / "about.json", provenance.as_dict())


def _provenance_by_digest(digest: str) -> Provenance | None:
    folder = workspace("tasks") / "provenance" / digest
    if not re.fullmatch(r"[0-9a-f]+", digest) or not folder.is_dir():
        return None
    try:
        tables = (pd.read_parquet(folder / f"{name}.parquet") for name in ("positions", "columns"))
        return Provenance.from_dict(read_json(folder / "about.json"), *tables)
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise InputError(f"The stored task in {folder} is damaged. Read its source and save it again.") from error


def with_stored_provenance(task: Task, digest: str | None) -> Task:
    """Return the task with the provenance that is stored under `digest`, or unchanged if there is none."""
    provenance = _provenance_by_digest(digest) if digest else None
    if provenance is None or len(provenance.rows) != len(task.rows):
        return task
    return with_fields(task, provenance=provenance.with_index(task.rows.index))


def provenance_digest(task: Task) -> str | None:
    """Return the digest under which `snapshot` stores the task's provenance, or None if it has none."""
    provenance = provenance_of(task)
    return provenance.digest if provenance else None


def task_by_digest(digest: str) -> Task | None:
    """Return the stored rows that have this digest, under the name that they were first stored with, or None."""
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
    """Return a stored task with the warnings and dropped rows that it was saved with, or None if there is none."""
    path = _entry_path(name)
    if not path.exists():
        return None
    entry = _read_entry(path)
    task = task_by_digest(entry.digest)
    if task is None:
        raise InputError(f"The rows of the stored task '{name}' are gone. Read its source and save it again.")
    try:
        dropped = pd.read_parquet(_dropped_path(name)) if _dropped_path(name).exists() else no_dropped_rows()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{_dropped_path(name)} is damaged. Delete that file, or save the task again.") from error
    task = with_stored_provenance(with_fields(task, name=entry.name, note=entry.note), entry.provenance)
    return Reading(task, [WarningRecord(**fields) for fields in entry.warnings], dropped)


def delete_task(name: str) -> None:
    """Remove a stored task's name. Its rows stay in the workspace, so that earlier runs still find them."""
    require_writable()
    try:
        _entry_path(name).unlink()
    except FileNotFoundError:
        raise InputError(f"No stored task is called '{name}'. Only tasks that you saved can be deleted.") from None
    _dropped_path(name).unlink(missing_ok=True)


def list_tasks() -> list[TaskInfo]:
    """Return the stored tasks in the order of their names, then the starter tasks that they do not replace."""
    stored, problems = stored_tasks()
    for problem in problems:
        logging.getLogger(__name__).info(problem)
    taken = {info.name for info in stored}
    return stored + [_starter_info(name) for name in starter_names() if name not in taken]


def stored_tasks() -> tuple[list[TaskInfo], list[str]]:
    """Return the summaries of the stored tasks, and a message for each entry that cannot be read."""
    infos, problems = [], []
    for path in (workspace("tasks") / "names").glob("[!.]*.json"):
        try:
            infos.append(TaskInfo.model_validate(_read_entry(path).model_dump()))
        except InputError as error:
            problems.append(str(error))
    return sorted(infos, key=lambda info: info.name.casefold()), problems


def starter_names() -> list[str]:
    """Return the names of the small tasks that ship in the package."""
    return sorted(path.stem for path in _STARTERS.glob("*.tsv"))


def starter_task(name: str) -> Task:
    """Return a copy of the starter task of this name."""
    task = _read_starter(name)
    return with_fields(task, rows=task.rows.copy(), note=_STARTER_NOTE)


@cache
def _read_starter(name: str) -> Task:
    return read_task(_STARTERS / f"{name}.tsv", ReadOptions(separator="tab", quoting="none")).task


def _entry_path(name: str) -> Path:
    """Return the file of a name's entry. It is named by a hash, since a task's name may hold any character."""
    return workspace("tasks") / "names" / f"{fingerprint(name.strip())}.json"


def _dropped_path(name: str) -> Path:
    return _entry_path(name).with_suffix(".parquet")


def _read_entry(path: Path) -> _Entry:
    try:
        return _Entry.model_validate(migrations.entry(read_json(path)))
    except (OSError, ValueError, KeyError, TypeError) as error:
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
        provenance=provenance_digest(task),
    )
