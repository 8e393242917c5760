from typing import Any, get_args

import streamlit as st

from core.emd import FlowSpec
from core.emd.spec import (
    DEFAULT_STUDENT,
    DEFAULT_TEACHER,
    PUBLISHED,
    AttentionDistance,
    DistanceOptions,
    HiddenDistance,
)
from core.errors import InputError
from pages.components.display import rows_cap
from pages.components.encoder_picker import carried_models, pick_encoders
from pages.components.task_picker import pick_tasks


def help_for(option: str) -> str | None:
    return FlowSpec.model_fields[option].description


def form() -> FlowSpec:
    tasks = pick_tasks("flow_tasks", default=["film_reviews"], most=2, needs_classes=False, label="Tasks, one or two")
    picked = [name for name in carried_models() if name != DEFAULT_STUDENT]
    teacher = pick_encoders("flow_teacher", multiple=False, label="Teacher", default=[*picked, DEFAULT_TEACHER][:1])
    student = pick_encoders("flow_student", multiple=False, label="Student", default=[*picked[1:], DEFAULT_STUDENT][:1])
    sentence = st.text_input(
        "A sentence of your own",
        key="flow_sentence",
        placeholder="Optional",
        help="It gets a flow and attention maps of its own, beside the task's. The first task supplies the scales.",
    ).strip()
    second = st.text_input("A second, to make a pair", key="flow_second", placeholder="Optional") if sentence else ""
    with st.expander("Options"):
        options: dict[str, Any] = {"max_rows": rows_cap("flow_rows", 500), **_distance_options()}
    if not tasks:
        raise InputError("No task is picked. Pick one, or add your own on the Tasks page.")
    if not teacher or not student:
        raise InputError("A teacher and a student are both needed. Pick them, or type their names.")
    typed = {"sentence": sentence or None, "sentence_b": second.strip() or None}
    options |= {"teacher": teacher[0], "student": student[0], **typed}
    return FlowSpec(tasks=tuple(tasks), **options)


def _distance_options() -> dict[str, Any]:
    preset = st.selectbox("Method", ["default", "published"], key="flow_preset", help=help_for("preset"))
    usual = DistanceOptions(**(PUBLISHED if preset == "published" else {}))

    def choice(label: str, option: str, choices: tuple[str, ...]) -> str:
        start = choices.index(getattr(usual, option))
        return st.selectbox(label, choices, start, key=f"flow_{option}_{preset}", help=help_for(option))

    return {
        "preset": preset,
        "hidden_distance": choice("Distance of hidden states", "hidden_distance", get_args(HiddenDistance)),
        "attention_distance": choice("Distance of attention", "attention_distance", get_args(AttentionDistance)),
        "special_tokens": st.checkbox("Special tokens", usual.special_tokens, help=help_for("special_tokens")),
        "max_length": st.number_input("Tokens, at most", 8, 512, usual.max_length, 32, help=help_for("max_length")),
    }
