"""Text files with a row on each line: which separator, and is a quotation mark syntax or text?

`csv.Sniffer` is no help here. It takes the stray quotation marks of GLUE and SentEval for syntax, which merges rows.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from core.errors import InputError
from core.tasks import limits
from core.tasks.decoding import Text
from core.tasks.headings import ALL_LABELS, ALL_TEXTS, heading_key
from core.tasks.labelled_lines import label_first_share, labelled_lines_table
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, counted
from core.tasks.table import Record, Table, table_from_records, too_many

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_SAMPLE_LINES = 500
_NO_SEPARATOR = "\x1f"
_WRAPPED = re.compile(r'"(?:[^"]|"")*+"')


@dataclass(frozen=True)
class _Lines:
    text: Text
    skipped: int

    def __iter__(self) -> Iterator[str]:
        return islice(self.text.lines(), self.skipped, None)


class _BrokenQuoteError(InputError):
    pass


def delimited_table(text: Text, options: ReadOptions, log: Log) -> Table:
    limits.check_rows(text.line_count(), text.name)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_CHARACTERS))
    lines = _Lines(text, options.skip_lines or 0)
    separator = _named_separator(options.separator) if options.separator else _guess_separator(lines)
    if separator == " ":
        return labelled_lines_table(text.name, enumerate(lines, start=lines.skipped + 1), log)
    quoting = options.quoting or _guess_quoting(lines, separator, log)
    return table_from_records(text.name, _records(lines, separator, quoting), options, log)


def _named_separator(name: str) -> str:
    separator = SEPARATORS.get(name.casefold(), "\t" if name == "\\t" else name)
    if len(separator) != 1 or separator in '"\\\r\n':
        raise InputError(f"'{name}' cannot be a separator. Give one character, or one of: {', '.join(SEPARATORS)}.")
    return separator


def _guess_separator(lines: _Lines) -> str:
    """The one that cuts most lines into the same number of cells. Of equals, the one that is rarer in prose."""
    sample = [line[:100_000] for line in islice(filter(str.strip, lines), _SAMPLE_LINES)]
    scores = {separator: _evenness(sample, separator) for separator in "\t;|,"}
    scores[" "] = label_first_share(sample)
    best = max(scores, key=scores.__getitem__)
    names_one_column = bool(sample) and heading_key(sample[0]) in ALL_TEXTS and not re.search("[\t;|,]", sample[0])
    return best if scores[best] > (0.95 if names_one_column and best == "," else 0.5) else _NO_SEPARATOR


def _evenness(sample: list[str], separator: str) -> float:
    literal = [line.split(separator) for line in sample]
    try:
        quoted = list(csv.reader(sample, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        quoted = literal
    scores = [0.0]
    for rows in (literal, quoted):
        if widths := Counter(len(row) for row in rows if len(row) > 1):
            keys = ({heading_key(cell) for cell in row if len(cell) < 80} for row in rows[:30])
            has_header = any(row & ALL_TEXTS and row & ALL_LABELS for row in keys)
            # Tabs are rare in prose, so every line that has one counts, however many it has.
            even = widths.total() if separator == "\t" else max(widths.values())
            scores.append(even / len(rows) + has_header)
    return max(scores)


def _records(lines: _Lines, separator: str, quoting: str) -> Iterator[Record]:
    line = lines.skipped + 1
    if quoting == "none":
        for number, content in enumerate(lines, start=line):
            yield number, content.rstrip("\n").split(separator)
        return
    reader = csv.reader(
        lines,
        delimiter=separator,
        strict=True,
        skipinitialspace=separator != "\t",
        escapechar="\\" if quoting == "backslash" else None,
    )
    try:
        for cells in reader:
            yield line, cells
            line = lines.skipped + reader.line_num + 1
    except csv.Error as error:
        raise _BrokenQuoteError(
            str(limits.long_cell(lines.text.name, line))
            if "field limit" in str(error)
            else f"Line {line} of {lines.text.name} opens a quotation mark that is not closed at the end of its cell. "
            'Close it and double any inside (""), or set the option quoting to none if they are ordinary text.'
        ) from error


@dataclass
class _Survey:
    """How a file looks when each line is simply cut at the separator."""

    width: int
    rows: int
    misfits: int
    opening: int
    """Cells that start with a quotation mark."""
    wrapped: int
    """Cells just as a CSV writer quotes them."""
    doubled: int
    """Wrapped cells with a doubled mark inside."""
    stray: int
    """Cells with a mark that no CSV writer would leave so."""


def _survey(lines: Iterable[str], separator: str) -> _Survey:
    widths: Counter[int] = Counter()
    opening = wrapped = doubled = stray = 0
    for line in filter(str.strip, lines):
        widths[line.count(separator) + 1] += 1
        if '"' not in line:
            continue
        for cell in map(str.strip, line.split(separator)):
            opening += cell.startswith('"')
            if _WRAPPED.fullmatch(cell):
                wrapped += 1
                doubled += '""' in cell
            else:
                stray += '"' in cell
    width, fitting = max(widths.items(), key=lambda item: (item[0] > 1, item[1]), default=(1, 0))
    return _Survey(width, widths.total(), widths.total() - fitting, opening, wrapped, doubled, stray)


def _guess_quoting(lines: _Lines, separator: str, log: Log) -> str:
    """Judged on the whole file: one quotation mark on the last line can decide it."""
    name = lines.text.name
    literal = _survey(lines, separator)
    if not literal.opening:
        return "none"
    is_tab = separator in ("\t", _NO_SEPARATOR)
    could_be_literal = not too_many(literal.misfits, literal.rows) if is_tab else not literal.misfits
    looks_written_as_csv = literal.doubled > 10 * literal.stray or literal.wrapped >= max(3, 0.8 * literal.rows)
    try:
        needs_quotes, swallowing_line = _quoted_cells(lines, separator, literal.width)
    except _BrokenQuoteError:
        if any('\\"' in line for line in lines) and _parses_with_backslashes(lines, separator):
            return "backslash"
        if looks_written_as_csv or not could_be_literal:
            raise
    else:
        if swallowing_line and could_be_literal and not looks_written_as_csv:
            if not is_tab:
                raise InputError(
                    f"Line {swallowing_line} of {name} opens a quotation mark that closes on a later line, yet each of "
                    "those lines could be a row. Set the option quoting to csv for one text, or to none for several."
                )
        elif not is_tab or needs_quotes or looks_written_as_csv:
            return "csv"
    if literal.doubled or (literal.wrapped and not (is_tab and literal.stray)):
        log.warn(
            f"{name} is not quoted as CSV is, so its quotation marks were kept as text, even in the "
            f"{counted(literal.wrapped, 'cell')} wholly inside them. The option quoting decides otherwise."
        )
    return "none"


def _quoted_cells(lines: _Lines, separator: str, width: int) -> tuple[bool, int]:
    """Read as CSV: whether any cell needs its quotes, and the first line (or 0) where one seems to swallow rows."""
    needs_quotes, swallowing_line = False, 0
    for line, cells in _records(lines, separator, "csv"):
        content = "".join(cells)
        breaks, separators = content.count("\n"), content.count(separator)
        needs_quotes |= breaks + separators > 0
        if not swallowing_line and separators >= 0.8 * breaks * (width - 1) > 0:
            swallowing_line = line
    return needs_quotes, swallowing_line


def _parses_with_backslashes(lines: _Lines, separator: str) -> bool:
    try:
        return all(_records(lines, separator, "backslash"))
    except _BrokenQuoteError:
        return False
