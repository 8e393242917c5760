"""Read stories from JSON Lines, a table, plain text or UNION's `|||` layout. The content decides which."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from core.errors import InputError
from core.stories.columns import HEADINGS, layout_of
from core.stories.rows import stories_in, story_from, with_raters_merged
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
from core.warnings import WarningRecord

_STORY_HEADINGS = frozenset([*HEADINGS["story"], "sentence1", "sent1", "inputsentence1"])
_HEADINGS = _STORY_HEADINGS.union(*HEADINGS.values(), ["sentence2", "sent2", "inputsentence2"])


def typed_story(text: str, context: str = "") -> Story:
    """Make a story of a text that the user typed, or refuse one that is too short."""
    story = story_from(sentences_of(text.encode(errors="replace").decode()), context)
    if not story.is_whole:
        raise InputError("A story needs two sentences or more, since the first is its context. Write some more.")
    return story


def read_stories(path: Path, columns: StoryColumns | None = None) -> tuple[list[Story], list[WarningRecord]]:
    """Return a file's stories in order, and the warnings about how it was read.

    Each story knows its row in the file. A row without a story, or one that is broken, gives an empty story.
    """
    columns, log = columns or StoryColumns(), Log()
    content = _table_or_prose(path, columns, log)
    stories = _from_table(content, columns, log) if isinstance(content, Table) else _from_prose(content)
    if not any(story.context for story in stories):
        raise InputError(f"{path.name} holds no stories. Give a file with a story on each row.")
    return stories, log.all_warnings()


def story_table(path: Path, columns: StoryColumns) -> Table | None:
    """Return the cells of a file of stories, or None for plain text."""
    content = _table_or_prose(path, columns, Log())
    return content if isinstance(content, Table) else None


def _table_or_prose(path: Path, columns: StoryColumns, log: Log) -> Table | Text:
    if not path.is_file():
        raise InputError(
            f"There is no file {path}. "
            "Name a file of stories, or rocstories, writingprompts, starter_corpus or starter_stories."
        )
    options = ReadOptions(encoding=columns.encoding, separator=columns.separator)
    content = text_or_tables(file_source(path).read(), path.name, _HEADINGS, options, log)
    if isinstance(content, Text):
        return _table_in(content, columns, log) or content
    if len(content) != 1:
        raise InputError(f"{path.name} is not one table of stories. Save the stories as one CSV or JSON Lines file.")
    return content[0]


def _table_in(text: Text, columns: StoryColumns, log: Log) -> Table | None:
    """Return the table in a text file, or None if the file is prose."""
    start = list(islice(text.lines(), TITLE_ROWS))
    if has_bars(start):
        return union_table(text, log)
    header = header_line(start, _STORY_HEADINGS | {heading_key(columns.story or "story")})
    if header is None and not (columns.separator or columns.story):
        if separator := separator_for_bars(start):
            return union_table(text, log, separator)
        # Commas in prose have a space after them, and commas between cells have none.
        top = "".join(start)
        is_prose = re.search("[,;] ", top) and not re.search(r'(?m)[\t|]|[,;]["\w]|^"', top)
        if is_prose or not re.search(r"\.[ct]sv(\.gz)?$", text.name.lower()):
            return None
    is_one_column = header is not None and not columns.separator and not re.search(f"[{MARKS}]", start[header])
    separator = NO_SEPARATOR if is_one_column else columns.separator
    options = ReadOptions(separator=separator, skip_lines=header, header=None if header is None else True)
    return delimited_table(text, _HEADINGS, options, log)


def _from_table(table: Table, columns: StoryColumns, log: Log) -> list[Story]:
    stories = stories_in(table, layout_of(table, columns, log))
    # A repeated header and a spreadsheet's blank row count as rows, but were never meant to hold a story.
    broken = {line for _, line, reason, _ in log.dropped if reason != "the header repeated"}
    is_one_column, read = len(table.cells.columns) == 1, set(table.cells.index)
    empty = [
        Story(row=row)
        for row, line in enumerate(table.data_lines().tolist())
        if line not in read and (line in broken or is_one_column)
    ]
    return sorted([*with_raters_merged(stories, table.name, log), *empty], key=lambda story: story.row or 0)


def _from_prose(text: Text) -> list[Story]:
    """Read a story from each line, or from each paragraph if most lines hold one sentence or end within one."""
    content = re.sub(r"(?m)^[ \t]*([-=*]{3,})?[ \t]*$", "", text.lines().read()).strip()
    stories = [sentences_of(line) for line in content.split("\n") if line.strip()]
    whole_lines = sum(len(line) > 1 and bool(re.search(r"[.!?…][\"'”’ )]*$", line[-1])) for line in stories)
    if whole_lines < len(stories) / 2:
        stories = [sentences_of(paragraph) for paragraph in re.split(r"\n{2,}", content)]
    return [replace(story_from(sentences), row=row) for row, sentences in enumerate(stories)]
