from dataclasses import replace
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.access import is_shared
from core.emd import save_student
from core.emd.distil.findings import training_name
from core.emd.distil.summary import chosen_training, lines_of, students_of, with_architectures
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
from pages.components.run_panel import analysis_page


def pair_labels(form: Form) -> None:
    pairs = ["=".join(pair) for pair in form.usual("teacher_label")]
    typed = address.value_of(EDIT + "teacher_label", replace(form.options["teacher_label"], choices={}, widget="open"))
    form.ask("teacher_label", default=pairs, choices={pair: pair for pair in [*pairs, *typed]}, widget="open")


@st.cache_data(max_entries=16, show_spinner="Reading the texts")
def _uploaded(file_id: str, home: str, _upload: UploadedFile) -> tuple[UnlabelledRef, list[WarningRecord]]:
    with uploaded_file(_upload) as path, collecting_warnings() as warnings:
        return open_upload(path), warnings


def upload_unlabelled(form: Form) -> None:
    """The files of the result on screen stay in use until they are unticked."""
    option, key, files = form.options["unlabelled"], upload_key("unlabelled"), []
    uploads = st.file_uploader(option.title, accept_multiple_files=True, key=key, help=option.help)
    for place, file in enumerate(form.usual("unlabelled")):
        if not file.is_stored():
            st.caption(f"{plain(file.name)} is not in this workspace, so a new run goes without it.")
        elif not st.checkbox(f"{plain(file.name)}: {counted(file.rows, 'row')}", True, key=f"{key}_{place}"):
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
    form.lay_out({"teacher_label": pair_labels, "unlabelled": upload_unlabelled})
    # Only once something is edited, since an untouched form stands for the result on screen.
    if form.edits:
        form.give("unlabelled", tuple(file for file in form.value("unlabelled") if file.is_stored()))


def save_a_student(view: View) -> None:
    if "models" not in (tables := with_architectures(view.tables)) or view.result.about.imported or is_shared():
        return
    students = students_of(tables["summary"]).itertuples()
    best = [chosen_training(tables["trainings"], line.method, architecture=line.architecture) for line in students]
    if not (choices := {training_name(each): each for each in best if each is not None}):
        return
    st.subheader("Save a student", anchor=False)
    usual, help = training_name(chosen_training(tables["trainings"])), "Of each method's seeds, the best on dev."
    chosen = choices[view.pick("student", "Student to save", choices.keys(), usual, help=help)]

    def save(folder: Path) -> Path:
        saved = save_student(tables, folder, method=chosen["method"], architecture=chosen["architecture"])
        return Path(model_list.add(str(saved)))

    key = lines_of(tables["models"], chosen)["model"].iloc[0]
    offer_to_save(view.result, "Save", f"{chosen['layers']}-layers-{chosen['method']}-{key[:6]}", save)


analysis_page("distil", lay_out, {"Quality": save_a_student})
