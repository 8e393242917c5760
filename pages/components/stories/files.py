"""Widgets that bring in files of stories and of antonyms."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.access import is_shared
from core.storage import workspace
from core.stories import StoryColumns, open_stories
from core.stories.store import AntonymsRef, StoriesRef, open_upload
from core.tasks.reading import counted
from pages.components.frame import plain

_FORMATS = (
    "JSON Lines, CSV, TSV, Excel, plain text or UNION's `|||` layout. A table has a column `story`, or `sentence1`, "
    "`sentence2` and so on. `context`, `reference`, `generator` and `rating` are optional, and other columns of "
    "numbers count as metrics."
)


def pick_stories(label: str, key: str, starter: str | None, columns: StoryColumns) -> list[StoriesRef]:
    """The uploads and the file at the typed path. With neither, the starter set."""
    uploads = st.file_uploader(label, accept_multiple_files=True, key=f"{key}_files", help=_FORMATS)
    path = "" if is_shared() else st.text_input("Or the path of a file", key=f"{key}_path").strip().strip('"')
    home, options = str(workspace()), columns.model_dump()
    opened = [_uploaded(upload.file_id, home, options, upload) for upload in uploads]
    opened += [_at_path(path, _changed_at(path), home, options)] if path else []
    for ref, warnings in opened:
        st.caption(f"{plain(ref.name)}: {counted(len(ref.load()), 'story', 'stories')}.")
        for warning in warnings:
            st.warning(plain(warning))
    if not opened and starter:
        st.caption(f"No file yet, so the model-written {plain(starter)} is used.")
        return [open_stories(starter)[0]]
    return [ref for ref, _ in opened]


def column_options(key: str) -> StoryColumns:
    typed = {
        name: st.text_input(name.title(), key=f"{key}_{name}", placeholder="Inferred", help=field.description)
        for name, field in StoryColumns.model_fields.items()
    }
    return StoryColumns(**{name: text.strip() or None for name, text in typed.items()})


def pick_antonyms() -> AntonymsRef | None:
    about = "Lines such as `hot|||/r/Antonym|||cold`, or ConceptNet's assertions. Without a file, a short list is used."
    upload = st.file_uploader("Antonyms from ConceptNet", key="stories_antonyms", help=about)
    return _antonyms(upload.file_id, str(workspace()), upload) if upload else None


def _changed_at(path: str) -> int:
    """So that a file is read again once the user has mended it."""
    try:
        return Path(path).expanduser().stat().st_mtime_ns
    except (OSError, ValueError, RuntimeError):
        return 0


@contextmanager
def _as_file(upload: UploadedFile) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        path = Path(folder, re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", upload.name)[-60:].strip(". ") or "file")
        path.write_bytes(upload.getvalue())
        yield path


@st.cache_data(max_entries=16, show_spinner="Reading the stories")
def _uploaded(file_id: str, home: str, options: dict[str, Any], _upload: UploadedFile) -> tuple[StoriesRef, list[str]]:
    with _as_file(_upload) as path:
        return open_upload(path, StoryColumns(**options))


@st.cache_data(max_entries=16, show_spinner="Reading the stories")
def _at_path(path: str, changed: int, home: str, options: dict[str, Any]) -> tuple[StoriesRef, list[str]]:
    return open_stories(path, StoryColumns(**options))


@st.cache_data(max_entries=4, show_spinner="Reading the antonyms")
def _antonyms(file_id: str, home: str, _upload: UploadedFile) -> AntonymsRef:
    with _as_file(_upload) as path:
        return AntonymsRef.uploaded(path)
