"""Read stories from JSON Lines, a table, plain text or UNION's `|||` layout. The content decides which."""

import re
from itertools import islice
from pathlib import Path

import pandas as pd

from core.errors import InputError
from core.stories.columns import HEADINGS, SENTENCE_HEADING, StoryColumns, stories_by_line, story_from
from core.stories.story import Story
from core.stories.text import sentences_of
from core.tasks.decoding import Text, decode
from core.tasks.formats import read_documents
from core.tasks.headings import heading_key
from core.tasks.json_tables import is_json
from core.tasks.options import ReadOptions
from core.tasks.reading import Log
from core.tasks.sources import file_source
from core.tasks.table import Table

_BINARY = (b"PK\x03\x04", b"PAR1", b"%PDF", b"\xd0\xcf\x11\xe0", b"\x80", b"<!DOCTYPE", b"version https://git-lfs")
_TITLE_LINES = 30
_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma"}
_NO_SEPARATOR = "\x1f"


def typed_story(text: str, context: str = "") -> Story:
    story = story_from(sentences_of(text.encode(errors="replace").decode()), context)
    if not story.is_whole:
        raise InputError("A story needs two sentences or more, since the first is its context. Write some more.")
    return story


def read_stories(path: Path, columns: StoryColumns | None = None) -> tuple[list[Story], list[str]]:
    """The stories in the file's order, and warnings. An empty or broken row keeps its place as an empty story."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Name a file of stories, starter_corpus or starter_stories.")
    columns, log, data = columns or StoryColumns(), Log(), file_source(path).read()
    if data.startswith(_BINARY):
        stories = _from_table(_table(data, path.name, ReadOptions(), log), columns, log)
    else:
        stories = _from_text(decode(data, path.name, columns.encoding, log), columns, log)
    if not any(story.context for story in stories):
        raise InputError(f"{path.name} holds no stories. Give a file with a story on each row.")
    return stories, log.all_warnings()


def _from_text(text: Text, columns: StoryColumns, log: Log) -> list[Story]:
    start = list(islice(text.lines(), _TITLE_LINES))
    options = ReadOptions(encoding=text.encoding, separator=columns.separator)
    if is_json(text):
        return _from_table(_table(text.data, text.name, options, log), columns, log)
    if 2 * sum("|||" in line for line in start) > sum(bool(line.strip()) for line in start):
        return _from_table(_union_table(text, log), columns, log)
    if header := _header(start, columns):
        skipped, separator = header
        separator = columns.separator or separator
        options = ReadOptions(encoding=text.encoding, separator=separator, skip_lines=skipped, header=True)
        table = _table(text.data, text.name, options, log)
        # A table of one column writes an empty cell so, and the table reader passes over it.
        empty = [n for n, line in enumerate(text.lines(), 1) if line.strip() == '""' and separator == _NO_SEPARATOR]
        return _from_table(table, columns, log, empty)
    if columns.separator or columns.story or re.search(r"\.[ct]sv(\.gz)?$", text.name.lower()):
        table = _table(text.data, text.name, options, unsure := Log())
        if len(table.cells.columns) == 1 or not _is_prose(start) or columns.separator or columns.story:
            log.warnings += unsure.warnings
            log.dropped += unsure.dropped
            return _from_table(table, columns, log)
    return _plain(text)


def _is_prose(lines: list[str]) -> bool:
    """Commas in prose have a space after them, and commas between cells have none."""
    return not any(re.search(r'[\t|]|[,;]["\w]|^"', line) for line in lines)


def _header(lines: list[str], columns: StoryColumns) -> tuple[int, str] | None:
    """The number of lines above the row that names the story's column, and the separator in that row."""
    names = {*HEADINGS["story"], heading_key(columns.story or "story")}
    for number, line in enumerate(lines):
        separator = max(_SEPARATORS, key=line.count)
        cells = line.split(separator)
        keys = [heading_key(cell) for cell in cells]
        is_short = all(len(cell.split()) <= 5 and not cell.strip().endswith((".", "!")) for cell in cells)
        if is_short and any(key in names or SENTENCE_HEADING.fullmatch(key) for key in keys):
            if len(cells) > 1:
                return number, _SEPARATORS[separator]
            below = _header(lines[number + 1 :], columns)
            if below and below[1] != _NO_SEPARATOR:  # this line was a title
                return number + 1 + below[0], below[1]
            if not SENTENCE_HEADING.fullmatch(keys[0]):
                return number, _NO_SEPARATOR
    return None


def _table(data: bytes, name: str, options: ReadOptions, log: Log) -> Table:
    if options.separator == _NO_SEPARATOR:
        options = options.model_copy(update={"quoting": "csv" if _is_quoted(data, name, options) else "none"})
    documents = read_documents(data, name, options, log)
    if len(documents) != 1 or not isinstance(documents[0], Table):
        raise InputError(f"{name} is not one table of stories. Save the stories as one CSV or JSON Lines file.")
    return documents[0]


def _is_quoted(data: bytes, name: str, options: ReadOptions) -> bool:
    try:
        read_documents(data, name, options.model_copy(update={"quoting": "csv"}), Log())
    except InputError:
        return False
    return True


def _from_table(table: Table, columns: StoryColumns, log: Log, empty: list[int] | None = None) -> list[Story]:
    stories = stories_by_line(table, columns, log)
    # A title, a comment or a code fence was never a story, and must not shift the numbers of the rows.
    broken = [
        line
        for _, line, reason, text in log.dropped
        if reason not in ("the header repeated", "no |||") and not text.lstrip().startswith(("```", "#", "//"))
    ]
    return [stories.get(line, Story()) for line in sorted({*stories, *broken, *(empty or ())})]


def _union_table(text: Text, log: Log) -> Table:
    """id ||| story ||| ratings"""
    rows = {}
    for number, line in enumerate(text.lines(), start=1):
        if len(cells := [cell.strip().strip("|").strip() for cell in line.split("|||")]) > 1:
            rows[number] = [*cells, ""][:3]
        elif line.strip():
            log.drop(text.name, number, "no |||", line)
    cells_by_line = pd.DataFrame.from_dict(rows, orient="index", columns=["id", "story", "ratings"], dtype="str")
    return Table(text.name, cells_by_line)


def _plain(text: Text) -> list[Story]:
    """A story a line; or a story a paragraph, where most lines hold one sentence or break off in the middle of one."""
    content = re.sub(r"(?m)^[ \t]*([-=*]{3,})?[ \t]*$", "", text.lines().read()).strip()
    lines = [sentences_of(line) for line in content.split("\n") if line.strip()]
    whole = sum(len(line) > 1 and bool(re.search(r"[.!?…][\"'”’ )]*$", line[-1])) for line in lines)
    if whole >= len(lines) / 2:
        return [story_from(line) for line in lines]
    return [story_from(sentences_of(block)) for block in re.split(r"\n{2,}", content)]
