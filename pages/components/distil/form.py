from typing import Any

import streamlit as st

from core.analysis import TaskRef
from core.emd import DistilSpec
from core.emd.distil.checks import check_spec
from core.emd.distil.jobs import classifier_labels
from core.emd.distil.spec import METHODS, PUBLISHED
from core.emd.spec import DEFAULT_STUDENT, DEFAULT_TEACHER, check_model, shape_of
from core.encoders import Encoder, resolve_encoders
from core.errors import InputError
from core.figures.distil.words import MEASURE_NAMES, METHOD_NAMES
from pages.components.display import rows_cap
from pages.components.encoder_picker import pick_encoders
from pages.components.frame import plain
from pages.components.task_picker import pick_tasks

_METHODS_HELP = (
    "**EMD** lets every student layer learn from every teacher layer, and renews the layers' weights as it goes. "
    "**Skip** pairs each with every M/N-th teacher layer, and **Last** with the final ones. **Predictions only** uses "
    "no layers, and **No teacher** only the task's labels, though a student cut from the teacher still starts from it. "
    "The first one picked is compared with the others."
)
_MOST_LABELS_TO_PAIR = 20
# Three epochs of a small task end before a student has left the base rate.
_ROWS_TO_LEARN_FROM = 2000


def form() -> DistilSpec:
    task = pick_tasks("distil_task", default=["film_reviews"], multiple=False, needs_classes=False)[0]
    teacher = _model("Teacher", DEFAULT_TEACHER)
    labels = classifier_labels(teacher)
    st.caption(f"A classifier with {len(labels)} outputs." if labels else "An encoder: it is fine-tuned first.")
    is_own = st.toggle("Student from the teacher's own layers", key="distil_own")
    student = None if is_own else _model("Student", DEFAULT_STUDENT)
    deepest = min(shape_of(model).layers for model in (teacher, student or teacher))
    depths = st.multiselect(
        "Student layers",
        range(1, deepest + 1),
        [max(1, deepest // 3) if is_own else deepest],
        key=f"distil_layers_{is_own}_{deepest}",
        help="The student is cut to this depth. Pick several to see how quality trades against speed.",
    )
    published = st.session_state.get("distil_preset") == "published"
    methods = st.multiselect(
        "Methods",
        METHODS,
        PUBLISHED["methods"] if published else ["emd"],
        METHOD_NAMES.__getitem__,
        key=f"distil_methods_{published}",
        help=_METHODS_HELP,
    )
    with st.expander("Options"):
        options = _budget(task) | _teaching(task, labels)
    if not depths or not methods:
        raise InputError("A student needs a depth and a method. Pick at least one of each.")
    options |= {"student_layers": depths, "methods": methods}
    check_spec(spec := DistilSpec(task=task, teacher=teacher, student=student, **options))
    return spec


def _model(role: str, default: str) -> Encoder:
    if not (names := pick_encoders(f"distil_{role.lower()}", multiple=False, label=role, default=[default])):
        raise InputError(f"No {role.lower()} is picked. Pick one, or type its name.")
    check_model(role.lower(), model := resolve_encoders(names)[0])
    return model


def _help(option: str) -> str | None:
    return DistilSpec.model_fields[option].description


def _budget(task: TaskRef) -> dict[str, Any]:
    preset = st.selectbox("Settings", ["default", "published"], key="distil_preset", help=_help("preset"))

    def number(label: str, option: str, least: float, **more: Any) -> dict[str, Any]:
        usual = (PUBLISHED if preset == "published" else {}).get(option, DistilSpec.model_fields[option].default)
        key = f"distil_{option}_{preset}"
        return {option: st.number_input(label, least, value=usual, key=key, help=_help(option), **more)}

    epochs = min(max(3, _ROWS_TO_LEARN_FROM // max(1, int(task.load().in_split("train").sum()))), 20)
    measures = list(MEASURE_NAMES)[3:] if task.load().is_regression else list(MEASURE_NAMES)[:3]
    return {
        "preset": preset,
        "max_rows": rows_cap("distil_rows"),
        "epochs": st.number_input("Epochs", 1, value=epochs, key=f"distil_epochs_{epochs}", help=_help("epochs")),
        **number("Seeds", "seeds", 1),
        "measure": st.selectbox("Measure", measures, 0, MEASURE_NAMES.__getitem__, help=_help("measure")),
        "keep": st.selectbox("Layers that a cut keeps", ["first", "spread"], key="distil_keep", help=_help("keep")),
        **number("Learning rate", "learning_rate", 0.0, step=1e-5, format="%.6f", placeholder="By the model's width"),
        **number("Batch size", "batch_size", 1, step=8),
        **number("Beta", "beta", 0.0, step=0.005, format="%.3f"),
        **number("Temperature", "temperature", 0.1, step=1.0),
        **number("Tau", "tau", 0.01, step=1.0),
        **number("Tokens, at most", "max_length", 8, step=32),
        "mixed_precision": st.checkbox("Mixed precision", key="distil_precision", help=_help("mixed_precision")),
    }


def _teaching(task: TaskRef, labels: list[str] | None) -> dict[str, Any]:
    """How the teacher comes to know the task: by fine-tuning, or by the labels that it has."""
    if not labels or st.checkbox("Fine-tune the teacher first", key="distil_tune", help=_help("fine_tune_teacher")):
        epochs = st.number_input("Teacher's epochs", 1, value=3, key="distil_tuning", help=_help("teacher_epochs"))
        return {"fine_tune_teacher": bool(labels), "teacher_epochs": epochs}
    classes = task.load().classes
    if len(classes) != len(labels) or len(labels) > _MOST_LABELS_TO_PAIR:
        return {}
    pairs = [
        (name, st.selectbox(f"Teacher's label for {plain(name)}", labels, None, placeholder="Matched for you"))
        for name in classes
    ]
    return {"teacher_labels": [pair for pair in pairs if pair[1] is not None]}
