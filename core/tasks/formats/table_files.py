"""Read the tables in a file: delimited text, JSON, Excel or Parquet. Its first bytes decide, and never its name."""

import io
import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from core.errors import InputError
from core.tasks import limits
from core.tasks.formats.class_names import names_in_schema, table_with_names
from core.tasks.formats.delimited import delimited_table
from core.tasks.formats.header import table_from_grid
from core.tasks.formats.json_tables import is_json, json_tables
from core.tasks.formats.sources import zip_members
from core.tasks.formats.table import Table, no_rows, table_from_frame
from core.tasks.formats.text import Text, decode
from core.tasks.formats.vectors import npz_table
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, listed
from core.tasks.splits import split_in_name

_AS_TABLE = "Save the table as .xlsx or CSV."
_NOT_READ = {
    rb"\xd0\xcf\x11\xe0": f"an old Excel workbook (.xls), or one locked with a password. {_AS_TABLE}",
    rb"ARROW1\x00|\xff\xff\xff\xff": "an Arrow or Feather file. Save the table as Parquet.",
    rb"%PDF-": f"a PDF document. {_AS_TABLE}",
    rb"\x93NUMPY": "a single array. Write an .npz with numpy.savez(path, X=vectors, y=labels).",
    rb"\x80[\x02-\x05]": f"a pickle, which is unsafe to load. {_AS_TABLE}",
    rb"(?s).{257}ustar": "a tar archive. Unpack it and give the folder, or make a zip.",
    rb"version https://git-lfs": "a Git LFS pointer and not the data. Fetch the data with `git lfs pull`.",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)": f"a web page or XML; a download may have failed. {_AS_TABLE}",
}


def text_or_tables(
    data: bytes, name: str, headings: frozenset[str], options: ReadOptions, log: Log
) -> Text | list[Table]:
    """Return the tables of a binary or JSON file, or else the decoded text, whose layout the caller works out.

    Args:
        data: The unpacked bytes of the file.
        name: The name of the file, for messages.
        headings: The headings that the caller expects, which help to tell a header from a title or a row.
        options: What the user has said about the encoding, the sheet and the header.
        log: Records warnings and dropped rows.
    """
    for start, what in _NOT_READ.items():
        if re.match(start, data):
            raise InputError(f"{name} is {what}")
    if data.startswith(b"PAR1\x15"):
        return [_parquet_table(data, name, log)]
    if data.startswith(b"PK\x03\x04"):
        members = zip_members(data, name)
        if any(member.startswith("xl/") for member in members):
            return _excel_tables(data, name, headings, options, log)
        if all(member.endswith(".npy") for member in members):
            return [npz_table(data, name, log)]
        raise InputError(f"{name} is a zip among other files, or an office document. Give a zip alone. {_AS_TABLE}")
    text = decode(data, name, options.encoding, log)
    return json_tables(text, headings, options, log) if options.separator is None and is_json(text) else text


def as_tables(found: Text | list[Table], headings: frozenset[str], options: ReadOptions, log: Log) -> list[Table]:
    """Return what `text_or_tables` found as tables, reading a text as CSV or the like."""
    return [delimited_table(found, headings, options, log)] if isinstance(found, Text) else found


def _parquet_table(data: bytes, name: str, log: Log) -> Table:
    """Read a Parquet file. Class ids become the names that it declares for them."""
    parts, size = [], 0
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        limits.check_rows(file.metadata.num_rows, name)
        class_names = names_in_schema(file.schema_arrow)
        # Batches are measured as they come, since a few long texts that repeat can unpack to far more than the file.
        for batch in file.iter_batches(batch_size=2_000):
            frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            parts.append(table_with_names(name, frame, class_names, log))
            size += parts[-1].cells.memory_usage().sum()
            limits.check_bytes(size, name)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is a damaged Parquet file ({error}). Export or download it again.") from error
    if not parts:
        raise no_rows(name)
    cells = pd.concat([part.cells for part in parts])
    return replace(parts[0], cells=cells.set_axis(range(1, len(cells) + 1)))


def _excel_tables(data: bytes, name: str, headings: frozenset[str], options: ReadOptions, log: Log) -> list[Table]:
    """Read the one sheet that holds a table, or the sheets that are named after splits."""
    sheets = _sheets(data, name, options, log)
    if not sheets:
        raise no_rows(name)
    used = [title for title in sheets if split_in_name(title)]
    if len(used) < 2:
        used = [title for title, grid in sheets.items() if len(grid) > 4 and len(grid.columns) > 1] or list(sheets)
        if len(used) > 1:
            raise InputError(
                f"{name} has several sheets: {listed(used)}. Set the option sheet, or name them train, dev and test."
            )
    if unused := [title for title in sheets if title not in used]:
        log.note(
            f"These sheets of {log.cite(name)} were not read: {log.quote(*unused)}. The option sheet picks another.",
            "parts_not_read",
        )
    if len(used) == 1:
        return [_sheet_table(name, sheets[used[0]], headings, options, log)]
    tables = {title: _sheet_table(f"{name} ({title})", sheets[title], headings, options, log) for title in used}
    return [replace(table, split=split_in_name(title)) for title, table in tables.items()]


def _sheet_table(name: str, grid: pd.DataFrame, headings: frozenset[str], options: ReadOptions, log: Log) -> Table:
    """Return the table on a sheet. Its empty rows, which the grid lacks, count as data rows."""
    table = table_from_grid(name, grid, headings, options, log)
    lines = table.data_lines()
    return replace(table, row_lines=np.arange(lines[0], lines[-1] + 1))


def _sheets(data: bytes, name: str, options: ReadOptions, log: Log) -> dict[str, pd.DataFrame]:
    """Return the rows that are not empty, as text, for each visible sheet that has any, or for the named sheet."""
    sheets = {}
    try:
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(io.BytesIO(data), engine="openpyxl") as file:
            if options.sheet is None:
                titles = [sheet.title for sheet in file.book.worksheets if sheet.sheet_state == "visible"]
            else:
                titles = [title for title in file.sheet_names if title.casefold() == options.sheet.casefold()]
            if options.sheet is not None and not titles:
                raise InputError(f"{name} has no sheet '{options.sheet}'. Pick one of: {listed(file.sheet_names)}.")
            for title in titles:
                limits.check_columns(len(file.parse(title, header=None, nrows=100).columns), name)
                frame = file.parse(title, header=None, dtype=object, na_filter=False)
                frame = frame.set_axis(frame.index + 1).iloc[options.skip_lines :]
                frame = frame[(frame != "").any(axis=1)]
                if not frame.empty:
                    sheets[title] = table_from_frame(name, frame, log).cells.replace("_x000D_", "\r", regex=True)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged workbook.
        raise InputError(f"{name} is not a workbook that can be read ({error}). Save it again, as .xlsx.") from error
    return sheets
