"""The button that downloads a model which a run trained."""

import streamlit as st

from core.runs import Result
from core.storage import model_to_save, zipped


def offer_to_download(
    result: Result, label: str, name: str, key: str, *, help: str | None = None, is_primary: bool = False
) -> None:
    """Draw a button for a zip of the workspace's model with this key. An imported run has no model, and gets none."""
    if result.about.imported:
        return
    folder = model_to_save(key)
    if not folder.is_dir():
        return

    def content() -> bytes:
        files = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        return zipped(folder, *sorted(files))

    st.download_button(
        label,
        content,
        f"{name}.zip",
        # A download is fetched by its button's key, so the key must change with the model on screen.
        key=key,
        type="primary" if is_primary else "secondary",
        icon=":material/download:",
        on_click="ignore",
        help=help,
    )
