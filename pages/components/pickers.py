"""The tasks and encoders on offer, and the user's latest choice of them, which follows from page to page."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from core.analysis import TaskRef
from core.analysis.options import Option
from core.encoders.model_list import offered
from core.figures.theme import short_encoders, told_apart
from core.storage import workspace
from core.tasks import ReadOptions, TaskInfo, list_tasks
from core.tasks.lookup import named_reading

_OFFERED_AT_FIRST, _NAME_LENGTH = 4, 26
_TASK_HELP = "Add your own on the Tasks page. The starter tasks are model-written and model-labelled."


def names_in(value: Any) -> list[str]:
    """Of one pinned task or encoder, or several, or of names."""
    items = value if isinstance(value, list | tuple) else [value]
    return [str(getattr(each, "name", each)) for each in items if each]


def _by_name(option: Option, labels: dict[str, str], **changes: Any) -> Option:
    names = names_in(option.default)
    return replace(option, choices=labels, default=names if option.many else next(iter(names), None), **changes)


def task_choices(option: Option) -> Option:
    """The library, and whatever else a run used."""
    names = [*(info.name for info in list_tasks()), *names_in(option.default)]
    return _by_name(option, told_apart(names, _NAME_LENGTH), help=_TASK_HELP)


def encoder_choices(option: Option, typed: Iterable[str] = (), first: Iterable[str] = ()) -> Option:
    """Any other name can be typed."""
    labels = short_encoders([*first, *offered(), *names_in(option.default), *typed])
    return _by_name(option, labels, widget="open", empty=option.empty or "pick one, or type a name or a folder")


def carry(kind: str, choice: str | Sequence[str] | None) -> None:
    """Note a choice of "tasks" or "encoders". One name moves to the front, and leaves the others in place."""
    names = [choice, *carried(kind)] if isinstance(choice, str) else choice or ()
    st.session_state[f"chosen_{kind}"] = list(dict.fromkeys(names))


def carried(kind: str) -> list[str]:
    return st.session_state.get(f"chosen_{kind}", [])


def starting_tasks(usual: Sequence[str], least: int = 1) -> list[str]:
    """The user's latest choice, their own tasks, or else `usual`. Fewer than `least` are filled up in that order."""
    infos = {info.name: info for info in list_tasks()}
    own = [name for name, info in infos.items() if info.origin == "stored"][:_OFFERED_AT_FIRST]
    names = [name for name in carried("tasks") if name in infos]
    for more in own, usual:
        names = names if len(names) >= least else list(dict.fromkeys([*names, *more]))
    return names


def pinned(info: TaskInfo, bins: int | None = None) -> TaskRef:
    return _pinned(info.name, info.digest, bins, str(workspace()))


@st.cache_resource(max_entries=256, show_spinner=False)
def _pinned(name: str, digest: str, bins: int | None, home: str) -> TaskRef:
    task = named_reading(name).task
    return TaskRef.of(task.binned(bins) if bins else task, options=ReadOptions(bins=bins))
