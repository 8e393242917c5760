"""Add a task on the Tasks page: upload its files, choose its columns, and save it."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.access import is_shared, require_own_machine
from core.analysis.options import options_of
from core.errors import InputError
from core.outputs import user_path
from core.storage import fingerprint
from core.tasks import Reading, ReadOptions, Task, TaskInfo, list_tasks, read_task, save_task
from core.tasks.formats.delimited import SEPARATORS
from core.tasks.from_files import default_name
from core.tasks.reading import ChoiceError
from core.tasks.splits import SPLIT_WORDS
from pages.components.display import changed_at, file_name, wrapping_columns
from pages.components.frame import explained, plain
from pages.components.pickers import carry
from pages.components.task_view import clipped, show_health, show_preview, show_warnings, summary

Source = Sequence[UploadedFile] | str
"""Uploads, or a path on this machine."""
T = TypeVar("T")

_AUTOMATIC = "Automatic"
_ROLES = {"text": "Text", "text_b": "Second text", "label": "Label", "split_column": "Split column"}


def source_widgets() -> Source:
    """Draw the uploader and, on the user's own machine, a field for a path. Return what was given."""
    saves = st.session_state.get("task_saves", 0)
    uploads = st.file_uploader(
        "**Add a task**: one file, or its train, dev and test files together",
        accept_multiple_files=True,
        key="task_files",
        # An uploader has no way to be emptied, but a new size limit makes it a new widget under the same key.
        max_upload_size=st.get_option("server.maxUploadSize") - saves % 2,
    )
    st.caption(
        "CSV, TSV, Excel, JSON, JSON Lines, Parquet, fastText, CoNLL, CoNLL-U or .npz; plain, gzipped or in a zip."
    )
    if is_shared():
        return uploads
    typed = st.text_input("Or the path of a file or folder", key=f"task_path_{saves}", disabled=bool(uploads))
    if uploads or not typed.strip():
        return uploads
    return str(user_path(typed))


def saved(info: TaskInfo) -> None:
    """Empty the form, and show the task that was just stored."""
    state = st.session_state
    state["task_saves"] = state.get("task_saves", 0) + 1
    state["task_message"] = f"Saved {info.name}. The analysis pages now start with it."
    state["task_to_show"] = info.name
    state["task_just_saved"] = True
    carry("tasks", info.name)
    state.pop("task_memory", None)
    st.rerun()


def remembered(slot: str, key: Hashable, compute: Callable[[], T]) -> T:
    """Return `compute()`, which is called again only when the slot's key changes.

    This keeps one result for each slot and session, where a cache would keep every large file that was tried.
    """
    memory = st.session_state.setdefault("task_memory", {})
    if slot not in memory or memory[slot][0] != key:
        memory.pop(slot, None)
        with st.spinner("Reading", show_time=True):
            memory[slot] = (key, compute())
    return memory[slot][1]


def upload_panel(source: Source, *, preview_place: DeltaGenerator, save_place: DeltaGenerator) -> None:
    """Read the source, and draw it with the controls to correct and save it.

    Args:
        source: What `source_widgets` returned.
        preview_place: Where the summary, the choice of columns and the first rows go.
        save_place: Where the name and the button go, so that they are in view beside the preview.
    """
    if isinstance(source, str):
        require_own_machine(source)
    identity = _identity(source)
    finding, choices, preview = (preview_place.container() for _ in range(3))
    reading = read_with_choices(source, finding, choices, _file_options(identity))
    if reading is None:
        return
    with save_place, explained():
        reading = _save_row(reading, identity)
    finding.markdown(summary(reading.task))
    with preview:
        show_preview(reading.task)
    show_warnings(reading, expanded=True)
    if not reading.preview.empty:
        with st.expander("The file's first rows, with all columns and line numbers"):
            st.dataframe(clipped(reading.preview), width="stretch")
    show_health(reading)


def read_with_choices(
    source: Source, error_place: DeltaGenerator, choices_place: DeltaGenerator, options: ReadOptions | None = None
) -> Reading | None:
    """Read the source, and draw a picker for each of its columns. If it cannot be read, say why and return None."""
    identity, options = _identity(source), options or ReadOptions()
    guess = remembered("guess", (identity, options), lambda: _read(source, options))
    with choices_place:
        changes = _column_choices(guess, identity)
    chosen = options.model_copy(update=changes)
    reading = remembered("chosen", (identity, chosen), lambda: _read(source, chosen)) if changes else guess
    if isinstance(reading, Reading):
        st.session_state["task_memory"]["source"] = source, chosen
        return reading
    error_place.error(plain(reading), icon=":material/error:")
    if isinstance(reading, ChoiceError):
        choices_place.dataframe(clipped(reading.preview), width="stretch", height=250)
    return None


def keep_source(task: Task) -> None:
    """Keep the single file that the task was just read from, so that Explore can give it back with corrected labels."""
    from core.explore.source_file import keep_upload

    source, options = st.session_state["task_memory"]["source"]
    if task.vectors is not None:
        return
    if not isinstance(source, str) and len(source) == 1:
        keep_upload(task, "".join(Path(file_name(source[0].name)).suffixes[-2:]), source[0].getvalue(), options)
    elif isinstance(source, str) and Path(source).is_file():
        keep_upload(task, "".join(Path(source).suffixes[-2:]), Path(source).read_bytes(), options)


def _identity(source: Source) -> str:
    """Return a key that changes with the uploads, or when the file at the path is changed."""
    return fingerprint(changed_at(source) if isinstance(source, str) else [file.file_id for file in source])


def _read(source: Source, options: ReadOptions) -> Reading | InputError:
    """Return the reading of the uploads or the path, or the error that it gave, so that either can be remembered."""
    try:
        if isinstance(source, str):
            return read_task(source, options)
        with TemporaryDirectory() as scratch:
            folder = Path(scratch, "The upload")
            folder.mkdir()
            for upload in source:
                path = folder / file_name(upload.name)
                if path.exists():
                    raise InputError(f"Two of the files are called {upload.name}. Add one task at a time.")
                path.write_bytes(upload.getvalue())
            return read_task(path if len(source) == 1 else folder, options, name=_name(source))
    except InputError as error:
        return error.with_traceback(None)


def _name(uploads: Sequence[UploadedFile]) -> str:
    """Return what the files' names say besides their split, such as "reviews" for reviews_train.csv."""
    stem = default_name(uploads[0].name, is_folder=False)
    if len(uploads) == 1:
        return stem
    return "_".join(word for word in re.split(r"[\W_]+", stem) if word.casefold() not in SPLIT_WORDS) or "my_task"


def _file_options(identity: str) -> ReadOptions:
    """Draw a widget for each reading option except the columns and the bins, and return their values."""
    options = [each for name, each in options_of(ReadOptions).items() if name not in (*_ROLES, "bins")]
    given: dict[str, Any] = {}
    with st.expander("Reading options"):
        places = [place for row in range(2) for place in wrapping_columns(6, f"task_options_{row}", least=140)]
        for place, option in zip(cycle(places), options):
            about: dict[str, Any] = {"help": plain(option.help), "placeholder": _AUTOMATIC}
            about["key"] = f"task_{option.name}_{identity}"
            choices = {"separator": SEPARATORS, "header": (True, False)}.get(option.name, option.choices)
            if choices:
                given[option.name] = place.selectbox(option.title, list(choices), index=None, **about)
            elif option.is_number:
                given[option.name] = place.number_input(option.title, 0, value=None, **about) or None
            else:
                given[option.name] = place.text_input(option.title, **about).strip() or None
    return ReadOptions(**given)


def _column_choices(guess: Reading | InputError, identity: str) -> dict[str, str | None]:
    """Draw a picker for each column. Return the options that were picked, or none while the guesses stand."""
    if isinstance(guess, Reading):
        columns, guessed, is_table = guess.columns, guess.chosen, not guess.preview.empty
    elif isinstance(guess, ChoiceError):
        columns, guessed, is_table = list(guess.preview.columns), ReadOptions(), True
    else:
        return {}
    if not columns:
        return {}
    # The picks outlast a change of the reading options, as long as the columns do.
    identity = fingerprint([identity, columns])
    picked: dict[str, str | None] = {}
    places = wrapping_columns(4, "task_columns", least=120)
    for place, (field, label) in zip(places, (_ROLES if is_table else {"label": "Label"}).items(), strict=False):
        choices = [None, *columns] if field in ("text_b", "split_column") or not getattr(guessed, field) else columns
        picked[field] = place.selectbox(
            plain(label),
            choices,
            index=choices.index(getattr(guessed, field)),
            format_func=partial(_column_name, "None" if field == "text_b" or guessed.label else _AUTOMATIC),
            key=f"task_{field}_{identity}",
        )
    if all(column == getattr(guessed, field) for field, column in picked.items()):
        return {}
    if guessed.split_column and not picked["split_column"]:
        picked["split_column"] = "none"
    if guessed.annotators and picked["label"] == guessed.label:
        picked["annotators"] = guessed.annotators
    return picked


def _column_name(unset: str, column: str | None) -> str:
    return f"({unset})" if column is None else column


def _save_row(reading: Reading, identity: str) -> Reading:
    """Draw the name, the bins and the button, and save the task on request. Return the reading as it would be saved."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", reading.task.name, key=f"task_name_{identity}", width=220).strip()
        if reading.task.is_regression:
            bins = st.number_input(
                "Bin the scores into classes",
                2,
                100,
                None,
                placeholder="Keep the scores",
                width=240,
                key=f"task_bins_{identity}",
                help="Transfer needs classes. Each gets about the same number of rows.",
            )
            reading = reading.binned(bins)
        asked = st.button("Save task", type="primary", key="task_save", icon=":material/save:")
        taken = any(info.name == name and info.digest != reading.task.digest for info in list_tasks())
        overwrite = taken and st.checkbox("Replace the task of this name", key=f"task_replace_{identity}")
    if asked:
        with explained():
            task = replace(reading.task, name=name)
            info = save_task(task, reading.warnings, dropped=reading.dropped, replace=overwrite)
            keep_source(task)
            saved(info)
    return reading
