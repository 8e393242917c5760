"""Read texts that need no labels, from any table or from a file with a text on each line."""

import io
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from core.errors import InputError
from core.tasks.columns import text_columns
from core.tasks.formats.conllu import is_conllu, word_rows
from core.tasks.formats.delimited import MARKS, NO_SEPARATOR, delimited_table, header_line
from core.tasks.formats.header import TITLE_ROWS
from core.tasks.formats.headings import KNOWN, find_column
from core.tasks.formats.sources import file_source
from core.tasks.formats.table import VECTOR_CELL, Table, heading_key
from core.tasks.formats.table_files import as_tables, text_or_tables
from core.tasks.formats.tagged_words import conll_table, from_token_lists, is_conll, offset_columns, spans_in
from core.tasks.formats.text import Text
from core.tasks.options import ReadOptions
from core.tasks.profiles import profile_columns
from core.tasks.reading import Log, listed
from core.warnings import pass_on, warn

_MOST_TITLE_LINES = 3
_TABLE_NAME = r"(?i)\.[ct]sv(\.gz)?$"
_WORD_COLUMNS = ["text", "start", "end"]


class FileRows(NamedTuple):
    """Every row of a file, in its order and numbered from 0."""

    cells: pd.DataFrame
    """All the file's columns, under their own headings."""
    inputs: pd.DataFrame
    """What a model reads, under a task's column names: `text`, with `text_b` or with `start` and `end`."""


class TextColumnError(InputError):
    """It is not clear which of a table's `columns` hold the texts. A page offers them to the user."""

    def __init__(self, message: str, columns: Sequence[str], *, is_pair: bool) -> None:
        super().__init__(message)
        self.columns, self.is_pair = list(columns), is_pair


def read_texts(path: Path) -> list[list[str]]:
    """Return each row of a file as its one text, or as the two of a pair. Rows that lack a text are left out."""
    table = read_table(path, ReadOptions(), ())
    columns = list(table.cells) if table.cells.shape[1] == 1 else text_columns(table)
    texts = checked_texts(table, columns).apply(lambda cells: cells.str.strip())
    return texts[(texts != "").all(axis=1)].to_numpy().tolist()


def read_rows(path: Path, options: ReadOptions, *, is_pair: bool, known_columns: Sequence[str] = ()) -> FileRows:
    """Read a file that a model is to label. No row is left out, even one that is empty or broken.

    Args:
        path: Any table, or a file with a text on each line.
        options: How to read it. `text` and `text_b` name the columns of the texts.
        is_pair: Whether the model takes pairs of texts.
        known_columns: The headings that the model's own texts had. They are used where the options name none.

    Raises:
        TextColumnError: Nothing names the columns, and more than one choice is possible.
    """
    table = read_table(path, options, known_columns)
    if not table.has_header and options.header is None and re.search(_TABLE_NAME, path.name):
        _refuse_possible_heading(table)
    columns = _choose_columns(table, options, known_columns, is_pair=is_pair)
    names = dict(zip(columns, ["text", "text_b"], strict=False))
    cells = table.cells if table.has_header else table.cells.rename(columns=names)
    return FileRows(cells, checked_texts(table, columns).rename(columns=names))


def read_words(path: Path, options: ReadOptions) -> FileRows:
    """Read every word of a CoNLL or CoNLL-U file or of lists of tokens, or every span of a table."""
    log = Log()
    found = text_or_tables(file_source(path).read(), path.name, KNOWN, options, log)
    if isinstance(found, Text) and is_conllu(found):
        words = word_rows(found, "upos", log)[0][_WORD_COLUMNS]
        parts = [FileRows(words, words)]
    elif isinstance(found, Text) and is_conll(found):
        parts = [_words_of(conll_table(found, options, Log()), options)]
    else:
        parts = [_words_of(table, options) for table in as_tables(found, KNOWN, options, log)]
    for warning in log.all_warnings():
        pass_on(warning)
    return FileRows(*(pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True)))


def _words_of(table: Table, options: ReadOptions) -> FileRows:
    """Return a row for each span of a table with offsets, or for each word of its lists of tokens."""
    if not table.tags:
        table = from_token_lists(table, options, Log(), needs_tags=False) or table
    text, spans, offsets = "text", table.spans, offset_columns(table, options)
    if offsets:
        text = find_column(table, options.text, "text") or text_columns(table)[0]
        spans = spans_in(table, text, offsets, options, Log())
    if spans is None:
        raise InputError(
            f"Words in sentences are needed here, and {table.name} marks none. Give a CoNLL or CoNLL-U file, lists of "
            "tokens, or texts with the columns start and end."
        )
    is_empty = spans["start"] >= spans["end"]
    if is_empty.any():
        raise InputError(f"The span on line {is_empty.idxmax()} of {table.name} marks no characters. Mend that line.")
    words = spans.assign(text=table.cells[text].to_numpy())[_WORD_COLUMNS]
    return FileRows(table.cells if offsets else words, words)


def read_table(path: Path, options: ReadOptions, known_columns: Sequence[str]) -> Table:
    """Return all of a file's rows as one table. A row that could not be read keeps its place, with empty cells."""
    named = filter(None, [options.text, options.text_b, *known_columns])
    headings = KNOWN | {heading_key(name) for name in named if not name.isdecimal()}
    log, data = Log(), file_source(path).read()
    found = text_or_tables(data, path.name, headings, options, log)
    tables = [_table_in_text(found, headings, options, log)] if isinstance(found, Text) else found
    for warning in log.all_warnings():
        pass_on(warning)
    parts = [table.cells.reindex(table.data_lines()) for table in tables]
    cells = pd.concat(parts, ignore_index=True).fillna("")
    return Table(path.name, _with_vectors(cells, data), tables[0].has_header)


def _with_vectors(cells: pd.DataFrame, data: bytes) -> pd.DataFrame:
    """Spell out the embeddings of a Parquet file, for which the reader of tasks leaves a placeholder."""
    names = [name for name, column in cells.items() if (column == VECTOR_CELL).any()]
    if not (names and data.startswith(b"PAR1")):
        return cells
    vectors = pq.read_table(io.BytesIO(data), columns=names).to_pydict()
    return cells.assign(**{name: [json.dumps(each) if each else "" for each in vectors[name]] for name in names})


def _table_in_text(text: Text, headings: frozenset[str], options: ReadOptions, log: Log) -> Table:
    """Read a text file as a delimited table, or else as a text on each line."""
    if not (options.separator or options.header or options.skip_lines):
        start = list(islice(filter(str.strip, text.lines()), TITLE_ROWS))
        is_named_a_table = bool(re.search(_TABLE_NAME, text.name))
        header = header_line(start if is_named_a_table else start[:1], headings) if options.header is None else None
        # Commas in prose have a space after them, and commas between cells have none.
        has_cells = is_named_a_table and re.search(r'(?m)[,;]["\w]|^"', "".join(start))
        has_tabs = 2 * sum("\t" in line for line in start) > len(start)
        if header is None and not has_cells and not has_tabs:
            lines = text.data.decode().rstrip("\n").split("\n")
            return Table(text.name, pd.DataFrame({"0": lines}, dtype="str"), has_header=False)
        if header is not None and not re.search(f"[{MARKS}]", start[header]):
            options = _options_for_one_column(text, start[header], options, log)
    table = delimited_table(text, headings, options, log)
    return _with_blank_lines(table, text, options.skip_lines or 0) if table.cells.shape[1] == 1 else table


def _options_for_one_column(text: Text, heading: str, options: ReadOptions, log: Log) -> ReadOptions:
    """Return the options that read a table of one column from the line with its heading, below any title."""
    above = next(number for number, line in enumerate(text.lines()) if line == heading)
    title = [line.strip() for line in islice(text.lines(), above) if line.strip()]
    if len(title) > _MOST_TITLE_LINES:  # they are texts, and so is the line that looks like a heading
        return options.model_copy(update={"separator": NO_SEPARATOR, "header": False})
    if title:
        log.note(f"Skipped what stands above the heading of {log.cite(text.name)}: {log.quote(*title)}.", "title")
    return options.model_copy(update={"separator": NO_SEPARATOR, "header": True, "skip_lines": above})


def _refuse_possible_heading(table: Table) -> None:
    """Ask about a lone word above sentences. Taking it for a text by mistake would shift every row."""
    lines = list(islice(filter(str.strip, table.cells.iloc[:, 0]), 2))
    if table.cells.shape[1] == 1 and len(lines) > 1 and len(lines[0].split()) == 1 < len(lines[1].split()):
        raise InputError(
            f"The first line of {table.name}, {listed([lines[0].strip()])}, could be a heading or a text. Set the "
            "option header to true or to false, or head the column text."
        )


def _with_blank_lines(table: Table, text: Text, skipped: int) -> Table:
    """Count the blank lines of a table with one column as rows: that is how a spreadsheet saves an empty cell."""
    lines = text.data.split(b"\n")
    is_blank = np.array([False, *(not line.strip() for line in lines)])  # by line number, from 1
    is_blank[: 1 + skipped] = False
    for line, cell in table.cells.iloc[:, 0].items():
        is_blank[line : line + 1 + cell.count("\n")] = False
    data_lines = table.data_lines()
    above_the_rows = np.flatnonzero(~is_blank[: data_lines[0]])[-1]
    blank_lines = np.flatnonzero(is_blank[: data_lines[-1]])
    return replace(table, row_lines=np.union1d(data_lines, blank_lines[blank_lines > above_the_rows]))


def _choose_columns(table: Table, options: ReadOptions, known_columns: Sequence[str], *, is_pair: bool) -> list[str]:
    """Return the columns that the options name, or those that the model knows, or the only ones that hold texts."""
    needed = 2 if is_pair else 1
    if options.text or options.text_b:
        named = [find_column(table, options.text, "text"), find_column(table, options.text_b, "second text")]
        if not options.text or bool(options.text_b) != is_pair or named[0] == named[1]:
            raise _ask_for_columns(table, is_pair=is_pair)
        return list(filter(None, named))
    by_key = {heading_key(name): name for name in reversed(list(table.cells))} if table.has_header else {}
    known = [name if name in table.cells else by_key.get(heading_key(name)) for name in known_columns]
    if table.has_header and len(known) == needed and all(known):
        return list(filter(None, known))
    if table.cells.shape[1] == needed == 1:
        return list(table.cells)
    try:
        columns = text_columns(table)
    except InputError:
        columns = []
    has_other_texts = any(each.is_prose for each in profile_columns(table, skip=columns))
    if len(columns) != needed or has_other_texts:
        raise _ask_for_columns(table, is_pair=is_pair)
    if known_columns and table.has_header:
        used, expected = listed(columns), listed(known_columns)
        message = f"{table.name} lacks {expected}, where the model's texts were, so {used} is labelled."
        warn(message, "other_text_column", caution=False, cites=[used, expected])
    return columns


def _ask_for_columns(table: Table, *, is_pair: bool) -> InputError:
    columns = list(table.cells)
    if is_pair and len(columns) == 1:
        return InputError(f"This model was fitted on pairs of texts, and {table.name} has one column. Add the other.")
    if is_pair:
        fitted_on, cure = "pairs of texts", "Name both columns, with the options text and text_b"
    else:
        fitted_on, cure = "single texts", "Name one column, with the option text"
    return TextColumnError(
        f"This model was fitted on {fitted_on}, and it is not clear where {table.name} has those: its columns are "
        f"{listed(columns, most=30)}. {cure}.",
        columns,
        is_pair=is_pair,
    )


def checked_texts(table: Table, columns: list[str]) -> pd.DataFrame:
    """Return these columns of a table, or refuse them if they hold no texts."""
    texts = table.cells[columns]
    filled = texts[texts.apply(lambda cells: cells.str.strip() != "").all(axis=1)]
    if filled.empty:
        raise InputError(f"{table.name} holds no texts. Give a text on each line, or a table with a column of texts.")
    is_number = filled.iloc[1:].apply(lambda cells: cells.str.fullmatch(r"[\d\s.,-]*"))
    if len(filled) > 2 and is_number.all(axis=None):
        raise InputError(f"{table.name} holds numbers and no texts. Save it again with its column of texts.")
    return texts
