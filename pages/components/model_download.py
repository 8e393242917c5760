"""The button that downloads a model which a run trained."""

import streamlit as st

from core.runs import Result
from core.storage import model_to_save, zipped


def offer_to_download(result: Result, label: str, name: str, key: str) -> None:
    """Draw a button for a zip of the workspace's model with this key. An imported run has no model, and gets none."""
    if result.about.imported or not (folder := model_to_save(key)).is_dir():
        return
    st.download_button(
        label,
        lambda: zipped(folder, *sorted(file.name for file in folder.iterdir() if file.is_file())),
        f"{name}.zip",
        # A download is fetched by its button's key, so the key must change with the model on screen.
        key=key,
        icon=":material/download:",
        on_click="ignore",
    )
