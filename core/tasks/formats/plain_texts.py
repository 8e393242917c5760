"""Texts without labels, from any table or from a file with a text on each line."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from core.errors import InputError
from core.tasks.columns import KNOWN, find_column, text_columns
from core.tasks.formats.conllu import is_conllu, word_rows
from core.tasks.formats.delimited import MARKS, NO_SEPARATOR, delimited_table, header_line
from core.tasks.formats.header import TITLE_ROWS
from core.tasks.formats.sources import file_source
from core.tasks.formats.table import Table, heading_key
from core.tasks.formats.table_files import as_tables, text_or_tables
from core.tasks.formats.tagged_words import conll_table, from_token_lists, is_conll, offset_columns, spans_in
from core.tasks.formats.text import Text
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, listed
from core.warnings import warn


def read_texts(path: Path) -> list[list[str]]:
    """Each row as its one text, or as the two of a pair. Other columns and empty rows are passed over."""
    return [sides for row in read_rows(path, ReadOptions()) if all(sides := [text.strip() for text in row])]


def read_rows(path: Path, options: ReadOptions, usual_columns: Sequence[str] = ()) -> list[list[str]]:
    """As `read_texts`, but a row that lacks only its text keeps its place.

    The texts are in the columns that the options name, or else in `usual_columns` if the table has those.
    """
    log, named = Log(), [*filter(None, [options.text, options.text_b]), *usual_columns]
    headings = KNOWN | {heading_key(name) for name in named if not name.isdecimal()}
    found = text_or_tables(file_source(path).read(), path.name, headings, options, log)
    tables = [_text_table(found, headings, options, log)] if isinstance(found, Text) else found
    rows = [row for table in tables for row in _from_table(table, options, usual_columns)]
    if not any(all(map(str.strip, row)) for row in rows):
        raise InputError(f"{path.name} holds no texts. Give a text on each line, or a table with a column of texts.")
    if rows[2:] and all(re.fullmatch(r"[\d\s.,-]*", text) for row in rows[1:] for text in row):
        raise InputError(f"{path.name} holds numbers and no texts. Save it again with its column of texts.")
    if len(set(map(len, rows))) > 1:
        raise InputError(f"{path.name} holds both single texts and pairs. Save one kind alone.")
    for warning in log.all_warnings():
        warn(warning)
    return rows


def read_words(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Every word of a CoNLL or CoNLL-U file, or every span of a table, with the columns of a task on words."""
    found = text_or_tables(file_source(path).read(), path.name, KNOWN, options, log := Log())
    if isinstance(found, Text) and is_conllu(found):
        words = word_rows(found, "upos", log)[0]
    elif isinstance(found, Text) and is_conll(found):
        words = _spans_of(conll_table(found, options, Log()), options)
    else:
        words = pd.concat([_spans_of(table, options) for table in as_tables(found, KNOWN, options, log)])
    for warning in log.all_warnings():
        warn(warning)
    return words.reset_index(drop=True)


def _spans_of(table: Table, options: ReadOptions) -> pd.DataFrame:
    table = table if table.tags else from_token_lists(table, options, Log(), needs_tags=False) or table
    text, spans = "text", table.spans
    if offsets := offset_columns(table, options):
        text = find_column(table, options.text, "text") or text_columns(table)[0]
        spans = spans_in(table, text, offsets, options, Log())
    if spans is None:
        raise InputError(
            f"Words in sentences are needed here, and {table.name} marks none. Give a CoNLL or CoNLL-U file, lists of "
            "tokens, or texts with the columns start and end."
        )
    if (empty := spans["start"] >= spans["end"]).any():
        raise InputError(f"The span on line {empty.idxmax()} of {table.name} marks no characters. Mend that line.")
    return spans.assign(text=table.cells[text].to_numpy())


def _text_table(text: Text, headings: frozenset[str], options: ReadOptions, log: Log) -> Table:
    if options.separator or options.header or options.skip_lines:
        return delimited_table(text, headings, options, log)
    start = list(islice(filter(str.strip, text.lines()), TITLE_ROWS))
    is_named_a_table = re.search(r"\.[ct]sv(\.gz)?$", text.name.lower())
    header = header_line(start if is_named_a_table else start[:1], headings) if options.header is None else None
    # Commas in prose have a space after them, and commas between cells have none.
    has_cells = is_named_a_table and re.search(r'(?m)[,;]["\w]|^"', "".join(start))
    if header is None and not has_cells and 2 * sum("\t" in line for line in start) <= len(start):
        if is_named_a_table and options.header is None and len(start) > 1 and _stands_out(start):
            log.warn(
                f"The first line of {text.name}, {listed([start[0].strip()])}, is taken as a text. "
                "If it is a heading or a title, head the column text."
            )
        return Table(text.name, pd.DataFrame({"0": list(text.lines())}, dtype="str"), has_header=False)
    if header is not None and not re.search(f"[{MARKS}]", start[header]):
        options = options.model_copy(update={"separator": NO_SEPARATOR, "header": True})
    return delimited_table(text, headings, options, log)


def _stands_out(lines: list[str]) -> bool:
    """Whether the first line is a lone word above sentences."""
    return len(lines[0].split()) == 1 < len(lines[1].split())


def _from_table(table: Table, options: ReadOptions, usual_columns: Sequence[str]) -> list[list[str]]:
    cells = table.cells[table.cells.apply(lambda column: column.str.strip() != "").any(axis=1)]
    names = {heading_key(name): name for name in cells}
    if options.text:
        columns = [find_column(table, options.text, "text"), find_column(table, options.text_b, "second text")]
    elif options.text_b:
        raise InputError("Only the second text's column is named. Name the first too, with the option text.")
    elif usual_columns and all(heading_key(name) in names and not name.isdecimal() for name in usual_columns):
        columns = [names[heading_key(name)] for name in usual_columns]
    else:
        columns = list(cells) if len(names) == 1 else [*text_columns(table)]
    return cells[list(filter(None, columns))].to_numpy().tolist()
