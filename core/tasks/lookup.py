"""Find a task by its path, or by its name among the stored, starter and catalogue tasks."""

import os
from dataclasses import replace
from pathlib import Path

from core.access import may_name
from core.errors import InputError
from core.tasks.catalogue import CATALOGUE, fetch_task, local_names
from core.tasks.from_files import read_task
from core.tasks.health import check_health
from core.tasks.options import ReadOptions
from core.tasks.reading import Reading
from core.tasks.store import list_tasks, starter_names, starter_task, stored_reading
from core.tasks.task import Task
from core.warnings import WarningRecord


def load_task(source: str | Path, options: ReadOptions | None = None) -> Task:
    """Return the task at a path, or else the stored, starter or catalogue task of that name.

    Args:
        source: A path or a name.
        options: How to read a file. Of these, only `bins` applies to a task that is found by name.
    """
    return find_task(source, options or ReadOptions()).task


def open_task(source: str | Path, options: ReadOptions | None = None) -> Reading:
    """Read a task as `load_task` does, and return it with the warnings of the reading and of the health checks."""
    return with_health(find_task(source, options or ReadOptions()))


def with_health(reading: Reading) -> Reading:
    """Return the reading with the findings of the health checks among its warnings."""
    findings = [finding.message for finding in check_health(reading.task)]
    return replace(reading, warnings=list(dict.fromkeys(reading.warnings + findings)))


def named_reading(name: str) -> Reading:
    """Return a stored, starter or catalogue task, even where a file has the same name."""
    if reading := stored_reading(name):
        return reading
    if name in starter_names():
        return Reading(starter_task(name))
    if name in CATALOGUE or name in local_names():
        return Reading(fetch_task(name))
    choices = dict.fromkeys([*(info.name for info in list_tasks()), *CATALOGUE])
    raise InputError(f"There is no file, folder or task called '{name}'. Give a path, or one of: {', '.join(choices)}.")


def find_task(source: str | Path, options: ReadOptions) -> Reading:
    """Read a task as `load_task` does, and return it with the warnings of the reading alone."""
    # This uses os.path, since pathlib raises on names that no file could have.
    if may_name(source) and os.path.exists(os.path.expanduser(source)):  # noqa: PTH110, PTH111
        return read_task(source, options)
    reading = named_reading(str(source))
    if unused := sorted(set(options.model_dump(exclude_none=True)) - {"bins"}):
        ignored = f"'{source}' is a ready task and not a file, so these options do not apply: {', '.join(unused)}."
        reading = reading.with_warning(WarningRecord(ignored, "unused_option"))
    return reading.binned(options.bins)
