"""A form's choice of tasks, with an upload for texts without labels. The library holds only labelled tasks."""

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.analysis import TaskRef
from core.storage import workspace
from core.tasks import ReadOptions
from core.tasks.unlabelled import read_unlabelled
from core.warnings import collecting_warnings
from pages.components.display import uploaded_file
from pages.components.form import Form, upload_key


def task_or_file(name: str, form: Form) -> None:
    """Draw the picker of the option `name`, and an uploader whose file takes the place of what is picked."""
    picker = st.container()
    with st.expander("Texts without labels"):
        upload = st.file_uploader("A table, or a text on each line", key=upload_key(f"{name}_without_labels"))
    if upload is None:
        with picker:
            form.ask(name)
    else:
        picker.caption("The uploaded file takes the place of a task.")
        form.give_task(name, _pinned(upload.file_id, str(workspace()), upload))


@st.cache_resource(max_entries=8, show_spinner="Reading the file")
def _pinned(file_id: str, home: str, _upload: UploadedFile) -> TaskRef:
    with uploaded_file(_upload) as path, collecting_warnings():
        return TaskRef.of(read_unlabelled(path, ReadOptions()).task)
