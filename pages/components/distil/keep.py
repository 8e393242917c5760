"""Take a student out of the workspace."""

from pathlib import Path

import streamlit as st

from core.access import is_read_only, is_shared
from core.emd import save_student
from core.emd.distil.spec import TEACHER
from core.emd.distil.summary import chosen_training, lines_of
from core.encoders import model_list
from core.figures.distil.words import training_name
from core.runs import Result
from core.storage import workspace
from pages.components.frame import explained, plain


def offer_to_keep(result: Result) -> None:
    """Visitors of a shared dashboard may name no folder, and an imported run brings no model."""
    tables = result.tables
    if is_read_only() or is_shared() or result.about.imported or "models" not in tables:
        return
    students = tables["summary"][tables["summary"]["method"] != TEACHER]
    best = [chosen_training(tables["trainings"], line.method, line.layers) for line in students.itertuples()]
    choices = {training_name(each): each for each in best if each is not None}
    with st.expander("Save a student", icon=":material/save:", expanded=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            names, usual = list(choices), training_name(chosen_training(tables["trainings"]))
            hint = "Of each method's seeds, the one that is best on dev."
            chosen = choices[st.selectbox("Student", names, names.index(usual), help=hint, width=300)]
            key = lines_of(tables["models"], chosen)["model"].iloc[0]
            start = workspace() / "saved_models" / f"{chosen['layers']}-layers-{chosen['method']}-{key[:6]}"
            folder = st.text_input("A new or empty folder", str(start), key=f"distil_folder_{key}").strip()
            pressed = st.button("Save", disabled=not folder)
        if pressed:
            with explained():
                saved = save_student(tables, Path(folder), method=chosen["method"], layers=chosen["layers"])
                model_list.add(str(saved))
                st.success(f"Saved in {plain(saved)}. Transformers loads it, and every page offers it as an encoder.")
