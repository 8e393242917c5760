"""From whatever names a task, be it a path or a name, to the task."""

import os
from dataclasses import replace
from pathlib import Path

from core.access import may_name
from core.errors import InputError
from core.tasks.from_files import read_task
from core.tasks.health import check_health
from core.tasks.options import ReadOptions
from core.tasks.reading import Reading
from core.tasks.store import list_tasks, starter_names, starter_task, stored_reading
from core.tasks.task import Task


def load_task(source: str | Path, options: ReadOptions | None = None) -> Task:
    """The task at a path, or else the stored, starter or catalogue task of that name."""
    return find_task(source, options or ReadOptions()).task


def open_task(source: str | Path, options: ReadOptions | None = None) -> Reading:
    """`load_task`, with the warnings of the reading and of the health checks."""
    return with_health(find_task(source, options or ReadOptions()))


def with_health(reading: Reading) -> Reading:
    """The reading, with the findings of the health checks among its warnings."""
    findings = [finding.message for finding in check_health(reading.task)]
    return replace(reading, warnings=list(dict.fromkeys(reading.warnings + findings)))


def named_reading(name: str) -> Reading:
    """A stored, starter or catalogue task, even where a file has the same name."""
    if reading := stored_reading(name):
        return reading
    if name in starter_names():
        return Reading(starter_task(name))
    # Late, since the catalogue reads its files through this package.
    from core.tasks.catalogue import CATALOGUE, fetch_task, local_names

    if name in CATALOGUE or name in local_names():
        return Reading(fetch_task(name))
    choices = dict.fromkeys([*(info.name for info in list_tasks()), *CATALOGUE])
    raise InputError(f"There is no file, folder or task called '{name}'. Give a path, or one of: {', '.join(choices)}.")


def find_task(source: str | Path, options: ReadOptions) -> Reading:
    """`load_task`, with the warnings of the reading alone."""
    # os.path, since pathlib raises on names that no file could have.
    if may_name(source) and os.path.exists(os.path.expanduser(source)):  # noqa: PTH110, PTH111
        return read_task(source, options)
    reading = named_reading(str(source))
    if unused := sorted(set(options.model_dump(exclude_none=True)) - {"bins"}):
        ignored = f"'{source}' is a ready task and not a file, so these options do not apply: {', '.join(unused)}."
        reading = replace(reading, warnings=[*reading.warnings, ignored])
    return reading.binned(options.bins)
