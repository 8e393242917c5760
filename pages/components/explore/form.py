"""Explore's form, which also takes a file of texts without labels. The library of tasks holds labelled ones alone."""

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.analysis import TaskRef
from core.storage import workspace
from core.tasks import ReadOptions
from core.tasks.unlabelled import read_unlabelled
from core.warnings import collecting_warnings
from pages.components.display import uploaded_file
from pages.components.form import Form, upload_key


def lay_out(form: Form) -> None:
    """Draw the form. An uploaded file takes the place of the picked tasks."""
    form.lay_out({"tasks": _tasks_or_file})


def _tasks_or_file(form: Form) -> None:
    picker = st.container()
    with st.expander("Texts without labels"):
        upload = st.file_uploader("A table, or a text on each line", key=upload_key("unlabelled"))
    if upload is None:
        with picker:
            form.ask("tasks")
        return
    picker.caption("The uploaded file is mapped in place of a task.")
    refs = [_pinned(upload.file_id, str(workspace()), upload)]
    form.give("tasks", refs)
    # The form would look for a task of this name in the library.
    form.tasks = lambda name: refs  # type: ignore[method-assign]


@st.cache_resource(max_entries=8, show_spinner="Reading the file")
def _pinned(file_id: str, home: str, _upload: UploadedFile) -> TaskRef:
    with uploaded_file(_upload) as path, collecting_warnings():
        return TaskRef.of(read_unlabelled(path, ReadOptions()).task)
