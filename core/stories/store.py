"""Files of stories and of antonyms, pinned by their content. A spec holds the hash, and the workspace the content."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from core.access import require_own_machine
from core.analysis import Frozen
from core.errors import InputError
from core.migrations import stories as migrations
from core.outputs import user_path
from core.storage import atomic, fingerprint, read_json, workspace, write_json
from core.stories.catalogue import CORPORA, fetch_stories
from core.stories.story import ROLES, Story, StoryColumns
from core.warnings import WarningRecord, pass_on, warn

STARTERS = {"starter_corpus": "corpus.txt", "starter_stories": "generated.csv"}
"""Model-written stories for trying the tool: a corpus to train on, and stories to score."""
TYPED_STORY = "typed story"
_DIGEST = "^[0-9a-f]{24}$"


def starter_file(name: str) -> Path:
    """Return the path of a starter set in the package."""
    return Path(__file__).parent / "data" / STARTERS[name]


def _is_built_in(source: str | Path) -> bool:
    """Tell whether a source names a starter set or a standard corpus. A file of that name comes before a corpus."""
    return str(source) in STARTERS or (source in CORPORA and not Path(source).is_file())


def _file(digest: str) -> Path:
    return workspace("tasks") / "stories" / f"{digest}.json"


def _store(content: dict[str, Any]) -> str:
    """Write content to the workspace under its digest, and return that."""
    digest = fingerprint(content)
    if not _file(digest).is_file():
        write_json(_file(digest), content)
    return digest


def _missing_content(name: str) -> InputError:
    return InputError(
        f"'{name}' is not in this workspace as it was when the spec was made. Supply the same file, or start a new run."
    )


class StoriesRef(Frozen):
    """A set of stories, pinned by its content. `path` and `columns` serve to read it again in another workspace."""

    name: str
    digest: str = Field(pattern=_DIGEST)
    path: str | None = None
    columns: StoryColumns | None = None

    @classmethod
    def of(cls, stories: Sequence[Story], name: str) -> Self:
        """Store stories in the workspace, and return a reference to them."""
        return cls(name=name, digest=_store({"stories": [asdict(story) for story in stories]}))

    @classmethod
    def typed(cls, text: str, context: str = "") -> Self:
        """Store a story that the user typed as a set of one."""
        from core.stories.reader import typed_story

        return cls.of([typed_story(text, context)], TYPED_STORY)

    def is_at_hand(self) -> bool:
        """Tell whether the stories can be loaded without the user's file or a download."""
        return self.name in STARTERS or _file(self.digest).is_file()

    def load(self) -> tuple[Story, ...]:
        """Return the stories. A workspace that lacks them reads them again from their file, if that is unchanged."""
        if not _file(self.digest).is_file() and (self.path or _is_built_in(self.name)):
            found = open_stories(self.path or self.name, self.columns)[0]
            if found.digest != self.digest:
                _store(migrations.set_as_it_was_stored(read_json(_file(found.digest))))
        if not _file(self.digest).is_file():
            raise _missing_content(self.name)
        return _stored_stories(_file(self.digest))

    def by_row(self) -> dict[int, Story]:
        """Return the stories by their rows in the user's file."""
        return {place if story.row is None else story.row: story for place, story in enumerate(self.load())}

    def source_file(self) -> Path | None:
        """Return the workspace's copy of the file that these stories were read from, if it has one."""
        return next(self._source_folder().glob("*"), None)

    def keep_source(self, path: Path) -> None:
        """Copy the stories' file to the workspace, so that a misread column can be corrected later."""
        if not self.source_file():
            with atomic(self._source_folder()) as folder:
                folder.mkdir()
                shutil.copyfile(path, folder / path.name)

    def _source_folder(self) -> Path:
        options = self.columns.model_dump(exclude_none=True) if self.columns else {}
        return _file(self.digest).parent / "sources" / fingerprint([self.digest, options])


@lru_cache(maxsize=8)
def _stored_stories(file: Path) -> tuple[Story, ...]:
    return tuple(
        Story(**fields | {name: tuple(value) for name, value in fields.items() if isinstance(value, list)})
        for fields in read_json(file)["stories"]
    )


def open_stories(source: str | Path, columns: StoryColumns | None = None) -> tuple[StoriesRef, list[WarningRecord]]:
    """Read stories into the workspace. Return a reference to them for a spec, and the warnings about the reading.

    Args:
        source: The path of a file, or starter_stories, starter_corpus, rocstories or writingprompts.
        columns: Which column of a file holds what. By default that is inferred.
    """
    from core.stories.reader import read_stories  # late, since it needs pandas

    name = str(source)
    if name in STARTERS:
        return StoriesRef.of(read_stories(starter_file(name))[0], name), []
    if _is_built_in(source):
        return StoriesRef.of(fetch_stories(name), name), []
    path = user_path(source)
    require_own_machine(path)
    ref, warnings = open_upload(path, columns)
    return ref.model_copy(update={"path": str(path.resolve())}), warnings


def open_upload(path: Path, columns: StoryColumns | None = None) -> tuple[StoriesRef, list[WarningRecord]]:
    """Do as `open_stories` for a file that the product wrote itself, and whose path will not last."""
    from core.stories.reader import read_stories

    stories, warnings = read_stories(path, columns)
    ref = StoriesRef.of(stories, Path(path.name.removesuffix(".gz")).stem)
    ref = ref.model_copy(update={"columns": None if columns == StoryColumns() else columns})
    ref.keep_source(path)
    return ref, warnings


def pin_stories(sources: Mapping[str, Any], columns: StoryColumns) -> list[StoriesRef]:
    """Read paths, names and data in memory, and raise the warnings about the reading.

    A set is named after its file. Data in memory takes its key in `sources`, and so do files that would share a name.
    """
    columns_by_file = _columns_by_file(sources, columns)
    opened = {
        key: open_stories(source, columns_by_file.get(key, columns))
        if isinstance(source, str | Path)
        else _open_data(source, columns)
        for key, source in sources.items()
    }
    names, refs = [ref.name for ref, _ in opened.values()], []
    for key, (ref, warnings) in opened.items():
        is_file = isinstance(sources[key], str | Path) and key == str(sources[key])
        refs.append(ref if is_file and names.count(ref.name) == 1 else ref.model_copy(update={"name": key}))
        for warning in warnings:
            pass_on(warning.changed(about=refs[-1].name))
    return refs


def _columns_by_file(sources: Mapping[str, Any], columns: StoryColumns) -> dict[str, StoryColumns]:
    """Return the options for each of several files. A named column applies only to the files that have it."""
    from core.stories.reader import story_table
    from core.tasks.formats.table import heading_key

    named = {role: name for role, name in columns if name and not name.isdecimal() and role in ROLES}
    files = {
        key: user_path(each) for key, each in sources.items() if isinstance(each, str | Path) and not _is_built_in(each)
    }
    if len(files) < 2 or not named:
        return {}
    lacking = {}
    for key, path in files.items():
        require_own_machine(path)
        table = story_table(path, columns)
        headings = set(map(heading_key, table.cells)) if table else set()
        lacking[key] = {role for role, name in named.items() if heading_key(name) not in headings}
    # A column that no file has stays named, so that the reader refuses it.
    in_no_file = set.intersection(*lacking.values())
    for key, roles in lacking.items():
        for role in sorted(roles - in_no_file):
            column = f"'{named[role]}'"
            message = f"{files[key].name} has no column {column}, so its {role} is inferred."
            warn(message, "column_inferred", caution=False, cites=column)
    return {key: columns.model_copy(update=dict.fromkeys(roles - in_no_file)) for key, roles in lacking.items()}


def _open_data(data: Any, columns: StoryColumns) -> tuple[StoriesRef, list[WarningRecord]]:
    """Read a table or a list of texts by writing it to a file, so that it passes the same checks as any file."""
    import pandas as pd

    if not isinstance(data, Iterable) and not hasattr(data, "to_pandas"):
        raise InputError(f"A {type(data).__name__} holds no stories. Give a path, a DataFrame or a list of texts.")
    try:
        table = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    except ValueError as error:
        raise InputError(f"These stories make no table ({error}). Give a DataFrame or a list of texts.") from error
    if table.shape[1] == 1 and not columns.story:
        table = table.set_axis(["story"], axis=1)
    with TemporaryDirectory() as folder:
        path = Path(folder, "data")
        table.to_json(path, orient="records", lines=True, double_precision=15)
        return open_upload(path, columns)


class AntonymsRef(Frozen):
    """A file of antonyms, pinned by its content."""

    digest: str = Field(pattern=_DIGEST)
    path: str

    @classmethod
    def of(cls, source: str | Path) -> Self:
        """Read the antonyms at a path that the user gave."""
        path = user_path(source)
        require_own_machine(path)
        return cls.uploaded(path).model_copy(update={"path": str(path.resolve())})

    @classmethod
    def uploaded(cls, path: Path) -> Self:
        """Read the antonyms in a file whose path will not last."""
        from core.stories.antonyms import read_antonyms

        return cls(digest=_store(read_antonyms(path)), path=path.name)

    def load(self) -> dict[str, list[str]]:
        """Return each word's antonyms."""
        if not _file(self.digest).is_file() and self.of(self.path).digest != self.digest:
            raise _missing_content(self.path)
        return read_json(_file(self.digest))


AnyStories = Annotated[StoriesRef, BeforeValidator(lambda v: open_stories(v)[0] if isinstance(v, str | Path) else v)]
AnyAntonyms = Annotated[AntonymsRef, BeforeValidator(lambda v: AntonymsRef.of(v) if isinstance(v, str | Path) else v)]
