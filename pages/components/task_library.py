"""The tab "Your tasks": the stored and starter tasks, and the place to add one."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from core.tasks import TaskInfo, delete_task, list_tasks, save_task
from core.tasks.lookup import named_reading
from core.tasks.reading import Reading, counted, labels_in_words
from core.tasks.store import stored_tasks
from pages.components.confirmation import confirmed, rerun_with_message, show_message
from pages.components.display import wrapping_columns
from pages.components.frame import explained, link_to, plain
from pages.components.task_upload import remembered, saved, source_widgets, upload_panel
from pages.components.task_view import kind_in_words, show_health, show_preview, show_warnings, summary


def library_panel() -> None:
    """Draw the list of tasks beside the uploader. While a file is being added, its preview takes the list's place."""
    _next_step()
    infos = {info.name: info for info in list_tasks()}
    left, right = wrapping_columns([3, 2], "task_library", least=320, gap="large")
    with right:
        source = source_widgets()
    if source:
        upload_panel(source, preview_place=left, save_place=right)
        return
    with left:
        _listing(list(infos.values()))
    st.divider()
    if infos:
        _browse(infos)


def _next_step() -> None:
    """Say what was just done. After a task was saved, also link to the analyses that people start with."""
    with st.container():
        just_saved = st.session_state.pop("task_just_saved", False)
        show_message("task")
        if just_saved:
            with st.container(horizontal=True):
                link_to("Compare", "Next: find the best encoder for it")
                link_to("Density", "Or see how few dimensions carry it")


def _listing(infos: list[TaskInfo]) -> None:
    """Draw the table of tasks, and a warning for each stored entry that is damaged."""
    stored = sum(info.origin == "stored" for info in infos)
    starters = counted(len(infos) - stored, "starter task")
    st.markdown(f"**{counted(len(infos), 'task')} to analyse**: {stored} of yours, and {starters}.")
    table = pd.DataFrame(
        {
            "Task": info.name,
            "Kind": kind_in_words(info.kind, info.is_pair),
            "Rows": info.rows,
            "Labels": labels_in_words(info),
            "Origin": "yours" if info.origin == "stored" else "starter (model-written)",
        }
        for info in infos
    )
    rows = st.column_config.NumberColumn(format="localized")
    st.dataframe(table, hide_index=True, column_config={"Rows": rows}, height=38 + 35 * min(len(infos), 7))
    for problem in stored_tasks()[1]:
        st.warning(plain(problem), icon=":material/warning:")


def _browse(infos: dict[str, TaskInfo]) -> None:
    """Let the user pick a task to look at or to delete."""
    wanted = st.session_state.pop("task_to_show", None)
    if wanted in infos:
        st.session_state["task_shown"] = wanted
    with st.container(horizontal=True, vertical_alignment="bottom"):
        info = infos[st.selectbox("Look at", list(infos), key="task_shown", width=420)]
        question = "Remove this task from the list? Earlier runs keep their results."
        if info.origin == "stored" and confirmed("Delete", question, "Delete task", {info.name: info.name}):
            delete_task(info.name)
            rerun_with_message("task", f"Deleted {info.name}.")
    reading = remembered("stored", (info.name, info.digest, info.provenance), lambda: named_reading(info.name))
    st.markdown(summary(reading.task))
    if info.note:
        st.caption(plain(info.note))
    show_warnings(reading, expanded=False)
    if reading.task.is_regression:
        _offer_bins(reading)
    show_preview(reading.task)
    show_health(reading)


def _offer_bins(reading: Reading) -> None:
    """Offer to save a copy of a regression task with its scores binned into classes."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bins = st.number_input(
            "Bin the scores into classes",
            2,
            100,
            3,
            key="task_copy_bins",
            width=200,
            help="Transfer needs classes. Each bin gets about the same number of training rows.",
        )
        asked = st.button("Save a binned copy", key="task_save_binned")
    if asked:
        with explained():
            copy = reading.binned(bins)
            task = replace(copy.task, name=f"{copy.task.name}_{bins}_bins")
            saved(save_task(task, copy.warnings, dropped=copy.dropped))
