"""JSON Lines, and JSON documents in the shapes that pandas and data sets use."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.decoding import Text
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, listed
from core.tasks.splits import SPLIT_WORDS
from core.tasks.table import BLOCK_ROWS, Table, column_names, no_rows, table_from_records, text_frame, too_many

# Numbers stay as they are written, like the cells of any other table.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_BLOCK_CHARACTERS = 1 << 20
_AFTER_ITEM = re.compile(r"\s*([,\]])\s*")
_REMARKS = re.compile(r"^(```|//|#).*", re.MULTILINE)
_START = re.compile(r'\s*(\{\s*["\'}]|\[\s*([\[{\]]|"[^"\n]*"\s*,|-?\d[\d.]*\s*,\s*"))')


def is_json(text: Text) -> bool:
    return bool(_START.match(_REMARKS.sub("", text.lines().read(4096))))


def json_tables(text: Text, options: ReadOptions, log: Log) -> list[Table]:
    # Bounded, since a whole document may stand on one line.
    start = text.lines().read(4 * _BLOCK_CHARACTERS)
    first_lines = list(islice(filter(str.strip, start.split("\n")), 20))
    whole_records = sum(_record(line) is not None for line in first_lines)
    opens_document = any(re.search(r"[\[{]\s*$|^\s*\[\s*[\[{]", line) for line in first_lines[:2])
    if whole_records >= len(first_lines) / 2 > 0.5 and not opens_document:
        limits.check_rows(text.line_count(), text.name)
        return [_table(text.name, _lines(text, log), options, log)]
    if start.lstrip().startswith("["):
        return [_table(text.name, enumerate(_items(text), start=1), options, log)]

    document = _document(text)
    keys = document if isinstance(document, dict) else {}
    parts = {key: part for key, part in keys.items() if key.casefold() in SPLIT_WORDS and isinstance(part, dict | list)}
    if len(parts) < min(2, len(keys) or 1):
        return [_document_table(text.name, document, options, log)]
    if unused := [key for key in keys if key not in parts]:
        log.warn(f"These parts of {text.name} were not read: {listed(unused)}.")
    return [
        replace(_document_table(f"{text.name} ({key})", part, options, log), split=SPLIT_WORDS[key.casefold()])
        for key, part in parts.items()
    ]


def _document(text: Text) -> Any:
    try:
        return _DECODER.decode(text.data.decode(text.encoding))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{text.name} is not valid JSON ({error}). Mend that place, or export it again.") from error


def _items(text: Text) -> Iterator[Any]:
    """The items of a document that is a list, one at a time: parsed whole, it takes six times its size in memory."""
    stream, count = text.lines(), 0
    rest, place = stream.read(4 * _BLOCK_CHARACTERS).lstrip().removeprefix("["), 0
    while True:
        try:
            item, end = _DECODER.raw_decode(rest, place)
            after = _AFTER_ITEM.match(rest, end)
        except (ValueError, RecursionError):
            after = None
        if after:
            limits.check_rows(count := count + 1, text.name)
            yield item
            place = after.end()
            if after[1] == "]":
                break
        elif (more := stream.read(max(_BLOCK_CHARACTERS, len(rest) - place))) or rest[place : place + 1].isspace():
            rest, place = (rest[place:] + more).lstrip(), 0
        else:
            break
    if not after or (rest[place:] + stream.read()).strip():
        _document(text)  # Raises, with the place of the fault, unless the list is merely empty.


def _record(line: str) -> Any:
    try:
        value = _DECODER.decode(line.lstrip("\ufeff").rstrip().removesuffix(","))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def _lines(text: Text, log: Log) -> Iterator[tuple[int, Any]]:
    broken, total = [], 0
    for number, line in enumerate(text.lines(), start=1):
        if not line.strip():
            continue
        total += 1
        if (record := _record(line)) is None:
            broken.append(number)
            log.drop(text.name, number, "broken JSON", line)
        else:
            yield number, record
    if too_many(len(broken), total):
        raise InputError(
            f"Lines {listed(broken, quote=False)} of {text.name} are not valid JSON. Write one object on each line."
        )


def _document_table(name: str, document: Any, options: ReadOptions, log: Log) -> Table:
    return _table(name, enumerate(_records(name, document), start=1), options, log)


def _records(name: str, document: Any) -> Iterable[Any]:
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


def _table(name: str, records: Iterable[tuple[int, Any]], options: ReadOptions, log: Log) -> Table:
    rest = iter(records)
    if (first := next(rest, None)) is None:
        raise no_rows(name)
    records = chain([first], rest)
    if isinstance(first[1], list):
        rows = ((line, list(map(_cell, row if isinstance(row, list) else [row]))) for line, row in records)
        return table_from_records(name, rows, options, log)

    blocks: list[pd.DataFrame] = []
    while block := [(line, _flat(record)) for line, record in islice(records, BLOCK_ROWS)]:
        limits.check_rows(len(blocks) * BLOCK_ROWS + len(block), name)
        keys = dict.fromkeys(key for _, record in block for key in record)
        limits.check_columns(len(keys), name)
        columns = {key: [record.get(key, "") for _, record in block] for key in keys}
        blocks.append(
            text_frame(dict(zip(column_names(keys), columns.values(), strict=True)), [n for n, _ in block], name, log)
        )
    return Table(name, pd.concat(blocks).fillna(""))


def _flat(record: Any) -> dict[str, str]:
    """One level of nesting becomes names such as "meta.label"."""
    if not isinstance(record, dict):
        return {"text": _cell(record)}
    cells = {}
    for key, value in record.items():
        if isinstance(value, dict):
            cells.update({f"{key}.{inner}": _cell(cell) for inner, cell in value.items()})
        else:
            cells[key] = _cell(value)
    return cells


def _cell(value: Any) -> str:
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)
