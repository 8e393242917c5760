from typing import Any

import streamlit as st

from core.controls import ControlsSpec
from core.controls.lists import parse_values, written
from core.controls.spec import CONTROL_FUNCTIONS, CONTROL_TASKS, CONTROLS, PUBLISHED
from core.figures.controls.names import CONTROL_NAMES, KIND_NAMES
from pages.components.display import rows_cap
from pages.components.encoder_picker import encoder_options, pick_encoders
from pages.components.task_picker import encoders_for, pick_tasks

_AXES = {
    "ranks": "Ranks",
    "depths": "Depths",
    "widths": "Widths",
    "dropouts": "Dropouts",
    "weight_decays": "Weight decays",
    "learning_rates": "Learning rates",
    "steps": "Training steps",
    "train_sizes": "Training sizes",
    "seeds": "Seeds",
}
_ONLY_FOR = {"ranks": "low_rank", "depths": "mlp", "widths": "mlp"}
_HELP = {
    "control_task": "By default a label for each word where the rows are words, else one for each example.",
    "control_function": "By default a vector for each word where the rows are words, else noise.",
    "controls": "Those that mean nothing for the task are left out. The embedding layer needs the texts encoded "
    "again if they are cached without it, and the untrained encoder doubles the time for encoding.",
}


def _usual(option: str, preset: str) -> Any:
    default = ControlsSpec.model_fields[option].default
    return PUBLISHED.get(option, default) if preset == "published" else default


def _widget(option: str, preset: str) -> dict[str, Any]:
    """The preset is in the key, so that choosing one resets every option to it."""
    return {
        "key": f"controls_{option}_{preset}",
        "help": _HELP.get(option, ControlsSpec.model_fields[option].description),
    }


def _grid(preset: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The options, and the axes as typed."""
    st.caption("Every combination is a probe. Separate values with commas; `0..9` is a range.")
    kinds = st.multiselect(
        "Kinds", KIND_NAMES, _usual("kinds", preset), format_func=KIND_NAMES.__getitem__, **_widget("kinds", preset)
    )
    typed = {
        option: st.text_input(label, written(_usual(option, preset)), **_widget(option, preset))
        for option, label in _AXES.items()
        if option not in _ONLY_FOR or _ONLY_FOR[option] in kinds
    }
    sample = st.number_input("Random sample", 1, value=None, placeholder="The whole grid", **_widget("sample", preset))
    return {"kinds": kinds, "sample": sample}, typed


def _procedure(preset: str) -> dict[str, Any]:
    name = CONTROL_NAMES.__getitem__
    options: dict[str, Any] = {
        "controls": st.multiselect(
            "Controls", CONTROLS, _usual("controls", preset), format_func=name, **_widget("controls", preset)
        )
    }
    for option, label, choices in (
        ("control_task", "Control for selectivity", CONTROL_TASKS),
        ("control_function", "Control for information gain", CONTROL_FUNCTIONS),
    ):
        index = choices.index(usual) if (usual := _usual(option, preset)) else None
        options[option] = st.selectbox(
            label, choices, index, name, placeholder="What suits the task", **_widget(option, preset)
        )
    return options | {
        "batch_size": st.number_input(
            "Batch size", 1, 4096, _usual("batch_size", preset), **_widget("batch_size", preset)
        ),
        "early_stopping": st.checkbox("Early stopping", True, **_widget("early_stopping", preset)),
        "description_length": st.checkbox("Description length", True, **_widget("description_length", preset)),
    }


def form() -> ControlsSpec:
    tasks = pick_tasks("controls_tasks", default=["question_types"], multiple=False)
    names = pick_encoders("controls_encoders")
    with st.expander("Probes"):
        preset = st.selectbox("Method", ["default", "published"], **_widget("preset", ""))
        options, typed = _grid(preset)
    with st.expander("Options"):
        options |= {"preset": preset, "max_rows": rows_cap("controls_rows")}
        reading = encoder_options("controls")
        options |= _procedure(preset)
    # Parsed last, so that a typing error leaves every widget standing.
    options |= {option: parse_values(text, _AXES[option].lower()) for option, text in typed.items()}
    spec = ControlsSpec(tasks=tasks, encoders=encoders_for(tasks, names, reading), **options)
    drawn = f" of {spec.grid_size:,}" * (spec.size < spec.grid_size)
    st.caption(f"{spec.size:,}{drawn} probe{'s' * (spec.grid_size > 1)} on each layer, each beside its controls.")
    return spec
