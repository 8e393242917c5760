"""Widgets that choose tasks."""

from collections.abc import Iterable, Sequence
from typing import Any

import streamlit as st

from core.analysis import TaskRef
from core.encoders import Encoder, resolve_encoders
from core.errors import InputError
from core.figures.theme import colours, told_apart
from core.storage import workspace
from core.tasks import ReadOptions, TaskInfo, list_tasks
from core.tasks.lookup import named_reading
from pages.components.frame import plain

# Streamlit forgets a widget's value on leaving its page, so the choice is kept apart from the widgets.
_CARRIED = "chosen_tasks"
_OFFERED_AT_FIRST = 4
_NAME_LENGTH = 26


def pick_tasks(
    key: str,
    *,
    default: Sequence[str],
    multiple: bool = True,
    least: int = 1,
    most: int | None = None,
    needs_classes: bool = True,
    label: str = "",
) -> list[TaskRef]:
    """The chosen tasks, pinned. It starts from the choice on another page, the user's own tasks, or `default`.

    A start of fewer than `least` is filled up with the user's other tasks, or else with `default`.
    """
    infos = {info.name: info for info in list_tasks()}
    if key not in st.session_state or not set(_names(st.session_state[key])) <= set(infos):
        start = _carried(infos) or _own(infos) or list(default)
        for more in _own(infos), default:
            start = start if len(start) >= least else list(dict.fromkeys([*start, *more]))
        st.session_state[key] = start[:most] if multiple else start[0]
    widget: Any = st.multiselect if multiple else st.selectbox
    chosen = widget(
        label or ("Tasks" if multiple else "Task"),
        list(infos),
        format_func=told_apart(infos, _NAME_LENGTH).__getitem__,
        key=key,
        on_change=_carry,
        args=(key,),
        help="Add your own on the Tasks page. The starter tasks are model-written and model-labelled.",
        **({"max_selections": most} if multiple else {}),
    )
    scored = [name for name in _names(chosen) if needs_classes and infos[name].is_regression]
    bins = None
    if scored:
        bins = st.number_input(
            f"Classes for {plain(', '.join(scored))}",
            2,
            20,
            3,
            key=f"{key}_bins",
            help="This analysis needs classes, so the scores are cut into bins of about equal size.",
        )
    home = str(workspace())
    return [_pinned(name, infos[name].digest, bins if name in scored else None, home) for name in _names(chosen)]


def carry_task(name: str) -> None:
    """Make this task the one that the next page starts with."""
    st.session_state[_CARRIED] = list(dict.fromkeys([name, *st.session_state.get(_CARRIED, [])]))


def carried_tasks(*, besides: str) -> list[TaskRef]:
    """The other tasks with classes that the user has picked, or else has added."""
    infos = {info.name: info for info in list_tasks() if info.name != besides and not info.is_regression}
    return [_pinned(name, infos[name].digest, None, str(workspace())) for name in _carried(infos) or _own(infos)]


def encoders_for(tasks: Sequence[TaskRef], names: Sequence[str], options: dict[str, Any]) -> tuple[Encoder, ...]:
    """The chosen encoders, pinned. Refuses an empty choice, which a spec would quietly fill with its default."""
    if not tasks:
        raise InputError("No task is picked. Pick one, or add your own on the Tasks page.")
    if all(task.own_vectors for task in tasks):
        return ()
    if not names:
        raise InputError("No encoder is picked. Pick one, or type its name.")
    return resolve_encoders(names, **options)


def task_colours(names: Iterable[str]) -> dict[str, str]:
    """The same on every page."""
    return colours(names, [info.name for info in list_tasks()])


@st.cache_resource(max_entries=256, show_spinner=False)
def _pinned(name: str, digest: str, bins: int | None, home: str) -> TaskRef:
    task = named_reading(name).task
    return TaskRef.of(task.binned(bins) if bins else task, options=ReadOptions(bins=bins))


def _carried(infos: dict[str, TaskInfo]) -> list[str]:
    return [name for name in st.session_state.get(_CARRIED, ()) if name in infos]


def _own(infos: dict[str, TaskInfo]) -> list[str]:
    return [name for name, info in infos.items() if info.origin == "stored"][:_OFFERED_AT_FIRST]


def _names(choice: str | Sequence[str] | None) -> list[str]:
    return [choice] if isinstance(choice, str) else list(choice or ())


def _carry(key: str) -> None:
    """A page that takes one task moves it to the front, and leaves the others for the pages that take more."""
    if isinstance(choice := st.session_state[key], str):
        carry_task(choice)
    else:
        st.session_state[_CARRIED] = _names(choice)
