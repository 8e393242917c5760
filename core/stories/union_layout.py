"""UNION's layout, `id ||| story ||| ratings`, as its authors wrote it and as editors and spreadsheets leave it."""

import csv
import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks.formats.header import TITLE_ROWS
from core.tasks.formats.table import Table
from core.tasks.formats.text import Text
from core.tasks.reading import Log

# Editors and hands turn ||| into ||, |||| or | | |.
_UNION_LINE = re.compile(r"\|\s?\|\s?\||^\S+ \|\| \S+ \S+ ")
_BARS = re.compile(r"\|{2,4}|\| \|(?: \|)?(?!\|)|(?<=\s)\|(?=\s[\d\s.,]+$)|(?<=\d\s)\|(?=\s)")
_NUMBERS = re.compile(r"(?i)(?:[-\d\s.,;\[\]]|n/?an?)+")
_RATINGS = re.compile(r"\d+([.,]\d+)?( +\d+([.,]\d+)?)+")
# The csv module refuses longer cells, and a file of prose must not fail on a mere look.
_LONGEST = csv.field_size_limit() // TITLE_ROWS
_MARKS = "|\t;,"


def has_bars(lines: list[str]) -> bool:
    """Tell whether most of these lines have UNION's bars."""
    return 2 * sum(bool(_UNION_LINE.search(line)) for line in lines) > sum(bool(line.strip()) for line in lines)


def separator_for_bars(lines: list[str]) -> str | None:
    """Return the separator that stands where the bars stood, or None if these lines are not in that layout."""
    for mark in _MARKS:
        rows = [cells for _, cells in _split([line[:_LONGEST] for line in lines], mark) if any(map(str.strip, cells))]
        if 2 * sum(map(_has_three_parts, rows)) > len(rows):
            return mark
    return None


def _split(lines: Iterable[str], mark: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row, with the number of its last line."""
    reader = csv.reader(lines, delimiter=mark)
    try:
        yield from ((reader.line_num, _id_first(cells)) for cells in reader)
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} cannot be read ({error}). Close its quotation marks.") from error


def _id_first(cells: list[str]) -> list[str]:
    """Put the id first: a line that starts with several ratings has its parts in reverse order."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return cells[::-1] if len(filled) > 2 and _RATINGS.fullmatch(filled[0]) and " " not in filled[-1] else cells


def _has_three_parts(cells: list[str]) -> bool:
    """Tell whether a row is an id, a story and ratings. Any other, even one that ends in one number, is a table's."""
    filled = [place for place, cell in enumerate(cells) if cell.strip()]
    if len(filled) < 3 or " " in cells[filled[0]].strip() or not _NUMBERS.fullmatch(ratings := cells[filled[-1]]):
        return False
    is_tripled = filled[1] - filled[0] == filled[-1] - filled[-2] == 3
    return is_tripled or (len(filled) == 3 and bool(_RATINGS.fullmatch(ratings.strip())))


def _marked_cells(cells: list[str], mark: str) -> list[str]:
    """Return the id, story and ratings of a row, or nothing. A story without quotation marks may hold the separator."""
    filled = [place for place, cell in enumerate(cells) if cell.strip()]
    last = next((place for place in reversed(filled[1:]) if _NUMBERS.fullmatch(cells[place])), len(cells))
    story = [place for place in filled[1:] if place < last]
    text = mark.join(cells[story[0] : story[-1] + 1]).strip() if story else ""
    if len(filled) < 2 or " " in (name := cells[filled[0]].strip()) or (last == len(cells) and " " not in text):
        return []
    return [name, text, "".join(cells[last : last + 1]).strip()]


def union_table(text: Text, log: Log, mark: str | None = None) -> Table:
    """Read UNION's layout as a table of id, story and ratings.

    `mark` is the separator that replaced the bars, if any.
    """
    rows, lines = {}, list(text.lines())
    if mark:
        found = ((number, _marked_cells(cells, mark)) for number, cells in _split(lines, mark))
    else:
        found = ((number, _barred_cells(line)) for number, line in enumerate(lines, start=1))
    for number, cells in found:
        if cells:
            rows[number] = cells
        elif lines[number - 1].strip():
            log.drop(text.name, number, "no |||", lines[number - 1])
    cells_by_line = pd.DataFrame.from_dict(rows, orient="index", columns=["id", "story", "ratings"], dtype="str")
    # Lines above the first story are a title, and any later line that is not empty is a row.
    first = min(rows, default=0)
    row_lines = [number for number, line in enumerate(lines, 1) if number in rows or (number > first and line.strip())]
    return Table(text.name, cells_by_line, row_lines=np.array(row_lines))


def _barred_cells(line: str) -> list[str]:
    """Return the id, story and ratings of a line with bars, or nothing.

    The parts are told by what they hold, since a line may lack its id or its ratings, and a story may hold a bar.
    """
    cells = _id_first([cell.strip(" |") for cell in _BARS.split(line.strip().strip('"'))])
    is_title = not any(cells[1:]) and not cells[0].isdecimal()
    if len(cells) < 2 or is_title or ("|||" not in line and " " in cells[0]):
        return []
    name, (story, *rest) = (cells[0], cells[1:]) if len(cells[0].split()) < 3 else ("", cells)
    while rest and len(rest[0].split()) > 2 and not _NUMBERS.fullmatch(rest[0].partition("|")[0]):
        story += " " + rest.pop(0)
    return [name, story, next(filter(None, rest), "").partition("|")[0]]
