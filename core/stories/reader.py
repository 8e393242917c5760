"""Read stories from JSON Lines, a table, plain text or UNION's `|||` layout. The content decides which."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from core.errors import InputError
from core.stories.columns import HEADINGS, stories_by_line, story_from
from core.stories.story import Story, StoryColumns
from core.stories.text import sentences_of
from core.stories.union_layout import has_bars, separator_for_bars, union_table
from core.tasks.formats.delimited import MARKS, NO_SEPARATOR, delimited_table, header_line
from core.tasks.formats.header import TITLE_ROWS
from core.tasks.formats.sources import file_source
from core.tasks.formats.table import Table, heading_key
from core.tasks.formats.table_files import text_or_tables
from core.tasks.formats.text import Text
from core.tasks.options import ReadOptions
from core.tasks.reading import Log

_STORY_HEADINGS = frozenset([*HEADINGS["story"], "sentence1", "sent1", "inputsentence1"])
_HEADINGS = _STORY_HEADINGS.union(*HEADINGS.values(), ["sentence2", "sent2", "inputsentence2"])


def typed_story(text: str, context: str = "") -> Story:
    story = story_from(sentences_of(text.encode(errors="replace").decode()), context)
    if not story.is_whole:
        raise InputError("A story needs two sentences or more, since the first is its context. Write some more.")
    return story


class _Rows(NamedTuple):
    table: Table
    empty: Sequence[int] = ()
    """The lines of empty stories that the table has passed over."""


def read_stories(path: Path, columns: StoryColumns | None = None) -> tuple[list[Story], list[str]]:
    """The stories in the file's order, and warnings. An empty or broken row keeps its place as an empty story."""
    found = _opened(path, columns := columns or StoryColumns(), log := Log())
    stories = _from_table(found, columns, log) if isinstance(found, _Rows) else found
    if not any(story.context for story in stories):
        raise InputError(f"{path.name} holds no stories. Give a file with a story on each row.")
    return stories, log.all_warnings()


def story_table(path: Path, columns: StoryColumns) -> Table | None:
    """The cells of a file of stories. Plain text has none."""
    return found.table if isinstance(found := _opened(path, columns, Log()), _Rows) else None


def _opened(path: Path, columns: StoryColumns, log: Log) -> _Rows | list[Story]:
    if not path.is_file():
        raise InputError(
            f"There is no file {path}. "
            "Name a file of stories, or rocstories, writingprompts, starter_corpus or starter_stories."
        )
    options = ReadOptions(encoding=columns.encoding, separator=columns.separator)
    found = text_or_tables(file_source(path).read(), path.name, _HEADINGS, options, log)
    if isinstance(found, Text):
        return _from_text(found, columns, log)
    if len(found) != 1:
        raise InputError(f"{path.name} is not one table of stories. Save the stories as one CSV or JSON Lines file.")
    return _Rows(found[0])


def _from_text(text: Text, columns: StoryColumns, log: Log) -> _Rows | list[Story]:
    start = list(islice(text.lines(), TITLE_ROWS))
    if has_bars(start):
        return _Rows(union_table(text, log))
    # Commas in prose have a space after them, and commas between cells have none.
    is_prose = re.search("[,;] ", top := "".join(start)) and not re.search(r'(?m)[\t|]|[,;]["\w]|^"', top)
    has_cells = re.search(r"\.[ct]sv(\.gz)?$", text.name.lower()) and not is_prose
    header = header_line(start, _STORY_HEADINGS | {heading_key(columns.story or "story")})
    if header is None and not (columns.separator or columns.story) and (mark := separator_for_bars(start)):
        return _Rows(union_table(text, log, mark))
    if header is None and not (has_cells or columns.separator or columns.story):
        return _plain(text)
    is_one_column = header is not None and not columns.separator and not re.search(f"[{MARKS}]", start[header])
    separator = NO_SEPARATOR if is_one_column else columns.separator
    options = ReadOptions(separator=separator, skip_lines=header, header=None if header is None else True)
    # A table of one column writes an empty cell so, and the table reader passes over it.
    empty = [number for number, line in enumerate(text.lines(), 1) if is_one_column and line.strip() == '""']
    return _Rows(delimited_table(text, _HEADINGS, options, log), empty)


def _from_table(rows: _Rows, columns: StoryColumns, log: Log) -> list[Story]:
    stories = stories_by_line(rows.table, columns, log)
    # A title, a comment or a code fence was never a story, and must not shift the numbers of the rows.
    broken = [
        line
        for _, line, reason, text in log.dropped
        if reason not in ("the header repeated", "no |||") and not text.lstrip().startswith(("```", "#", "//"))
    ]
    return [stories.get(line, Story()) for line in sorted({*stories, *broken, *rows.empty})]


def _plain(text: Text) -> list[Story]:
    """A story a line; or a story a paragraph, where most lines hold one sentence or break off in the middle of one."""
    content = re.sub(r"(?m)^[ \t]*([-=*]{3,})?[ \t]*$", "", text.lines().read()).strip()
    lines = [sentences_of(line) for line in content.split("\n") if line.strip()]
    whole = sum(len(line) > 1 and bool(re.search(r"[.!?…][\"'”’ )]*$", line[-1])) for line in lines)
    if whole >= len(lines) / 2:
        return [story_from(line) for line in lines]
    return [story_from(sentences_of(block)) for block in re.split(r"\n{2,}", content)]
