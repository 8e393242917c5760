"""Files of stories and of antonyms, pinned by their content. A spec holds the hash, and the workspace the content."""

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
from core.storage import fingerprint, read_json, workspace, write_json
from core.stories.catalogue import CORPORA, fetch_stories
from core.stories.story import ROLES, Story, StoryColumns
from core.warnings import as_record, pass_on, warn

STARTERS = {"starter_corpus": "corpus.txt", "starter_stories": "generated.csv"}
"""Model-written stories for trying the tool: a corpus to train on, and stories to score."""
TYPED_STORY = "typed story"
_DIGEST = "^[0-9a-f]{24}$"


def starter_file(name: str) -> Path:
    return Path(__file__).parent / "data" / STARTERS[name]


def _is_name(source: str | Path) -> bool:
    """A file in the working folder comes before a standard corpus of its name."""
    return str(source) in STARTERS or (source in CORPORA and not Path(source).is_file())


def _file(digest: str) -> Path:
    return workspace("tasks") / "stories" / f"{digest}.json"


def _kept(content: dict[str, Any]) -> str:
    if not _file(digest := fingerprint(content)).is_file():
        write_json(_file(digest), content)
    return digest


def _other_content(name: str) -> InputError:
    return InputError(
        f"'{name}' is not in this workspace as it was when the spec was made. Supply the same file, or start a new run."
    )


class StoriesRef(Frozen):
    """Stories by their content. The path is only a way to find that content in another workspace."""

    name: str
    digest: str = Field(pattern=_DIGEST)
    path: str | None = None
    columns: StoryColumns | None = None

    @classmethod
    def of(cls, stories: Sequence[Story], name: str) -> Self:
        return cls(name=name, digest=_kept({"stories": [asdict(story) for story in stories]}))

    @classmethod
    def typed(cls, text: str, context: str = "") -> Self:
        from core.stories.reader import typed_story

        return cls.of([typed_story(text, context)], TYPED_STORY)

    def is_at_hand(self) -> bool:
        return self.name in STARTERS or _file(self.digest).is_file()

    def load(self) -> tuple[Story, ...]:
        if not _file(self.digest).is_file():
            can_look = self.path or _is_name(self.name)
            if not can_look or open_stories(self.path or self.name, self.columns)[0].digest != self.digest:
                raise _other_content(self.name)
        return _stories(_file(self.digest))


@lru_cache(maxsize=8)
def _stories(file: Path) -> tuple[Story, ...]:
    stored = read_json(file)["stories"]
    return tuple(Story(**each | {k: tuple(v) for k, v in each.items() if isinstance(v, list)}) for each in stored)


def open_stories(source: str | Path, columns: StoryColumns | None = None) -> tuple[StoriesRef, list[str]]:
    """Pin a file, or a starter set or a standard corpus by its name. Also returns the warnings of the reading."""
    if str(source) in STARTERS:
        ref, warnings = open_upload(starter_file(str(source)))
        return ref.model_copy(update={"name": str(source)}), warnings
    if _is_name(source):
        return StoriesRef.of(fetch_stories(str(source)), str(source)), []
    require_own_machine(source)
    path = Path(source).expanduser()
    ref, warnings = open_upload(path, columns)
    found_by = {"path": str(path.resolve()), "columns": None if columns == StoryColumns() else columns}
    return ref.model_copy(update=found_by), warnings


def open_upload(path: Path, columns: StoryColumns | None = None) -> tuple[StoriesRef, list[str]]:
    """For a file that the dashboard wrote itself, and whose path will not last."""
    from core.stories.reader import read_stories  # late, since it needs pandas

    stories, warnings = read_stories(path, columns)
    return StoriesRef.of(stories, Path(path.name.removesuffix(".gz")).stem), warnings


def pin_stories(sources: Mapping[str, Any], columns: StoryColumns) -> list[StoriesRef]:
    """Read paths, names and data in memory, and warn of what the reading finds.

    Data takes its key as its name. So do files that would otherwise share a name.
    """
    own = _columns_of_each(sources, columns)
    opened = {
        key: open_stories(each, own.get(key, columns)) if isinstance(each, str | Path) else _open_data(each, columns)
        for key, each in sources.items()
    }
    names, refs = [ref.name for ref, _ in opened.values()], []
    for key, (ref, warnings) in opened.items():
        is_file = isinstance(sources[key], str | Path) and key == str(sources[key])
        refs.append(ref if is_file and names.count(ref.name) == 1 else ref.model_copy(update={"name": key}))
        for warning in warnings:
            pass_on(as_record(warning))
    return refs


def _columns_of_each(sources: Mapping[str, Any], columns: StoryColumns) -> dict[str, StoryColumns]:
    """Among several files, a column is named for those that have it."""
    from core.stories.reader import story_table
    from core.tasks.formats.table import heading_key

    named = {role: name for role, name in columns if name and not name.isdecimal() and role in ROLES}
    files = {key: each for key, each in sources.items() if isinstance(each, str | Path) and not _is_name(each)}
    if len(files) < 2 or not named:
        return {}
    for each in files.values():
        require_own_machine(each)
    tables = {key: story_table(Path(each).expanduser(), columns) for key, each in files.items()}
    headers = {key: set(map(heading_key, table.cells)) if table else set() for key, table in tables.items()}
    found = {
        role: heading_key(name)
        for role, name in named.items()
        if any(heading_key(name) in each for each in headers.values())
    }
    lacking = {key: [role for role, name in found.items() if name not in own] for key, own in headers.items()}
    for key, roles in lacking.items():
        for role in roles:
            column = f"'{named[role]}'"
            message = f"{Path(key).name} has no column {column}, so its {role} is inferred."
            warn(message, "column_inferred", caution=False, cites=column)
    return {key: columns.model_copy(update=dict.fromkeys(roles)) for key, roles in lacking.items()}


def _open_data(data: Any, columns: StoryColumns) -> tuple[StoriesRef, list[str]]:
    """A table or a list of texts is written out and read back, so that it passes the same checks as a file."""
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
        table.to_json(path := Path(folder, "data"), orient="records", lines=True, double_precision=15)
        return open_upload(path, columns)


class AntonymsRef(Frozen):
    digest: str = Field(pattern=_DIGEST)
    path: str

    @classmethod
    def of(cls, source: str | Path) -> Self:
        require_own_machine(source)
        path = Path(source).expanduser()
        return cls.uploaded(path).model_copy(update={"path": str(path.resolve())})

    @classmethod
    def uploaded(cls, path: Path) -> Self:
        from core.stories.antonyms import read_antonyms

        return cls(digest=_kept(read_antonyms(path)), path=path.name)

    def load(self) -> dict[str, list[str]]:
        if not _file(self.digest).is_file() and self.of(self.path).digest != self.digest:
            raise _other_content(self.path)
        return read_json(_file(self.digest))


AnyStories = Annotated[StoriesRef, BeforeValidator(lambda v: open_stories(v)[0] if isinstance(v, str | Path) else v)]
AnyAntonyms = Annotated[AntonymsRef, BeforeValidator(lambda v: AntonymsRef.of(v) if isinstance(v, str | Path) else v)]
