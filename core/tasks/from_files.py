"""Read a task from a file, a folder or a zip archive."""

import os
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from core.errors import InputError
from core.tasks import limits
from core.tasks.formats.conllu import is_conllu
from core.tasks.formats.exports import EXPORT_HEADINGS
from core.tasks.formats.folders import class_folders_table, parallel_tables, split_files
from core.tasks.formats.headings import KNOWN
from core.tasks.formats.sources import Source, sources_at
from core.tasks.formats.table import Table
from core.tasks.formats.table_files import as_tables, text_or_tables
from core.tasks.formats.tagged_words import conll_table, is_conll
from core.tasks.formats.text import Text
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, Reading
from core.tasks.rows import reading_of_tables, reading_of_treebanks

_HEADINGS = KNOWN | EXPORT_HEADINGS


def read_task(path: str | Path, options: ReadOptions | None = None, *, name: str | None = None) -> Reading:
    """Read a file, a folder of split files, a folder of class folders, or a zip of any of those.

    Args:
        path: Where the data is. Its content decides the format.
        options: The columns and other settings. What they leave out is inferred.
        name: The name of the task. The default is the name of the file or folder.

    Raises:
        InputError: The data cannot be read, or can be read in several ways. The message says what to do.
    """
    # Links are not resolved, since in a download cache only the link has a meaningful name.
    path = Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111
    options, log = options or ReadOptions(), Log()
    name = name or default_name(path.name, path.is_dir())
    with sources_at(path) as sources:
        table = class_folders_table(sources, path.name, options, log)
        tables = [table] if table else parallel_tables(sources, options, log)
        treebanks: list[tuple[str, Text]] = []
        if not tables:
            tables, treebanks = _read_files(sources, path.name, options, log)
    if tables and treebanks:
        raise InputError(f"{path.name} mixes tables and treebanks. Give files of one kind.")
    if treebanks:
        return reading_of_treebanks(treebanks, name, options, log)
    tables.sort(key=lambda table: table.split != "train")
    if all(table.holds_pairs for table in tables) and not options.second_axis:
        options = options.model_copy(update={"second_axis": "pair"})
    return reading_of_tables(tables, name, options, log)


def default_name(path_name: str, is_folder: bool) -> str:
    """Return the name that a task takes from its folder, or from its file without the extensions."""
    if is_folder:
        return path_name
    return PurePosixPath(re.sub(r"(?i)\.(gz|bz2|xz)$", "", path_name)).stem or path_name


def _read_files(
    sources: list[Source], folder: str, options: ReadOptions, log: Log
) -> tuple[list[Table], list[tuple[str, Text]]]:
    """Read a single file or split files. Return the tables, and the treebanks with their splits."""
    files = split_files(sources, folder, log)
    limits.check_bytes(sum(source.size for _, source in files), folder)
    tables, treebanks, size = [], [], 0
    for split, source in files:
        data = source.read()
        size += len(data)
        limits.check_bytes(size, folder)
        found = text_or_tables(data, source.name, _HEADINGS, options, log)
        if isinstance(found, Text) and options.separator is None and is_conllu(found):
            treebanks.append((split, found))
        elif isinstance(found, Text) and options.separator is None and is_conll(found):
            tables.append(replace(conll_table(found, options, log), split=split))
        else:
            tables += [
                replace(table, split=table.split or split) for table in as_tables(found, _HEADINGS, options, log)
            ]
    return tables, treebanks
