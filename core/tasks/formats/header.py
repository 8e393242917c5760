"""A grid of cells to a table: find the header under any title, and account for the rows that do not fit."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from core.errors import InputError
from core.tasks.formats.table import NUMBER, Table, column_names, heading_key, matches, no_rows, too_many
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, counted, listed

SAMPLE_ROWS = 1_000
TITLE_ROWS = 30
_LONGEST_HEADING = 80


def table_from_grid(
    name: str, grid: pd.DataFrame, headings: frozenset[str], options: ReadOptions, log: Log, widths: Sequence[int] = ()
) -> Table:
    """`grid` holds texts under their line numbers. `widths` counts the first rows' cells, before any padding."""
    top = grid.head(SAMPLE_ROWS)
    padded = zip(top.index, top.to_numpy().tolist(), widths or [len(top.columns)] * len(top), strict=False)
    sample = {line: cells[:width] for line, cells, width in padded if "".join(cells).strip()}
    if not sample:
        raise no_rows(name)
    lines, rows = list(sample), list(sample.values())
    first, has_header = _find_start(name, rows, headings, options, log)
    if first:
        skipped = listed(lines[:first], quote=False)
        log.warn(f"Skipped {counted(first, 'line')} above the table in {name}, as a title: {skipped}.")
    body = {line: sample[line] for line in lines[first + has_header :] if not _is_rule(sample[line])}
    header = _header(rows[first], list(body.values())) if has_header else [""] * _usual_width(body.values())

    grid = grid.loc[lines[first] + has_header :]
    filled = pd.concat([(cells != "") & ~cells.str.isspace() for _, cells in grid.items()], axis=1)
    is_row = filled.any(axis=1) & ~grid.index.isin(sample.keys() - body.keys())
    overlong = is_row & filled.iloc[:, len(header) :].any(axis=1)
    if too_many(overlong.sum(), is_row.sum()) or (overlong.any() and overlong.equals(is_row)):
        raise InputError(
            f"{name} has {counted(overlong.sum(), 'row')} with more than {counted(len(header), 'cell')} (lines "
            f"{listed(grid.index[overlong], quote=False)}). Put texts that hold the separator in quotation marks, "
            "or set the options separator, quoting or skip_lines."
        )
    for line in grid.index[overlong]:
        log.drop(name, line, "more cells than the table has columns", " | ".join(grid.loc[line]).rstrip(" |"))
    table = grid.iloc[:, : len(header)]
    is_row &= ~overlong & ~grid.index.isin(_repeated_headers(name, table, header, log))
    if not is_row.any():
        raise no_rows(name)
    return Table(name, table[is_row].set_axis(column_names(header), axis=1), has_header)


def _repeated_headers(name: str, table: pd.DataFrame, header: list[str], log: Log) -> list[int]:
    """Files that were joined end to end each bring their header."""
    if not any(keys := list(map(heading_key, header))):
        return []
    spellings = "|".join(re.escape(cell.strip(" \ufeff")) for cell in header)
    repeats = []
    for line in table.index[matches(table.iloc[:, 0], f"(?i)^[ \ufeff]*({spellings}) *$")]:
        cells = table.loc[line].tolist()
        if (again := list(map(heading_key, cells))) == keys:
            repeats.append(line)
            log.drop(name, line, "the header repeated", " | ".join(cells))
        elif sorted(again) == sorted(keys):
            raise InputError(
                f"Line {line} of {name} repeats the header with the columns in another order. "
                "Give the rows below it the order of those above."
            )
    return repeats


def _is_rule(cells: list[str]) -> bool:
    """The dashes under the header of a Markdown table or a database's printout."""
    return all(re.fullmatch(r"\s*(:?[-=+]{3,}:?)?\s*", cell) for cell in cells)


def _header(cells: list[str], body: list[list[str]]) -> list[str]:
    # R writes row numbers without a heading, which leaves the header one cell short.
    is_numbered = all(len(row) == len(cells) + 1 and row[0].isdecimal() and row[-1] for row in body)
    return ["", *cells] if body and is_numbered and len({row[0] for row in body}) == len(body) else cells


def _usual_width(rows: Iterable[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _find_start(
    name: str, rows: list[list[str]], headings: frozenset[str], options: ReadOptions, log: Log
) -> tuple[int, bool]:
    """The first row of the table proper, and whether it is a header."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    is_wide = sum(count > 1 for count in filled) > max(0, len(rows) - TITLE_ROWS) / 2
    first = next((number for number, count in enumerate(filled[:TITLE_ROWS]) if count > 1 and is_wide), 0)
    if options.header is False:
        return first, False

    named = [column for column in (options.text, options.text_b, options.label) if column and not column.isdecimal()]
    known = headings | set(map(heading_key, named))
    hits = [_known_headings(number, rows, known) for number in range(min(len(rows), TITLE_ROWS))]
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
    if any(len(cell.strip()) > _LONGEST_HEADING for cell in row):
        return 0
    others = [other for other in rows if other != row and other != [f"\ufeff{row[0]}", *row[1:]]]
    recurs = [any(other[column : column + 1] == [cell] for other in others) for column, cell in enumerate(row)]
    hits = sum(heading_key(cell) in known and not again for cell, again in zip(row, recurs, strict=True))
    looks_like_data = any(cell and again for cell, again in zip(row, recurs, strict=True))
    return 0 if hits == 1 and looks_like_data else hits


def _is_numbering(row: list[str]) -> bool:
    """pandas writes 0, 1, 2 over columns that have no names."""
    cells = row[not row[0] :]
    return len(cells) > 1 and cells == [str(number) for number in range(len(cells))]


def _stands_out(row: list[str], below: list[list[str]]) -> bool:
    """Whether words stand over a column of numbers or of recurring values that they are not one of."""
    if any(len(cell.strip()) > _LONGEST_HEADING or cell.endswith((".", "!")) for cell in row):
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
