"""Which reader a file needs. Its first bytes decide, never its name."""

import re

from core.errors import InputError
from core.tasks.binary_tables import excel_tables, parquet_table
from core.tasks.conllu import is_conllu
from core.tasks.decoding import Text, decode
from core.tasks.delimited import delimited_table
from core.tasks.json_tables import is_json, json_tables
from core.tasks.options import ReadOptions
from core.tasks.reading import Log
from core.tasks.sources import zip_members
from core.tasks.table import Table
from core.tasks.vectors import Vectors, read_vectors

Document = Table | Vectors | Text
"""What a file holds. A `Text` is a treebank."""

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


def read_documents(data: bytes, name: str, options: ReadOptions, log: Log) -> list[Document]:
    for start, what in _NOT_READ.items():
        if re.match(start, data):
            raise InputError(f"{name} is {what}")
    if data.startswith(b"PAR1\x15"):
        return [parquet_table(data, name)]
    if data.startswith(b"PK\x03\x04"):
        members = zip_members(data, name)
        if any(member.startswith("xl/") for member in members):
            return [*excel_tables(data, name, options, log)]
        if all(member.endswith(".npy") for member in members):
            return [read_vectors(data, name, log)]
        raise InputError(f"{name} is a zip among other files, or an office document. Give a zip alone. {_AS_TABLE}")

    text = decode(data, name, options.encoding, log)
    if options.separator is None and is_json(text):
        return [*json_tables(text, options, log)]
    if options.separator is None and is_conllu(text):
        return [text]
    return [delimited_table(text, options, log)]
