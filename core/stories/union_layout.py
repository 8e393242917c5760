"""UNION's layout, `id ||| story ||| ratings`, as its authors wrote it and as editors and spreadsheets leave it."""

import csv
import re
from collections.abc import Callable
from functools import partial

import pandas as pd

from core.tasks.reading import Log
from core.tasks.table import Table
from core.tasks.text import Text

# Editors and hands turn ||| into ||, |||| or | | |.
_UNION_LINE = re.compile(r"\|\s?\|\s?\||^\S+ \|\| \S+ \S+ ")
_BARS = re.compile(r"\|{2,4}|\| \|(?: \|)?(?!\|)|(?<=\s)\|(?=\s[\d\s.,]+$)|(?<=\d\s)\|(?=\s)")
_NUMBERS = re.compile(r"(?i)(?:[-\d\s.,;\[\]]|n/?an?)+")
_RATINGS = re.compile(r"\d+([.,]\d+)?( +\d+([.,]\d+)?)+")
_MARKS = "|\t;,"


def has_bars(lines: list[str]) -> bool:
    return _is_usual(lines, lambda line: bool(_UNION_LINE.search(line)))


def mark_for_bars(lines: list[str]) -> str | None:
    """The mark that stands where the bars stood, in a file that has no header."""
    return next((mark for mark in _MARKS if _is_usual(lines, partial(_is_marked, mark=mark))), None)


def _is_marked(line: str, mark: str) -> bool:
    """One number after one mark could be anything, and is left to the reader of tables."""
    ratings = "".join(_marked_cells(line, mark)[2:])
    return bool(_RATINGS.fullmatch(ratings) or (ratings and 3 * mark in line.replace('"', "")))


def _is_usual(lines: list[str], holds: Callable[[str], bool]) -> bool:
    filled = [line for line in lines if line.strip(_MARKS + ' "\n')]
    return 2 * sum(map(holds, filled)) > len(filled)


def _marked_cells(line: str, mark: str) -> list[str]:
    """The id, the story and the ratings, or nothing. A story without quotes may hold the mark."""
    cells = next(csv.reader([line.strip()], delimiter=mark), [])
    filled = [place for place, cell in enumerate(cells) if cell.strip()]
    if len(filled) < 2 or " " in (name := cells[filled[0]].strip()):
        return []
    last = next((place for place in reversed(filled[1:]) if _NUMBERS.fullmatch(cells[place])), len(cells))
    story = [place for place in filled[1:] if place < last]
    told = mark.join(cells[story[0] : story[-1] + 1]) if story else ""
    return [name, told.strip(), "".join(cells[last : last + 1]).strip()]


def union_table(text: Text, log: Log, mark: str | None = None) -> Table:
    rows = {}
    for number, line in enumerate(text.lines(), start=1):
        if cells := _marked_cells(line, mark) if mark else _barred_cells(line):
            rows[number] = cells
        elif line.strip():
            log.drop(text.name, number, "no |||", line)
    cells_by_line = pd.DataFrame.from_dict(rows, orient="index", columns=["id", "story", "ratings"], dtype="str")
    return Table(text.name, cells_by_line)


def _barred_cells(line: str) -> list[str]:
    """The id and the ratings are told by what they hold, since a line may lack either, and a story may hold a bar."""
    cells = [cell.strip(" |") for cell in _BARS.split(line.strip().strip('"'))]
    is_title = not any(cells[1:]) and not cells[0].isdecimal()
    if len(cells) < 2 or is_title or ("|||" not in line and " " in cells[0]):
        return []
    name, (story, *rest) = (cells[0], cells[1:]) if len(cells[0].split()) < 3 else ("", cells)
    while rest and len(rest[0].split()) > 2 and not _NUMBERS.fullmatch(rest[0].partition("|")[0]):
        story += " " + rest.pop(0)
    return [name, story, next(filter(None, rest), "").partition("|")[0]]
