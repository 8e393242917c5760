"""The Distil page. To the shared form it adds unlabelled files and label matches, and it saves a student."""

from dataclasses import replace
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.access import is_shared
from core.emd import save_student
from core.emd.distil.findings import training_name
from core.emd.distil.summary import chosen_training, rows_of_training, students_of
from core.emd.distil.unlabelled import UnlabelledRef, open_upload
from core.encoders import model_list
from core.errors import InputError
from core.figures.view import View
from core.storage import workspace
from core.tasks.reading import counted
from core.warnings import WarningRecord, collecting_warnings
from pages.components import address
from pages.components.display import offer_to_save, uploaded_file
from pages.components.form import EDIT, Form, upload_key
from pages.components.frame import plain
from pages.components.label_file import offer_to_label
from pages.components.run_panel import analysis_page


def pair_labels(form: Form) -> None:
    """Ask for matches between the task's labels and the teacher's, which are typed as in 1=POSITIVE."""
    pairs = ["=".join(pair) for pair in form.usual("teacher_label")]
    typed = address.value_of(EDIT + "teacher_label", replace(form.options["teacher_label"], choices={}, widget="open"))
    form.ask("teacher_label", default=pairs, choices={pair: pair for pair in [*pairs, *typed]}, widget="open")


@st.cache_data(max_entries=16, show_spinner="Reading the texts")
def _uploaded(file_id: str, home: str, _upload: UploadedFile) -> tuple[UnlabelledRef, list[WarningRecord]]:
    """Read an upload into the workspace. The first two arguments are only the key of Streamlit's cache."""
    with uploaded_file(_upload) as path, collecting_warnings() as warnings:
        return open_upload(path), warnings


def upload_unlabelled(form: Form) -> None:
    """Ask for files of unlabelled text. Those of the result on screen stay in use until they are unticked."""
    option, key, files = form.options["unlabelled"], upload_key("unlabelled"), []
    uploads = st.file_uploader(option.title, accept_multiple_files=True, key=key, help=option.help)
    for position, file in enumerate(form.usual("unlabelled")):
        if not file.is_stored():
            st.caption(f"{plain(file.name)} is not in this workspace, so a new run goes without it.")
        elif not st.checkbox(f"{plain(file.name)}: {counted(file.rows, 'row')}", True, key=f"{key}_{position}"):
            continue
        files.append(file)
    try:
        for file, warnings in (_uploaded(upload.file_id, str(workspace()), upload) for upload in uploads):
            files.append(file)
            st.caption(plain(" ".join([f"{file.name}: {counted(file.rows, 'row')}.", *warnings])))
    except InputError as error:
        form.problem = error
    form.give("unlabelled", tuple(files))


def lay_out(form: Form) -> None:
    """Draw the form."""
    form.lay_out({"teacher_label": pair_labels, "unlabelled": upload_unlabelled})
    # A new run goes without the files that this workspace lacks. An untouched form stands for the result on screen.
    if form.edits:
        form.give("unlabelled", tuple(file for file in form.value("unlabelled") if file.is_stored()))


def save_a_student(view: View) -> None:
    """Offer to save one of the trained students to a folder, and to label a file with it."""
    tables = view.tables
    if "models" not in tables or view.result.about.imported or is_shared():
        return
    students = students_of(tables["summary"]).itertuples()
    best = [chosen_training(tables["trainings"], row.method, architecture=row.architecture) for row in students]
    choices = {training_name(training): training for training in best if training is not None}
    if not choices:
        return
    st.subheader("Save a student", anchor=False)
    default = training_name(chosen_training(tables["trainings"]))
    help = "For each method, the seed was chosen on the validation set."
    chosen = choices[view.pick("student", "Student to save", choices.keys(), default, help=help)]

    def save(folder: Path) -> Path:
        saved = save_student(tables, folder, method=chosen["method"], architecture=chosen["architecture"])
        return Path(model_list.add(str(saved)))

    key = rows_of_training(tables["models"], chosen)["model"].iloc[0]
    offer_to_save(view.result, "Save", f"{chosen['layers']}-layers-{chosen['method']}-{key[:6]}", save)
    offer_to_label(view.result, key)


analysis_page("distil", lay_out, {"Quality": save_a_student})
