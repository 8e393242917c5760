from typing import Any

import streamlit as st

from core.tasks.starters import starter_names
from core.transfer import TransferSpec
from pages.components.density.form import selection_options
from pages.components.display import rows_cap
from pages.components.encoder_picker import encoder_options, pick_encoders
from pages.components.task_picker import encoders_for, pick_tasks


def form() -> TransferSpec:
    tasks = pick_tasks("transfer_tasks", default=starter_names(), least=2)
    names = pick_encoders("transfer_encoders")
    with st.expander("Options"):
        options: dict[str, Any] = {
            "targets": st.multiselect(
                "Targets", [task.name for task in tasks], placeholder="All", help="The tasks that you want advice on."
            ),
            "target_rows": st.number_input(
                "Training rows of a target, at most",
                min_value=8,
                value=None,
                step=100,
                placeholder="All",
                help="How many labelled rows you have. Pre-training matters most when they are few.",
            ),
            "max_rows": rows_cap("transfer_rows"),
        }
        reading = encoder_options("transfer")
        options |= selection_options("transfer")
        for name, label in ("budget", "Equal budget"), ("max_dims", "Dimensions of a set, at most"):
            field = TransferSpec.model_fields[name]
            options[name] = st.number_input(label, 1, 5000, field.default, help=field.description)
    return TransferSpec(tasks=tasks, encoders=encoders_for(tasks, names, reading), **options)
