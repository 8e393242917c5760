from dataclasses import replace
from pathlib import Path

import streamlit as st

from core.access import is_shared
from core.emd import save_student
from core.emd.distil.spec import TEACHER
from core.emd.distil.summary import chosen_training, lines_of
from core.encoders import model_list
from core.figures.distil.findings import training_name
from core.figures.view import View
from pages.components import address
from pages.components.display import offer_to_save
from pages.components.form import EDIT, Form
from pages.components.run_panel import analysis_page


def pair_labels(form: Form) -> None:
    pairs = ["=".join(pair) for pair in form.usual("teacher_label")]
    typed = address.value_of(EDIT + "teacher_label", replace(form.options["teacher_label"], choices={}, widget="open"))
    form.ask("teacher_label", default=pairs, choices={pair: pair for pair in [*pairs, *typed]}, widget="open")


def save_a_student(view: View) -> None:
    if "models" not in (tables := view.tables) or view.result.about.imported or is_shared():
        return
    students = tables["summary"][tables["summary"]["method"] != TEACHER]
    best = [chosen_training(tables["trainings"], line.method, line.layers) for line in students.itertuples()]
    choices = {training_name(each): each for each in best if each is not None}
    st.subheader("Save a student", anchor=False)
    usual, help = training_name(chosen_training(tables["trainings"])), "Of each method's seeds, the best on dev."
    chosen = choices[view.pick("student", "Student to save", choices.keys(), usual, help=help)]

    def save(folder: Path) -> Path:
        return Path(model_list.add(str(save_student(tables, folder, method=chosen["method"], layers=chosen["layers"]))))

    key = lines_of(tables["models"], chosen)["model"].iloc[0]
    offer_to_save(view.result, "Save", f"{chosen['layers']}-layers-{chosen['method']}-{key[:6]}", save)


analysis_page("distil", lambda form: form.lay_out({"teacher_label": pair_labels}), {"Quality": save_a_student})
