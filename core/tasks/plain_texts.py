"""Texts without labels, from any table or from a file with a text on each line."""

import re
from itertools import islice
from pathlib import Path

from core.errors import InputError
from core.progress import warn
from core.tasks.columns import KNOWN, text_columns
from core.tasks.delimited import MARKS, NO_SEPARATOR, delimited_table, header_line
from core.tasks.header import TITLE_ROWS
from core.tasks.options import ReadOptions
from core.tasks.reading import Log
from core.tasks.sources import file_source
from core.tasks.table import Table
from core.tasks.table_files import text_or_tables
from core.tasks.text import Text


def read_texts(path: Path) -> list[list[str]]:
    """Each row as its one text, or as the two of a pair. Other columns and empty rows are passed over."""
    log = Log()
    found = text_or_tables(file_source(path).read(), path.name, KNOWN, ReadOptions(), log)
    rows = _from_text(found, log) if isinstance(found, Text) else [row for table in found for row in _from_table(table)]
    texts = [sides for row in rows if all(sides := [text.strip() for text in row])]
    if not texts:
        raise InputError(f"{path.name} holds no texts. Give a text on each line, or a table with a column of texts.")
    if len(set(map(len, texts))) > 1:
        raise InputError(f"{path.name} holds both single texts and pairs. Save one kind alone.")
    for warning in log.all_warnings():
        warn(warning)
    return texts


def _from_text(text: Text, log: Log) -> list[list[str]]:
    start = list(islice(filter(str.strip, text.lines()), TITLE_ROWS))
    is_named_a_table = re.search(r"\.[ct]sv(\.gz)?$", text.name.lower())
    header = header_line(start if is_named_a_table else start[:1], KNOWN)
    # Commas in prose have a space after them, and commas between cells have none.
    has_cells = is_named_a_table and re.search(r'(?m)[,;]["\w]|^"', "".join(start))
    if header is None and not has_cells and 2 * sum("\t" in line for line in start) <= len(start):
        return [[line] for line in text.lines()]
    is_one_column = header is not None and not re.search(f"[{MARKS}]", start[header])
    options = ReadOptions(separator=NO_SEPARATOR, header=True) if is_one_column else ReadOptions()
    return _from_table(delimited_table(text, KNOWN, options, log))


def _from_table(table: Table) -> list[list[str]]:
    cells = table.cells
    return (cells if len(cells.columns) == 1 else cells[text_columns(table)]).to_numpy().tolist()
