"""The panel that exports a task's texts, imports vectors for them, and deletes imported vectors."""

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.access import is_shared, require_own_machine
from core.encoders import import_vectors, imported, texts_to_encode
from core.encoders.model_list import imported_table
from core.errors import InputError
from core.outputs import user_path
from core.tasks import TaskInfo, list_tasks
from core.tasks.lookup import named_reading
from pages.components.confirmation import confirmed, rerun_with_message, show_message
from pages.components.display import size_in_words, uploaded_file
from pages.components.frame import explained, plain


def imports_panel() -> None:
    """Draw the two steps of an import side by side, and the vectors that are stored below them."""
    st.markdown(
        "Compare SkipThought, InferSent, a hosted embedding service or any other encoder with the rest: "
        "take a task's texts out, and bring their vectors back."
    )
    infos = {info.name: info for info in list_tasks() if info.kind != "vectors"}
    out, back = st.columns(2, gap="large")
    with out:
        st.markdown("**1. Encode the texts**")
        info = infos[st.selectbox("Task", list(infos), key="import_task")]
        _offer_texts(info)
    with back:
        st.markdown("**2. Import the vectors**")
        _take_vectors(info)
    _list_imported()


def _offer_texts(info: TaskInfo) -> None:
    """Offer a task's texts for download, with code that encodes them in the right shape."""
    st.download_button(
        f"Download {info.rows:,} rows",
        lambda: texts_to_encode(named_reading(info.name).task),
        "texts.jsonl",
        "application/jsonl",
        icon=":material/download:",
        on_click="ignore",
    )
    if info.is_pair:
        vector = "[encode(row['text']), encode(row['text_b'])]"
    elif info.kind == "word":
        vector = "encode(row['text'], row['start'], row['end'])"
    else:
        vector = "encode(row['text'])"
    st.caption("With `encode` as your own encoder, keep the rows in their order:")
    st.code(
        "import json, numpy\n"
        "lines = open('texts.jsonl', encoding='utf-8')\n"
        f"numpy.save('vectors.npy', [\n    {vector}\n    for row in map(json.loads, lines)\n])",
    )


def _take_vectors(info: TaskInfo) -> None:
    """Draw the form that imports a file of vectors for a task."""
    with st.form("import_form", border=False):
        name = st.text_input(
            "Name of the encoder",
            key="import_name",
            placeholder="infersent",
            help="Use one name for several tasks, to compare them on that encoder.",
        )
        upload = st.file_uploader("Vectors: .npy, .npz, JSON Lines, or rows of numbers", key="import_file")
        path = "" if is_shared() else st.text_input("Or the path of the file", key="import_path").strip()
        asked = st.form_submit_button("Import", type="primary")
    if asked:
        with explained(), st.spinner("Importing"):
            encoder = _import(name, info, upload, path)
            st.success(plain(f"Every analysis now offers {encoder} for {info.name}."), icon=":material/check:")


def _import(name: str, info: TaskInfo, upload: UploadedFile | None, path: str) -> str:
    """Import the uploaded file or the one at the typed path, and return the encoder's name."""
    if (upload is None) == (not path):
        raise InputError("The vectors come from one place. Upload a file or type its path, but not both.")
    task = named_reading(info.name).task
    if upload is None:
        file = user_path(path)
        require_own_machine(file)
        return import_vectors(name, task, file)
    with uploaded_file(upload) as copy:
        return import_vectors(name, task, copy)


def _list_imported() -> None:
    show_message("imports")
    table = imported_table()
    if table.empty:
        return
    st.markdown("**Imported**")
    shown = table.assign(name="vectors:" + table["name"], bytes=table["bytes"].map(size_in_words))
    titles = {"name": "Encoder", "width": "Width", "tasks": "Tasks", "bytes": "On disk"}
    st.dataframe(shown, hide_index=True, column_config=titles)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Imported vectors", table["name"], key="import_stored", width=320)
        question = "Delete these vectors? Earlier runs keep their results, but cannot be computed again."
        if confirmed("Delete", question, "Delete vectors", {name: f"vectors:{name}"}):
            imported.delete(name)
            rerun_with_message("imports", f"Deleted vectors:{name}.")
