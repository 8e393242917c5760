"""Who may see a page. Every page passes here, since a deep link skips app.py."""

import threading
import time

import streamlit as st

from core import access
from core.errors import InputError

_SECONDS_A_GUESS = 1.0
# One guess at a time over all sessions, or opening more of them would get around the wait.
_guessing = threading.Lock()


def admit() -> None:
    """Ask for the password if there is one, and stop the page for a visitor who has not given it.

    It also stops an unguarded server that other machines can reach, as one under a plain `streamlit run` may be.
    """
    try:
        access.serve_at(st.get_option("server.address"))
    except InputError as error:
        st.error(str(error), icon=":material/lock:")
        st.stop()
    if not access.has_password() or st.session_state.get("is_admitted"):
        return
    st.title("Encoderscope", anchor=False)
    with st.form("gate", width=420):
        attempt = st.text_input("Password", type="password", autocomplete="current-password")
        if st.form_submit_button("Enter", type="primary"):
            with _guessing:
                if access.is_password(attempt):
                    st.session_state["is_admitted"] = True
                    st.rerun()
                time.sleep(_SECONDS_A_GUESS)
            st.error("That is not the password. Ask whoever started this dashboard.")
    st.stop()
