"""A run that is not finished: how far it is, or why it stopped."""

from contextlib import suppress

import streamlit as st

from core.access import is_read_only
from core.errors import InputError
from core.progress import in_words
from core.runs import cancel
from core.runs.records import State
from pages.components.frame import plain

POLL_SECONDS = 1
_STOPPED = {
    "cancelled": "The run was cancelled. What it had finished is kept.",
    "interrupted": "The run stopped before its end, perhaps for want of memory. What it had finished is kept.",
}

EARLIER_RESULT = "This is the result from before it was run again."


def progress_bar(name: str, state: State, title: str = "") -> None:
    """Draw a run's progress, with a button that cancels it."""
    left = "" if state.seconds_left is None else f" · about {in_words(state.seconds_left)} left"
    label = f"**{state.fraction:.0%}**{left} · {plain(state.message or 'Starting')}"
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.progress(state.fraction, f"**{plain(title)}** · {label}" if title else label)
        if not is_read_only():
            # A callback, since the page may be drawn anew between the click and this line.
            st.button("Cancel", key=f"cancel_{name}", on_click=_cancel, args=(name,))


def _cancel(name: str) -> None:
    with suppress(InputError):  # deleted meanwhile
        cancel(name)


def why_it_stopped(state: State) -> None:
    """Say why a run failed, or that it was cancelled or interrupted."""
    if state.status == "failed":
        st.error(plain(state.message), icon=":material/error:")
    elif state.status in _STOPPED:
        st.warning(_STOPPED[state.status], icon=":material/pause:")


def resume_label(state: State) -> str:
    """Return the label of the button that continues a run in this state."""
    return {"failed": "Try again", "finished": "Try the failed parts again"}.get(state.status, "Resume")
