from typing import Any

import streamlit as st

from core.density import DensitySpec
from core.density.spec import BASELINES, DensityOptions
from core.figures.density.curves import BASELINE_NAMES
from pages.components.display import rows_cap
from pages.components.encoder_picker import encoder_options, pick_encoders
from pages.components.task_picker import encoders_for, pick_tasks


def _help(option: str) -> str | None:
    return DensityOptions.model_fields[option].description


def selection_options(key: str) -> dict[str, Any]:
    """How condensed sets are found. Transfer asks the same."""
    preset = st.selectbox("Method", ["default", "published"], key=f"{key}_preset", help=_help("preset"))
    pair_models = ["products", "bilinear"][:: -1 if preset == "published" else 1]
    return {
        "preset": preset,
        "retention": st.slider("Retention ratio", 0.5, 1.0, 0.8, 0.01, key=f"{key}_alpha", help=_help("retention")),
        "pair_model": st.selectbox("Model for pairs", pair_models, key=f"{key}_{preset}", help=_help("pair_model")),
    }


def form() -> DensitySpec:
    tasks = pick_tasks("density_tasks", default=["film_reviews", "news_topics", "question_types"])
    names = pick_encoders("density_encoders")
    with st.expander("Options"):
        options: dict[str, Any] = {"max_rows": rows_cap("density_rows")}
        reading = encoder_options("density")
        options |= selection_options("density")
        usual = DensityOptions(preset=options["preset"])
        options |= {
            "max_dims": st.number_input("Dimensions, at most", 1, 5000, usual.max_dims, help=_help("max_dims")),
            "stop_at_retention": st.checkbox("Stop at the retention ratio", help=_help("stop_at_retention")),
            "baselines": st.multiselect(
                "Baselines",
                BASELINES,
                usual.baselines,
                format_func=BASELINE_NAMES.__getitem__,
                help="The untrained encoder doubles the time for encoding.",
            ),
            "resamples": st.number_input("Resamples", 0, 1000, usual.resamples, help=_help("resamples")),
        }
    return DensitySpec(tasks=tasks, encoders=encoders_for(tasks, names, reading), **options)
