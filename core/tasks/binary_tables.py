"""Excel workbooks and Parquet files."""

import gc
import io
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from core.errors import InputError
from core.tasks import limits
from core.tasks.layout import split_in_name
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, listed
from core.tasks.table import Record, Table, column_names, no_rows, table_from_records

NESTED = '["…", "…"]'


def parquet_table(data: bytes, name: str) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        limits.check_rows(file.metadata.num_rows, name)
        limits.check_columns(len(file.schema_arrow), name)
        limits.check_bytes(sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)), name)
        # In batches, since a dictionary of a few long texts can stand for far more bytes than the file declares.
        batches, size = [], 0
        for batch in file.iter_batches(batch_size=1_000):
            batches.append(pa.table(list(map(_as_text, batch.columns)), names=column_names(batch.schema.names)))
            size += batches[-1].nbytes
            limits.check_bytes(size, name)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is a damaged Parquet file ({error}). Export or download it again.") from error
    if not batches:
        raise no_rows(name)
    cells = pa.concat_tables(batches).to_pandas()
    return Table(name, cells.set_axis(pd.RangeIndex(1, len(cells) + 1)))


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    try:
        return column.cast(pa.large_string()).fill_null("")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.array([NESTED] * len(column), pa.large_string())


def excel_tables(data: bytes, name: str, options: ReadOptions, log: Log) -> list[Table]:
    """The one sheet that holds a table, or the sheets that are named after splits."""
    sheets = _sheets(data, name, options)
    if not sheets:
        raise no_rows(name)
    used = [title for title in sheets if split_in_name(title)]
    if len(used) < 2:
        used = [title for title, records in sheets.items() if len(records) > 4 and len(records[0][1]) > 1]
        used = used or list(sheets)
        if len(used) > 1:
            raise InputError(
                f"{name} has several sheets: {listed(used)}. Set the option sheet, or name them train, dev and test."
            )
    if unused := [title for title in sheets if title not in used]:
        log.warn(f"These sheets of {name} were not read: {listed(unused)}. The option sheet picks another.")
    if len(used) == 1:
        return [table_from_records(name, _drained(sheets[used[0]]), options, log)]
    return [
        replace(
            table_from_records(f"{name} ({title})", _drained(sheets[title]), options, log), split=split_in_name(title)
        )
        for title in used
    ]


def _sheets(data: bytes, name: str, options: ReadOptions) -> dict[str, list[Record]]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            if options.sheet is None:
                wanted = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            elif not (wanted := [s for s in book.worksheets if s.title.casefold() == options.sheet.casefold()]):
                raise InputError(f"{name} has no sheet '{options.sheet}'. Pick one of: {listed(book.sheetnames)}.")
            sheets = {sheet.title: _records(sheet, name, options.skip_lines or 0) for sheet in wanted}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged workbook.
        raise InputError(f"{name} is not a workbook that can be read ({error}). Save it again, as .xlsx.") from error
    # A workbook is full of cycles, and would keep all its texts alive until the next collection.
    del book, wanted
    gc.collect()
    return {title: records for title, records in sheets.items() if records}


def _records(sheet: Any, name: str, skipped: int) -> list[Record]:
    # Some writers declare a wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    records = []
    for line, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        limits.check_rows(line, name)
        cells = list(map(_cell, row))
        while cells and not cells[-1].strip():
            cells.pop()
        if cells and line > skipped:
            limits.check_columns(len(cells), name)
            records.append((line, cells))
    width = max((len(cells) for _, cells in records), default=0)
    for _, cells in records:
        cells += [""] * (width - len(cells))
    return records


def _drained(records: list[Record]) -> Iterator[Record]:
    """Each row is freed as the table takes it, so that a large sheet is not held twice."""
    records.reverse()
    while records:
        yield records.pop()


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value.replace("_x000D_", "\r")
    return "" if value is None else str(value)
