from functools import partial
from typing import cast

import streamlit as st

from core.ablate import live
from core.ablate.saved_eraser import SETTINGS, WEIGHTS
from core.ablate.spec import AblateSpec
from core.ablate.tabs import picked_removal
from core.access import is_shared
from core.figures.view import View
from core.runs.privacy import spec_to_show
from core.storage import model_to_save, zipped
from pages.components.display import file_name
from pages.components.live_box import live_box
from pages.components.run_panel import analysis_page


def type_a_sentence(view: View) -> None:
    """Show the box that answers a typed text before and after the removal on screen."""
    problem, model = live.why_no_answer(view.result), cast(AblateSpec, view.spec).model
    if problem or model is None:
        st.caption(problem)
        return
    row, is_pair = picked_removal(view), view.tables["tasks"]["is_pair"].iloc[0]
    live_box(
        partial(live.answer, view.result, row["layer"], row["method"]),
        [model],
        labels=["Type a sentence", "And the second of its pair"] if is_pair else ["Type a sentence"],
        placeholder="A sentence like those of the task",
        hint=f"See the model's answer before and after the removal at layer {row['layer']}. The first takes a moment.",
    )


def offer_eraser(view: View) -> None:
    """Show the eraser's download button and how to apply it, if this workspace holds it."""
    key = view.tables["models"]["model"].iloc[0]
    names_a_folder = is_shared() and spec_to_show(view.spec)["model"] != view.spec.model_dump(mode="json")["model"]
    if view.result.about.imported or names_a_folder or not (key.isalnum() and model_to_save(key).is_dir()):
        st.caption("The eraser can be downloaded where the run was made.")
        return
    name = file_name(f"eraser-{view.tables['eraser']['concept'].iloc[0]}.zip")
    content = partial(zipped, model_to_save(key), SETTINGS, WEIGHTS)
    st.download_button(
        "Download the eraser", content, name, key=key, type="primary", icon=":material/download:", on_click="ignore"
    )
    st.code("encoderscope erase ERASER.zip vectors.npy --out erased.npy", language="bash", wrap_lines=True)
    st.code('es.load_eraser("ERASER.zip")(vectors)', language="python", wrap_lines=True)


analysis_page("ablate", extras={"Read against used": type_a_sentence, "Eraser": offer_eraser})
