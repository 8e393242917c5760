"""Read JSON Lines, and JSON documents in the shapes that pandas and published data sets use."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.formats.header import table_from_grid
from core.tasks.formats.table import Table, no_rows, table_from_frame, too_many
from core.tasks.formats.text import Text
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, listed
from core.tasks.splits import SPLIT_WORDS

# Numbers stay as they are written, like the cells of any other table.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_BLOCK_ROWS = 10_000
_REMARKS = re.compile(r"^(```|//|#).*", re.MULTILINE)
_START = re.compile(r'\s*(\{\s*["\'}]|\[\s*([\[{\]]|"[^"\n]*"\s*,|-?\d[\d.]*\s*,\s*"))')


def is_json(text: Text) -> bool:
    """Return whether a text starts like JSON, after any comments or code fence."""
    return bool(_START.match(_REMARKS.sub("", text.lines().read(4096))))


def json_tables(text: Text, headings: frozenset[str], options: ReadOptions, log: Log) -> list[Table]:
    """Return one table, or one for each split where the document's keys name splits."""
    start = list(islice(filter(str.strip, text.lines().read(1 << 22).split("\n")), 20))
    opens_document = any(re.search(r"[\[{]\s*$|^\s*\[\s*[\[{]", line) for line in start[:2])
    if sum(_record(line) is not None for line in start) >= len(start) / 2 > 0.5 and not opens_document:
        broken: list[int] = []
        table = _table(text.name, _lines(text, broken, log), headings, options, log)
        return [replace(table, row_lines=np.union1d(table.data_lines(), broken))]
    try:
        document = _DECODER.decode(text.data.decode())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{text.name} is not valid JSON ({error}). Mend that place, or export it again.") from error
    keys = document if isinstance(document, dict) else {}
    parts = {key: part for key, part in keys.items() if key.casefold() in SPLIT_WORDS and isinstance(part, dict | list)}
    if len(parts) < min(2, len(keys) or 1):
        parts = {"": document}
    elif unused := [key for key in keys if key not in parts]:
        log.note(f"These parts of {log.cite(text.name)} were not read: {log.quote(*unused)}.", "parts_not_read")
    tables = []
    for key, part in parts.items():
        name = f"{text.name} ({key})" if key else text.name
        table = _table(name, enumerate(_records(name, part), start=1), headings, options, log)
        tables.append(replace(table, split=SPLIT_WORDS.get(key.casefold(), "")))
    return tables


def _table(
    name: str, records: Iterator[tuple[int, Any]], headings: frozenset[str], options: ReadOptions, log: Log
) -> Table:
    """Make a table of numbered records. They are objects, or else lists, of which the first may be a header."""
    blocks, are_lists = [], set()
    while block := {line: _flat(record) for line, record in islice(records, _BLOCK_ROWS)}:
        rows = list(block.values())
        are_lists |= {isinstance(row, list) for row in rows}
        if len(are_lists) > 1:
            raise InputError(f"{name} has lists among its rows, and other things too. Write each row as an object.")
        limits.check_rows(max(block), name)
        keys = range(max(map(len, rows))) if any(are_lists) else dict.fromkeys(chain.from_iterable(rows))
        limits.check_columns(len(keys), name)
        frame = pd.DataFrame(rows, list(block), pd.Index(keys, dtype=object), dtype=object)
        blocks.append(table_from_frame(name, frame, log).cells)
    if not blocks:
        raise no_rows(name)
    cells = pd.concat(blocks).fillna("")
    return table_from_grid(name, cells, headings, options, log) if any(are_lists) else Table(name, cells)


def _record(line: str) -> dict | list | None:
    """Return the object or list on one line, or None if the line holds neither."""
    with suppress(ValueError, RecursionError):
        value = _DECODER.decode(line.lstrip("\ufeff").rstrip().removesuffix(","))
        if isinstance(value, dict | list):
            return value
    return None


def _lines(text: Text, broken_rows: list[int], log: Log) -> Iterator[tuple[int, Any]]:
    """Yield each record of JSON Lines with its line number. Broken lines, but no comments, go to `broken_rows`."""
    total = text.data.count(b"\n")
    limits.check_rows(total, text.name)
    unread = []
    for number, line in enumerate(text.lines(), start=1):
        if (record := _record(line)) is not None:
            yield number, record
        elif line.strip():
            unread.append(number)
            log.drop(text.name, number, "broken JSON", line)
            if not _REMARKS.match(line.lstrip()):
                broken_rows.append(number)
    if too_many(len(unread), total):
        raise InputError(
            f"Lines {listed(unread, quote=False)} of {text.name} are not valid JSON. Write one object on each line."
        )


def _records(name: str, document: Any) -> Iterable[Any]:
    """Return the rows of a document, whether it lists them or holds them column by column."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or not document:
        raise no_rows(name)
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]
    values = list(document.values())
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    of_records = [key for key, value in lists.items() if value and isinstance(value[0], dict)]
    if len(of_records) > 1:
        raise InputError(f"{name} has several lists of rows: {listed(of_records)}. Name them train, dev and test.")
    if of_records:
        return lists[of_records[0]]
    if len(lists) > 1:
        if len(set(map(len, lists.values()))) > 1:
            raise InputError(f"The lists {listed(lists)} of {name} differ in length. Give each one value a row.")
        return (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    if all(isinstance(value, dict) for value in values):
        # pandas writes {column: {row number: cell}}; others write {id: {column: cell}}.
        if len(values) < len(values[0]) or all(key.isdecimal() for key in values[0]):
            return ({column: cells.get(row) for column, cells in document.items()} for row in values[0])
        return values
    return [document]


def _flat(record: Any) -> dict | list:
    """Flatten one level of nested objects into names such as "meta.label"."""
    if not isinstance(record, dict):
        return record if isinstance(record, list) else {"text": record}
    for key in [key for key, value in record.items() if isinstance(value, dict)]:
        record.update({f"{key}.{inner}": cell for inner, cell in record.pop(key).items()})
    return record
