"""Text files with a row on each line, such as CSV and TSV. clevercsv finds the dialect, and pandas parses."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from core.errors import InputError
from core.tasks import limits
from core.tasks.formats.header import SAMPLE_ROWS, TITLE_ROWS, table_from_grid
from core.tasks.formats.labelled_lines import label_first_share, labelled_lines_table
from core.tasks.formats.table import Table, heading_key, matches, no_rows
from core.tasks.formats.text import Text
from core.tasks.options import ReadOptions
from core.tasks.reading import Log

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
NO_SEPARATOR = "\x1f"
MARKS = "\t;|,"
_SAMPLE_CHARACTERS = 20_000
# Columns parsed beyond the table's own, to catch the rows that run over.
_SPARE_COLUMNS = 4
_MARKS_KEPT = "is not quoted as CSV is, so its quotation marks were kept as text. The option quoting decides otherwise."
_QUOTINGS = {"csv": ('"', ""), "backslash": ('"', "\\"), "none": ("", "")}
_AS_WRITTEN: dict[str, Any] = {
    "dtype": pd.ArrowDtype(pa.large_string()),
    "na_filter": False,
    "skip_blank_lines": False,
    "lineterminator": "\n",
}


class Dialect(NamedTuple):
    """A separator and a way of quoting, in the csv module's terms. A character that is not used is empty."""

    delimiter: str
    quotechar: str = ""
    escapechar: str = ""

    def keywords(self) -> dict[str, Any]:
        """Return the keywords with which the csv module and pandas read this dialect."""
        return {
            "delimiter": self.delimiter,
            "quotechar": self.quotechar or '"',
            "quoting": csv.QUOTE_MINIMAL if self.quotechar else csv.QUOTE_NONE,
            "escapechar": self.escapechar or None,
            "skipinitialspace": self.delimiter != "\t",
        }


def header_line(lines: list[str], headings: frozenset[str]) -> int | None:
    """Return the number, from 0, of the line that has one of the headings. A line of several cells beats a title."""
    is_wide = {}
    for number, cells in enumerate(re.split(f"[{MARKS}]", line) for line in lines):
        is_short = all(len(cell.split()) <= 5 and not cell.strip().endswith((".", "!")) for cell in cells)
        if is_short and headings & set(map(heading_key, cells)):
            is_wide[number] = len(cells) > 1
    return max(is_wide, key=is_wide.__getitem__, default=None)


def delimited_table(text: Text, headings: frozenset[str], options: ReadOptions, log: Log) -> Table:
    """Read CSV, TSV, or lines that start with their label. `table_from_grid` describes the arguments."""
    line_count = text.data.count(b"\n") + (0 if text.data.endswith(b"\n") else 1)
    limits.check_rows(line_count, text.name)
    csv.field_size_limit(limits.MAX_BYTES)
    named = _named_separator(options.separator) if options.separator else ""
    # Skipped lines stay as empty ones, so that the others keep their numbers. The parser's separator is one byte.
    skipped = min(options.skip_lines or 0, line_count)
    data = b"\n" * skipped + b"".join(text.data.split(b"\n", skipped)[skipped:])
    text = Text(text.name, data if named.isascii() else data.replace(named.encode(), NO_SEPARATOR.encode()))
    sample = list(filter(str.strip, text.lines().readlines(_SAMPLE_CHARACTERS + skipped)))
    if not sample:
        raise no_rows(text.name)
    dialect = _sniffed(sample, headings, named if named.isascii() else NO_SEPARATOR)
    if dialect.delimiter == " ":
        return labelled_lines_table(text.name, enumerate(text.lines(), start=1), log)
    dialect = _checked_quoting(text, dialect, options.quoting, log)
    grid, widths = _read_cells(text, dialect, line_count)
    if not options.quoting and _marks_may_be_text(text, dialect, grid, line_count):
        if dialect.delimiter != "\t":
            raise InputError(
                f"Line {grid.index[np.argmax(np.diff(grid.index, append=0) != 1)]} of {text.name} opens a quotation "
                "mark that closes on a later line, yet each of those lines could be a row. "
                "Set the option quoting to csv for one text, or to none for several."
            )
        log.note(f"{log.cite(text.name)} {_MARKS_KEPT}", "quoting")
        grid, widths = _read_cells(text, Dialect("\t"), line_count)
    grid = grid if named.isascii() else grid.replace(NO_SEPARATOR, named, regex=True)
    table = table_from_grid(text.name, grid, headings, options, log, widths)
    return replace(_without_empty_lines(table, text), has_inferred_quoting=not options.quoting)


def _without_empty_lines(table: Table, text: Text) -> Table:
    """Stop counting empty lines as data rows. A row of empty cells still counts, as it does for pandas."""
    lines = table.data_lines()
    if len(lines) == len(table.cells):
        return table
    empty = [number for number, line in enumerate(io.BytesIO(text.data), 1) if not line.strip(b" \n")]
    return replace(table, row_lines=lines[~np.isin(lines, empty) | np.isin(lines, table.cells.index)])


def _named_separator(name: str) -> str:
    """Return the character that the option separator names, such as a tab for "tab"."""
    separator = SEPARATORS.get(name.casefold(), "\t" if name == "\\t" else name)
    if len(separator) != 1 or separator in '"\\\r\n\0':
        raise InputError(f"'{name}' cannot be a separator. Give one character, or one of: {', '.join(SEPARATORS)}.")
    return separator


def _sniffed(sample: list[str], headings: frozenset[str], named: str) -> Dialect:
    """Return the dialect of the first lines. A space as the delimiter stands for lines that start with their label."""
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    # A line with two known headings is the header, and holds the separator.
    headers = (
        line for line in sample[:TITLE_ROWS] if len(headings & set(map(heading_key, re.split(f"[{MARKS}]", line)))) > 1
    )
    certain = named or sorted(set(next(headers, "")) & set(MARKS))
    quotings = [*_QUOTINGS.values(), ("'", ""), ("'", "\\")]
    dialects = [Dialect(mark, *quoting) for mark in certain or MARKS for quoting in quotings]
    if not certain:
        # The commas of plain prose make a dialect too, but not rows of one width.
        evenness = {dialect: _evenness(sample, dialect) for dialect in dialects}
        if label_first_share(sample) > max(evenness.values()):
            return Dialect(" ")
        dialects = [dialect for dialect in dialects if evenness[dialect] > 0.5] or [Dialect(NO_SEPARATOR)]
    start = "".join(sample)[: 5 * _SAMPLE_CHARACTERS]
    scores = ConsistencyDetector().compute_consistency_scores(start, [SimpleDialect(*each) for each in dialects])
    return max(dialects, key=lambda dialect: scores[SimpleDialect(*dialect)].Q or 0)


def _evenness(sample: list[str], dialect: Dialect) -> float:
    """Return the share of rows with the commonest number of cells above one. With tabs, any such number counts."""
    widths = Counter(map(len, csv.reader(sample, **dialect.keywords())))
    counts = [0, *(count for width, count in widths.items() if width > 1)]
    return (sum(counts) if dialect.delimiter == "\t" else max(counts)) / widths.total()


def _checked_quoting(text: Text, sniffed: Dialect, named: str | None, log: Log) -> Dialect:
    """Return a quoting that the whole file keeps to. The sniffer saw only its start, and GLUE's marks are text."""
    separator = sniffed.delimiter
    candidates = [Dialect(separator, *_QUOTINGS[each]) for each in ([named] if named else ["csv", "backslash"])]
    # A file in which no cell opens with an apostrophe would keep to that quoting too, and lose its backslashes.
    has_apostrophes = sniffed.quotechar == "'" and re.search(f"(?m)(^|{re.escape(separator)} ?)'".encode(), text.data)
    for dialect in [sniffed, *candidates] if has_apostrophes and not named else candidates:
        # Tabs seldom need quotes, and apostrophes are seldom quotes: there, a single stray mark speaks against them.
        if not _misquoted_line(text, dialect, exact=not named and (separator == "\t" or dialect.quotechar == "'")):
            return dialect
    if named or not (separator == "\t" or _is_even(text, sniffed)):
        raise InputError(
            f"Line {_misquoted_line(text, candidates[0])} of {text.name} opens a quotation mark that is not closed at "
            'the end of its cell. Close it and double any inside (""), or set the option quoting to none if they are '
            "ordinary text."
        )
    if sniffed.quotechar == '"' or separator != "\t":
        log.note(f"{log.cite(text.name)} {_MARKS_KEPT}", "quoting")
    return Dialect(separator)


def _marks_may_be_text(text: Text, dialect: Dialect, grid: pd.DataFrame, line_count: int) -> bool:
    """Return whether a few quotation marks only happen to pair up, across rows or needlessly among tabs."""
    is_joined = len(grid) < line_count
    if dialect.quotechar != '"' or dialect.delimiter == NO_SEPARATOR or not (is_joined or dialect.delimiter == "\t"):
        return False
    # A CSV writer shows in doubled or escaped marks, or in a pair of marks on most rows.
    if b'""' in text.data or dialect.escapechar or not 0 < text.data.count(b'"') < 1.6 * len(grid):
        return False
    return _is_even(text, dialect) if is_joined else not any(matches(cells, "\t").any() for _, cells in grid.items())


def _is_even(text: Text, dialect: Dialect) -> bool:
    """Return whether every line has the same number of separators, and so could be a row of its own."""
    return len({line.count(dialect.delimiter) for line in text.lines() if line.strip()}) == 1


def _misquoted_line(text: Text, dialect: Dialect, *, exact: bool = False) -> int:
    """Return the first line with a quoted cell that does not end in its mark, or 0. pandas would not notice it.

    With `exact`, a mark inside an unquoted cell counts as a fault too.
    """
    separator, mark, escape = map(re.escape, dialect)
    if not mark:
        return 0
    cell_start = f"(?:(?<![^{separator}\n])|(?<=[{separator}\n] ))"
    content = f"[^{mark}{escape}]++|{mark}{mark}" + (f"|{escape}." if escape else "")
    quoted = f"{cell_start}{mark}(?:{content})*+{mark}(?![^{separator}\n])"
    stray = "" if exact else f"|(?!{cell_start}){mark}"
    valid = next(re.finditer(f"(?s)(?:[^{mark}]++|{quoted}{stray})*+".encode(), text.data))
    return 0 if valid.end() == len(text.data) else 1 + text.data.count(b"\n", 0, valid.end())


def _read_cells(text: Text, dialect: Dialect, line_count: int) -> tuple[pd.DataFrame, list[int]]:
    """Split a file into a grid of text cells, and return it with the number of cells in each of its first rows.

    No row is taken as a header yet. Each row's index is the line of the file on which it starts, from 1, which differs
    from its position once a quoted cell has held a line break.
    """
    lines = (line.decode().replace("\r", " ") for line in io.BytesIO(text.data))
    widths = list(map(len, islice(csv.reader(lines, **dialect.keywords()), SAMPLE_ROWS)))
    width = max(int(np.median(widths)), *widths[: 3 * TITLE_ROWS])
    limits.check_columns(width, text.name)
    # An empty header is put in front, since pandas then pads short rows and cuts long ones to its width.
    columns = range(width + _SPARE_COLUMNS)
    stream = io.BytesIO(f"{dialect.delimiter * columns[-1]}\n".encode() + text.data)
    try:
        grid = pd.read_csv(stream, usecols=columns, **dialect.keywords(), **_AS_WRITTEN).astype("str")
    except pd.errors.ParserError as error:
        raise InputError(f"{text.name} cannot be parsed ({error}). Set the options separator and quoting.") from error
    lines_per_row = np.ones(len(grid), dtype=int)
    if len(grid) < line_count:
        lines_per_row += sum(cells.str.count("\n").to_numpy() for _, cells in grid.items())
    return grid.set_axis(1 + np.cumsum(lines_per_row) - lines_per_row), widths
