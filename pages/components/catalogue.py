"""The tab "Catalogue": the standard tasks, each added with one click."""

from itertools import groupby

import streamlit as st

from core.tasks import list_tasks, save_task
from core.tasks.catalogue import CATALOGUE, CatalogueEntry, fetch_task, local_names
from pages.components.display import wrapping_columns
from pages.components.frame import explained, plain
from pages.components.pickers import carry

_CARDS_IN_A_ROW = 3


def catalogue_panel() -> None:
    """Draw a card for each task of the catalogue and of ENCODERSCOPE_DATA, in groups."""
    stored = {info.name: info.rows for info in list_tasks() if info.origin == "stored"}
    local = local_names()
    st.caption(
        "A task is read from the folder ENCODERSCOPE_DATA if it is there, and else downloaded once. "
        "Check its licence before you share any rows."
    )
    names = [*CATALOGUE, *(name for name in local if name not in CATALOGUE)]
    for group, members in groupby(
        names, key=lambda name: CATALOGUE[name].group if name in CATALOGUE else "Your folder"
    ):
        st.subheader(group, anchor=False)
        for number, name in enumerate(members):
            if number % _CARDS_IN_A_ROW == 0:
                columns = wrapping_columns(_CARDS_IN_A_ROW, f"cards_{names.index(name)}", least=260)
            with columns[number % _CARDS_IN_A_ROW].container(border=True, height="stretch"):
                _describe(name, CATALOGUE.get(name), is_local=name in local)
                st.space("stretch")
                _add_button(name, stored.get(name), is_local=name in local)


def _describe(name: str, entry: CatalogueEntry | None, *, is_local: bool) -> None:
    """Draw a task's summary, credit, licence and source."""
    if entry is None:
        st.markdown(f"**{plain(name)}**  \nA task in ENCODERSCOPE_DATA that the catalogue does not know.")
        return
    st.markdown(f"**{plain(entry.title)}** :gray[{plain(name)}]  \n{plain(entry.summary)}")
    source = f"[{plain(entry.source.removeprefix('https://'))}]({entry.source})"
    origin = f"your copy, in place of {source}" if is_local else f"{source}  \n**Splits:** {plain(entry.splits)}"
    st.caption(f"{plain(entry.credit)}.  \n**Licence:** {plain(entry.licence)}  \n**Source:** {origin}")


def _add_button(name: str, stored_rows: int | None, *, is_local: bool) -> None:
    """Draw the button that fetches and stores a task. It is disabled once the task is stored."""
    key = f"catalogue_{name}"
    if stored_rows is not None:
        label = f"In your tasks: {stored_rows:,} rows"
        st.button(label, key=key, icon=":material/check:", disabled=True, width="stretch")
        return
    label, icon = ("Add", ":material/add:") if is_local else ("Download", ":material/download:")
    if not st.button(label, key=key, icon=icon, width="stretch"):
        return
    with explained():
        with st.spinner("Reading" if is_local else "Downloading", show_time=True):
            carry("tasks", save_task(fetch_task(name)).name)
        st.rerun()
