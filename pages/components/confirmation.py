"""Ask before something is deleted or replaced, and say afterwards what was done."""

from collections.abc import Mapping
from typing import NoReturn

import streamlit as st

from core.storage import fingerprint
from pages.components.frame import plain

_ITEMS_WITHOUT_SCROLLING = 5


def confirmed(label: str, question: str, answer: str, items: Mapping[str, str], icon: str = "delete") -> bool:
    """Draw a button that asks `question` about `items`, and return whether `answer` was pressed.

    `items` has what the user reads, by the name of each thing. The widgets are keyed by those names, so that neither
    an open question nor a late click passes on to whatever takes their place.
    """
    key = fingerprint([label, answer, list(items)])
    with st.popover(label, icon=f":material/{icon}:", key=f"ask_{key}", disabled=not items):
        st.write(question)
        with st.container(height=240 if len(items) > _ITEMS_WITHOUT_SCROLLING else "content", border=False):
            st.markdown("\n".join(f"- {plain(words)}" for words in items.values()))
        return st.button(answer, type="primary", key=f"confirm_{key}")


def rerun_with_message(place: str, message: str) -> NoReturn:
    """Draw the page anew after a change. `show_message(place)` then says what was done."""
    st.session_state[f"{place}_message"] = message
    st.rerun()


def show_message(place: str) -> None:
    """Show the message that `rerun_with_message` left for this place, once."""
    # The slot is always there, or what follows it would move and lose its state in the browser.
    slot = st.empty()
    message = st.session_state.pop(f"{place}_message", None)
    if message:
        slot.success(plain(message), icon=":material/check:")
