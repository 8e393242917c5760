"""A file of stories in the form: how it was read, and the widgets to correct that."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from core.analysis.options import Option
from core.errors import InputError
from core.storage import fingerprint, workspace
from core.stories.columns import NONE, layout_of
from core.stories.reader import story_table
from core.stories.store import STARTERS, StoriesRef, open_upload
from core.stories.story import ROLES, StoryColumns
from core.tasks.reading import Log, counted
from core.warnings import WarningRecord
from pages.components import address
from pages.components.form import EDIT
from pages.components.frame import plain


class StoryFile(NamedTuple):
    """An upload, a path, or the workspace's copy of a file."""

    name: str
    version: object
    """Anything that changes with the file's content."""
    open_path: Callable[[], AbstractContextManager[Path]]
    read: Callable[[Path, StoryColumns], tuple[StoriesRef, list[WarningRecord]]]


def new_set(file: StoryFile, *, is_corpus: bool) -> StoriesRef:
    """Show how a file is read, let the user correct that, and return its stories."""
    summary = st.container(gap="xsmall")
    columns = _ask_columns(file, StoryColumns(), is_corpus=is_corpus)
    with summary:
        return _read_and_describe(file, columns)


def stored_set(ref: StoriesRef | str, *, is_corpus: bool) -> StoriesRef | str:
    """Let the user correct the columns of a set that a run used, and return the set as it is read then."""
    if isinstance(ref, str) or (source := ref.source_file()) is None:
        return ref
    file = StoryFile(ref.name, str(source), lambda: nullcontext(source), open_upload)
    summary, before = st.container(gap="xsmall"), ref.columns or StoryColumns()
    columns = _ask_columns(file, before, is_corpus=is_corpus)
    if columns == before:
        return ref
    with summary:
        return _read_and_describe(file, columns).model_copy(update={"name": ref.name, "path": ref.path})


def _ask_columns(file: StoryFile, before: StoryColumns, *, is_corpus: bool) -> StoryColumns:
    """Draw a widget for each option of the reading, starting from `before`, and return the options as they are set."""
    prefix = f"{EDIT}{'corpus' if is_corpus else 'file'}_{fingerprint(file.name)[:6]}_"
    given = before.model_dump()
    with st.expander(f"How {plain(file.name)} is read"):
        roles = st.container()
        for name in "separator", "encoding":
            given[name] = address.ask(prefix + name, Option(name, name.title(), default=given[name], empty="inferred"))
        headings, found = ([], {}) if file.name in STARTERS else _layout(file.name, file.version, given, file)
        if not headings:
            roles.caption("It is plain text, with a story a line or a paragraph.")
            return StoryColumns(**given)
        with roles:
            for role in ("story", "context") if is_corpus else ROLES:
                default = found.get(role) or NONE
                offered = [default, *headings] if role == "story" else [default, *headings, NONE]
                choices = {each: "(None)" if each == NONE else each for each in offered}
                picked = address.ask(prefix + role, Option(role, role.title(), default=default, choices=choices))
                if picked != default:
                    given[role] = picked
            if not is_corpus:
                given["metrics"] = _ask_metrics(prefix + "metrics", file, given)
    return StoryColumns(**given)


def _ask_metrics(key: str, file: StoryFile, given: dict[str, Any]) -> str | None:
    """Ask which columns hold other metrics, and return the value of the option `metrics`."""
    headings, found = _layout(file.name, file.version, given, file)
    default, choices = found.get("metrics", []), {each: each for each in headings}
    option = Option("metrics", "Other metrics", default=default, choices=choices, many=True, empty="none")
    picked = address.ask(key, option)
    if picked == default:
        return given["metrics"]
    # The option joins its columns by commas, so a heading that holds one is given by its number.
    return ",".join(str(headings.index(each)) if "," in each else each for each in picked) or NONE


@st.cache_data(max_entries=32, show_spinner="Reading the stories")
def _layout(name: str, version: object, given: dict[str, Any], _file: StoryFile) -> tuple[list[str], dict[str, Any]]:
    """Return the file's headings, and the column or columns of each role under the options `given`."""
    columns = StoryColumns(**given)
    with _file.open_path() as path:
        table = story_table(path, columns)
    if table is None:
        return [], {}
    try:
        layout = layout_of(table, columns, Log())
    except InputError:  # The widgets are still drawn, so that the user can pick the column.
        return list(table.cells), {}
    several = {"rating": ", ".join(layout.ratings), "metrics": layout.metrics}
    return list(table.cells), layout.roles | several | {"story": ", ".join(layout.sentences) or layout.roles["story"]}


def _read_and_describe(file: StoryFile, columns: StoryColumns) -> StoriesRef:
    """Read a file, and show the number of its stories and the warnings about it."""
    ref, warnings = _read(file.name, file.version, str(workspace()), columns.model_dump(), file)
    stories = ref.load()
    rated = sum(story.rating is not None for story in stories)
    summary = f"{plain(ref.name)}: {counted(len(stories), 'story', 'stories')}"
    st.caption(f"{summary}, {rated:,} rated." if rated else f"{summary}.")
    for warning in warnings:
        (st.warning if warning.caution else st.caption)(plain(warning))
    return ref


@st.cache_data(max_entries=16, show_spinner="Reading the stories")
def _read(
    name: str, version: object, home: str, given: dict[str, Any], _file: StoryFile
) -> tuple[StoriesRef, list[WarningRecord]]:
    with _file.open_path() as path:
        return _file.read(path, StoryColumns(**given))
