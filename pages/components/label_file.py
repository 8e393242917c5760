"""Upload a file, label it with a model that a run trained, and download it with the answers."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.api.saved_models import load_labeller
from core.density.labeller import answer_columns
from core.figures.export import to_csv
from core.progress import listening
from core.runs import Result
from core.storage import model_to_save
from core.tasks.formats.plain_texts import TextColumnError
from core.tasks.reading import counted
from core.warnings import collecting_warnings
from pages.components.display import file_name, uploaded_file
from pages.components.frame import explained, plain

_ROWS_SHOWN, _ROWS_IN_VIEW = 1000, 6
_LATEST = "labelled_file"


class _Labelled(NamedTuple):
    table: pd.DataFrame
    warnings: list[str]


def offer_to_label(result: Result, key: str) -> None:
    """Draw an uploader, and label its file with the probe or student that the workspace holds under `key`.

    Nothing is drawn for an imported result, or on a read-only dashboard. The file is not stored.
    """
    if result.about.imported or not (key.isalnum() and model_to_save(key).is_dir()):
        return
    upload = st.file_uploader(
        "Label a file of your own",
        key=f"label_{key}",
        help="Any table of texts, or a text on each line. You get it back with the answers added, and it is not kept.",
    )
    if not upload:
        return
    with explained():
        outcome = _label(upload, key, {})
        if isinstance(outcome, TextColumnError):
            columns = _ask_for_columns(outcome, f"{key}_{upload.file_id}")
            if not columns:
                return
            outcome = _label(upload, key, columns)
        if isinstance(outcome, TextColumnError):
            st.info("Pick two different columns.")
        else:
            _show(outcome, upload, key)


def _label(upload: UploadedFile, key: str, columns: dict[str, str]) -> _Labelled | TextColumnError:
    """Return the labelled file, or the question which columns to read. The session remembers its latest file."""
    source, outcomes = st.session_state.get(_LATEST, (None, {}))
    if source != (upload.file_id, key):
        outcomes = {}
        st.session_state[_LATEST] = (upload.file_id, key), outcomes
    choice = tuple(columns.values())
    if choice not in outcomes:
        bar = st.progress(0.0, "Loading the model")

        def show_progress(fraction: float, message: str) -> None:
            bar.progress(min(fraction, 1.0), plain(message))

        try:
            with (
                uploaded_file(upload) as path,
                collecting_warnings() as warnings,
                listening(show_progress),
            ):
                table = load_labeller(model_to_save(key)).predict_file(path, **columns)
            outcomes[choice] = _Labelled(table, list(warnings))
        except TextColumnError as question:
            outcomes[choice] = question
        finally:
            bar.empty()
    return outcomes[choice]


def _ask_for_columns(question: TextColumnError, key: str) -> dict[str, str] | None:
    """Draw a picker for each text that the model reads, and return the reading options once all are picked."""
    titles = {"text": "First text", "text_b": "Second text"} if question.is_pair else {"text": "Column to label"}
    st.caption("It is not clear which column holds the texts.")
    with st.container(horizontal=True):
        picked = {
            option: st.selectbox(title, question.columns, None, key=f"label_{option}_{key}", width=260)
            for option, title in titles.items()
        }
    chosen = {option: column for option, column in picked.items() if column}
    return chosen if len(chosen) == len(titles) else None


def _show(labelled: _Labelled, upload: UploadedFile, key: str) -> None:
    """Draw the first rows of a labelled file, its warnings, and the button that downloads it."""
    table = labelled.table
    for warning in labelled.warnings:
        st.caption(f":material/info: {plain(warning)}")
    # The answer comes first, since a wide file would push it out of view.
    answer = answer_columns(table)[0]
    order = [answer, *(name for name in list(table)[1:] if name != answer)]
    height: Any = "content" if len(table) <= _ROWS_IN_VIEW else 38 + 35 * _ROWS_IN_VIEW
    st.dataframe(table.head(_ROWS_SHOWN), hide_index=True, column_order=order, height=height, placeholder="–")
    st.download_button(
        f"Download {counted(len(table), 'row')} with their answers",
        lambda: to_csv(table),
        file_name(f"{Path(upload.name).stem}-labelled.csv"),
        "text/csv",
        key=f"labelled_{key}_{upload.file_id}",
        icon=":material/download:",
        on_click="ignore",
    )
