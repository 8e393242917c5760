"""Looking after the runs of a workspace: listing, renaming, deleting, and clearing away what no run needs."""

import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from core.access import require_writable
from core.errors import InputError
from core.runs.records import Run, State, all_runs, find_run
from core.storage import SCRATCH, disk_bytes, remove, scratch_beside, workspace

MAX_TITLE_CHARACTERS = 200
_HOUR, _DAY = 3600, 86_400
_KEEP_CHECKPOINTS = 30 * _DAY
_FOLDERS_WITH_SCRATCH = ("runs", "cells", "models", "cache/checkpoints", "cache/pretrained")


class Entry(NamedTuple):
    record: Run
    state: State | None
    """None where the record is damaged."""
    bytes: int
    """Its folder, and the models that no other run lists."""


def _states() -> dict[Run, State | None]:
    states: dict[Run, State | None] = dict.fromkeys(all_runs())
    for record in states:
        with suppress(InputError):
            states[record] = record.state()
    return states


def _own_models(states: dict[Run, State | None]) -> dict[str, list[Path]]:
    listed = {record.id: set(record.models(state)) for record, state in states.items() if state}
    counts, models = Counter(key for keys in listed.values() for key in keys), workspace("models")
    return {name: [models / key for key in keys if counts[key] == 1] for name, keys in listed.items()}


def overview() -> list[Entry]:
    """Every run, newest first, and the damaged ones last. No spec or table is read."""
    own = _own_models(states := _states())
    entries = [
        Entry(record, state, sum(map(disk_bytes, [record.folder, *own.get(record.id, ())])))
        for record, state in states.items()
    ]
    return sorted(entries, key=lambda entry: -entry.state.submitted if entry.state else 1)


def rename_run(run_id: str, title: str) -> None:
    """Change what lists and reports call a run. Its name, and so its URL, stays."""
    if not 0 < len(title := " ".join(title.split())) <= MAX_TITLE_CHARACTERS or not title.isprintable():
        raise InputError(f"A title has 1 to {MAX_TITLE_CHARACTERS} printable characters. Type another.")
    find_run(run_id).save_title(title)


def delete_own_models(record: Run) -> None:
    for folder in _own_models(_states()).get(record.id, ()):
        _remove_whole(folder)


def delete_run(run_id: str) -> None:
    """With the models that only it lists. Its finished cells and vectors stay, for other runs to use."""
    require_writable()
    record = Run(run_id)
    with record.deciding():
        if not record.folder.is_dir():
            raise InputError(f"There is no run {run_id} in this workspace. Check the name and ENCODERSCOPE_HOME.")
        is_active = False
        with suppress(InputError):
            is_active = record.state().is_active
        if is_active:
            raise InputError(f"The run {run_id} is under way. Cancel it first.")
        delete_own_models(record)
        _remove_whole(record.folder)
    sweep()


def _remove_whole(folder: Path) -> None:
    """Renamed first, so that nobody finds half of it."""
    with suppress(FileNotFoundError):
        remove(folder.rename(scratch_beside(folder)))


def sweep() -> None:
    """Delete what killed processes left half written, and the checkpoints of trainings that nobody will resume."""
    root = workspace()
    limits = {path: _DAY for folder in _FOLDERS_WITH_SCRATCH for path in (root / folder).glob(SCRATCH)}
    if checkpoints := list((root / "cache" / "checkpoints").glob("[!.]*")):
        may_resume = any(not state or state.status != "finished" or state.failures for state in _states().values())
        limits |= dict.fromkeys(checkpoints, _KEEP_CHECKPOINTS if may_resume else _HOUR)
    for path, limit in limits.items():
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > limit:
                remove(path)
