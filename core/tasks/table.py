"""Rows of cells to a table: find the header under any title, and account for the rows that do not fit."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.headings import KNOWN, heading_key
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, counted, listed

Record = tuple[int, list[str]]
"""A row's line number, from 1, and its cells."""

BLOCK_ROWS = 10_000
_SAMPLE_ROWS = 1_000
_TITLE_ROWS = 30
_LONGEST_HEADING = 80
NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    cells: pd.DataFrame
    """Text only, with "" for an empty cell. The index holds the line numbers."""
    has_header: bool = True
    split: str = ""
    spans: pd.DataFrame | None = None
    """For a task on words: `start` and `end`, the characters of each word in its text."""


def too_many(bad: int, total: int) -> bool:
    """A few broken rows are dropped and reported. More than that means that the file is being misread."""
    return bad > max(2, total / 20)


def table_from_records(name: str, records: Iterable[Record], options: ReadOptions, log: Log) -> Table:
    filled = (record for record in records if "".join(record[1]).strip())
    sample = list(islice(filled, _SAMPLE_ROWS))
    if not sample:
        raise no_rows(name)
    limits.check_columns(_usual_width(cells for _, cells in sample), name)
    first, has_header = _find_start(name, [cells for _, cells in sample], options, log)
    if first:
        skipped = listed((line for line, _ in sample[:first]), quote=False)
        log.warn(f"Skipped {counted(first, 'line')} above the table in {name}, as a title: {skipped}.")
    body = [record for record in sample[first + has_header :] if not _is_rule(record[1])]
    header = _header(sample[first][1], body) if has_header else [""] * _usual_width(cells for _, cells in body)
    limits.check_columns(len(header), name)

    overlong: list[int] = []
    fitting = _fitted(name, chain(body, filled), header, overlong, log)
    blocks = []
    while block := list(islice(fitting, BLOCK_ROWS)):
        lines, rows = zip(*block, strict=True)
        blocks.append(text_frame(dict(enumerate(zip(*rows, strict=True))), lines, name, log))
    kept = sum(map(len, blocks))
    if too_many(len(overlong), kept + len(overlong)) or (overlong and not kept):
        raise InputError(
            f"{name} has {counted(len(overlong), 'row')} with more than {counted(len(header), 'cell')} (lines "
            f"{listed(overlong, quote=False)}). Put texts that hold the separator in quotation marks, "
            "or set the options separator, quoting or skip_lines."
        )
    if not blocks:
        raise no_rows(name)
    return Table(name, pd.concat(blocks).set_axis(column_names(header), axis=1), has_header)


def text_frame(columns: Mapping[Any, Sequence[str]], lines: Sequence[int], name: str, log: Log) -> pd.DataFrame:
    try:
        arrays = {key: pd.array(list(cells), dtype="str") for key, cells in columns.items()}
    except UnicodeEncodeError:
        log.warn(f"{name} has halves of characters, as when an emoji is cut in two. Each became a question mark.")
        mended = {key: [cell.encode(errors="replace").decode() for cell in cells] for key, cells in columns.items()}
        arrays = {key: pd.array(cells, dtype="str") for key, cells in mended.items()}
    return pd.DataFrame(arrays, index=pd.Index(lines, dtype="int64"))


def column_names(header: Iterable[str]) -> list[str]:
    """A column without a name goes by its number, and a repeated name gets its number added."""
    names: list[str] = []
    for number, cell in enumerate(header):
        name = " ".join(cell.encode(errors="replace").decode().lstrip("\ufeff").split()) or str(number)
        while name in names:
            name += f" ({number})"
        names.append(name)
    return names


def no_rows(name: str) -> InputError:
    return InputError(f"{name} is empty: it has no rows of data. Give one example on each row.")


def _fitted(name: str, records: Iterable[Record], header: list[str], overlong: list[int], log: Log) -> Iterator[Record]:
    width, keys = len(header), list(map(_folded, header))
    names = set(keys) - {""}
    for line, cells in records:
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                overlong.append(line)
                log.drop(name, line, "more cells than the table has columns", " | ".join(cells))
                continue
            cells = (cells + [""] * width)[:width]
        # Files that were joined end to end each bring their header.
        may_be_header = names and len(cells[0]) <= _LONGEST_HEADING and _folded(cells[0]) in keys
        if not may_be_header or sorted(again := list(map(_folded, cells))) != sorted(keys):
            yield line, cells
        elif again == keys:
            log.drop(name, line, "the header repeated", " | ".join(cells))
        else:
            raise InputError(
                f"Line {line} of {name} repeats the header with the columns in another order. "
                "Give the rows below it the order of those above."
            )


def _folded(cell: str) -> str:
    return cell.strip(" \ufeff").casefold()


def _is_rule(cells: list[str]) -> bool:
    """The dashes under the header of a Markdown table or a database's printout."""
    return all(re.fullmatch(r"\s*(:?[-=+]{3,}:?)?\s*", cell) for cell in cells)


def _header(cells: list[str], body: list[Record]) -> list[str]:
    # R writes row numbers without a heading, which leaves the header one cell short.
    if body and all(len(row) == len(cells) + 1 and row[0].isdecimal() and row[-1] for _, row in body):
        numbers = {row[0] for _, row in body}
        if len(numbers) == len(body):
            return ["", *cells]
    return cells


def _usual_width(rows: Iterable[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _find_start(name: str, rows: list[list[str]], options: ReadOptions, log: Log) -> tuple[int, bool]:
    """The first row of the table proper, and whether it is a header."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    is_wide = sum(count > 1 for count in filled) > max(0, len(rows) - _TITLE_ROWS) / 2
    first = next((number for number, count in enumerate(filled[:_TITLE_ROWS]) if count > 1 and is_wide), 0)
    if options.header is False:
        return first, False

    named = [column for column in (options.text, options.text_b, options.label) if column and not column.isdecimal()]
    known = KNOWN | set(map(heading_key, named))
    hits = [_known_headings(number, rows, known) for number in range(min(len(rows), _TITLE_ROWS))]
    if max(hits) >= 2:
        return next(number for number, count in enumerate(hits) if count >= 2), True
    if options.header or hits[first] or _is_numbering(rows[first]):
        return first, True
    if not _stands_out(rows[first], rows[first + 1 :]):
        return first, False
    quoted = f"The first row of {name} ({listed(rows[first], most=4)})"
    if not all(len(cell.split()) <= 5 for cell in rows[first]):
        log.warn(f"{quoted} is unlike the rest, and was taken for data. If it is a header, set the option header.")
        return first, False
    # A title can have two cells too. Of two odd rows, the header is the one next to the data.
    if len(rows) > first + 10 and _stands_out(rows[first + 1], rows[first + 2 :]):
        first += all(len(cell.split()) <= 3 for cell in rows[first + 1])
    log.warn(
        f"The row {listed(rows[first], most=4)} of {name} was taken for a header. "
        "If it is data, set the option header to false."
    )
    return first, True


def _known_headings(number: int, rows: list[list[str]], known: frozenset[str]) -> int:
    """A class can be called "question" or "review" too, but then it recurs in its column."""
    row = rows[number]
    if not all(map(_could_be_heading, row)):
        return 0
    others = [other for other in rows if other != row and other != [f"\ufeff{row[0]}", *row[1:]]]
    recurs = [any(other[column : column + 1] == [cell] for other in others) for column, cell in enumerate(row)]
    hits = sum(heading_key(cell) in known and not again for cell, again in zip(row, recurs, strict=True))
    looks_like_data = any(cell and again for cell, again in zip(row, recurs, strict=True))
    return 0 if hits == 1 and looks_like_data else hits


def _could_be_heading(cell: str) -> bool:
    return len(cell.strip()) <= _LONGEST_HEADING


def _is_numbering(row: list[str]) -> bool:
    """pandas writes 0, 1, 2 over columns that have no names."""
    cells = row[not row[0] :]
    return len(cells) > 1 and cells == [str(number) for number in range(len(cells))]


def _stands_out(row: list[str], below: list[list[str]]) -> bool:
    """Whether words stand over a column of numbers or of recurring values that they are not one of."""
    if not all(_could_be_heading(cell) and not cell.endswith((".", "!")) for cell in row):
        return False
    verdicts = []
    for column, cell in enumerate(cell.strip().casefold() for cell in row):
        values = Counter(other[column].strip().casefold() for other in below if len(other) > column)
        values.pop("", None)
        if not cell or not values:
            continue
        if sum(count for value, count in values.items() if NUMBER.fullmatch(value)) > 0.9 * values.total():
            verdicts.append(not NUMBER.fullmatch(cell))
        elif len(values) <= values.total() / 2:
            verdicts.append(cell not in values)
    return bool(verdicts) and all(verdicts)
