"""The tasks and encoders on offer, and the user's latest choice of them, which follows from page to page."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from core.analysis import TaskRef
from core.analysis.options import Option
from core.encoders.model_list import offered
from core.errors import InputError
from core.figures.theme import short_encoders, told_apart
from core.storage import read_json, workspace, write_json
from core.tasks import ReadOptions, TaskInfo, list_tasks
from core.tasks.lookup import named_reading

_OFFERED_AT_FIRST, _NAME_LENGTH = 4, 26
_RECENT = "recent.json"
_TASK_HELP = "Add your own on the Tasks page. The starter tasks are model-written and model-labelled."


def names_in(value: Any) -> list[str]:
    """Return the names in a value, which is one or several tasks, encoders or names."""
    items = value if isinstance(value, list | tuple) else [value]
    return [str(getattr(each, "name", each)) for each in items if each]


def _by_name(option: Option, labels: dict[str, str], **changes: Any) -> Option:
    """Return an option whose choices and default are names."""
    names = names_in(option.default)
    return replace(option, choices=labels, default=names if option.many else next(iter(names), None), **changes)


def task_choices(option: Option) -> Option:
    """Return an option that offers the library's tasks, and any others that its default names."""
    names = [*(info.name for info in list_tasks()), *names_in(option.default)]
    return _by_name(option, told_apart(names, _NAME_LENGTH), help=_TASK_HELP)


def encoder_choices(option: Option, typed: Iterable[str] = (), first: Iterable[str] = ()) -> Option:
    """Return an option that offers the known encoders, `first` before them. Any other name can be typed."""
    labels = short_encoders([*first, *offered(), *names_in(option.default), *typed])
    return _by_name(option, labels, widget="open", empty=option.empty or "pick one, or type a name or a folder")


def carry(kind: str, choice: str | Sequence[str] | None) -> None:
    """Remember a choice of "tasks" or "encoders". One name moves to the front, and leaves the others in place."""
    names = [choice, *carried(kind)] if isinstance(choice, str) else choice or ()
    write_json(workspace() / _RECENT, _recent() | {kind: list(dict.fromkeys(names))})


def carried(kind: str) -> list[str]:
    """Return the user's latest choice of "tasks" or "encoders". It outlasts a reload and a restart."""
    return _recent().get(kind, [])


def _recent() -> dict[str, list[str]]:
    with suppress(OSError, InputError):
        return read_json(workspace() / _RECENT)
    return {}


def starting_tasks(
    default: Sequence[str], least: int = 1, suits: Callable[[TaskInfo], bool] = lambda task: True
) -> list[str]:
    """Return the tasks that a new form starts from: the user's latest choice, else their own tasks, else `default`.

    Only tasks that `suits` accepts are taken. Fewer than `least` are filled up in that order.
    """
    infos = {info.name: info for info in list_tasks() if suits(info)}
    stored = [name for name, info in infos.items() if info.origin == "stored"][:_OFFERED_AT_FIRST]
    names = [name for name in carried("tasks") if name in infos]
    for more in stored, default:
        if len(names) < least:
            names = list(dict.fromkeys([*names, *more]))
    return names


def pinned(info: TaskInfo, bins: int | None = None) -> TaskRef:
    """Pin a task of the library, with its scores cut into `bins` classes if that is given."""
    return _pinned(info.name, info.digest, info.provenance, bins, str(workspace()))


@st.cache_resource(max_entries=256, show_spinner=False)
def _pinned(name: str, digest: str, provenance: str | None, bins: int | None, home: str) -> TaskRef:
    task = named_reading(name).task
    return TaskRef.of(task.binned(bins) if bins else task, options=ReadOptions(bins=bins))
