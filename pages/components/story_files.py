"""A file of stories in the form: how it was read, and the means to correct that."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import streamlit as st

from core.analysis.options import Option
from core.errors import InputError
from core.storage import fingerprint, workspace
from core.stories import StoryColumns
from core.stories.columns import NONE, layout_of
from core.stories.reader import story_table
from core.stories.store import STARTERS, StoriesRef
from core.stories.story import ROLES
from core.tasks.reading import Log, counted
from pages.components import address
from pages.components.form import EDIT
from pages.components.frame import plain

Place = Callable[[], AbstractContextManager[Path]]
Opener = Callable[[Path, StoryColumns], tuple[StoriesRef, list[str]]]
_TYPED = {"separator": "Separator", "encoding": "Encoding"}


def story_file(name: str, version: object, place: Place, opener: Opener, *, is_corpus: bool) -> StoriesRef:
    """`version` changes with the file's content, and `place` gives a path to it."""
    key, summary = f"{EDIT}{'corpus' if is_corpus else 'file'}_{fingerprint(name)[:6]}_", st.container(gap="xsmall")
    with st.expander(f"How {plain(name)} is read"):
        roles = st.container()
        given = {each: address.ask(key + each, Option(each, title, empty="inferred")) for each, title in _TYPED.items()}
        headers, found = ([], {}) if name in STARTERS else _inferred(name, version, given, place)
        with roles:
            if not headers:
                st.caption("It is plain text, with a story a line or a paragraph.")
            for role in ROLES[: 2 if is_corpus else None] if headers else ():
                usual = found.get(role) or NONE
                choices = {each: each for each in [usual, *headers, *[NONE] * (role != "story")]} | {NONE: "(None)"}
                if (
                    picked := address.ask(key + role, Option(role, role.title(), default=usual, choices=choices))
                ) != usual:
                    given[role] = picked
            if headers and not is_corpus:
                usual = _inferred(name, version, given, place)[1].get("metrics", [])
                option = Option(
                    "metrics",
                    "Other metrics",
                    default=usual,
                    choices={each: each for each in headers},
                    many=True,
                    empty="none",
                )
                if (picked := address.ask(key + "metrics", option)) != usual:
                    given["metrics"] = (
                        ",".join(str(headers.index(each)) if "," in each else each for each in picked) or NONE
                    )
    ref, warnings = _read(name, version, str(workspace()), given, place, opener)
    stories = ref.load()
    rated = sum(story.rating is not None for story in stories)
    summary.caption(
        f"{plain(ref.name)}: {counted(len(stories), 'story', 'stories')}{f', {rated:,} rated' * bool(rated)}."
    )
    for warning in warnings:
        summary.warning(plain(warning))
    return ref


@st.cache_data(max_entries=32, show_spinner="Reading the stories")
def _inferred(name: str, version: object, given: dict[str, Any], _place: Place) -> tuple[list[str], dict[str, Any]]:
    """The file's headers, and the columns of each role."""
    with _place() as path:
        if (table := story_table(path, columns := StoryColumns(**given))) is None:
            return [], {}
    try:
        roles, parts, rated, metrics = layout_of(table, columns, Log())
    except InputError:  # the user can now pick the column
        return list(table.cells), {}
    several = {"story": ", ".join(parts) or roles["story"], "rating": ", ".join(rated), "metrics": metrics}
    return list(table.cells), roles | several


@st.cache_data(max_entries=16, show_spinner="Reading the stories")
def _read(
    name: str, version: object, home: str, given: dict[str, Any], _place: Place, _opener: Opener
) -> tuple[StoriesRef, list[str]]:
    with _place() as path:
        return _opener(path, StoryColumns(**given))
