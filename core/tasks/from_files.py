"""A path to a task. The files of a folder or zip are those of its splits, or a text each in a folder for each class."""

import os
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.columns import KNOWN
from core.tasks.formats.conllu import is_conllu
from core.tasks.formats.sources import Source, sources_at
from core.tasks.formats.table import Table, table_from_frame
from core.tasks.formats.table_files import as_tables, text_or_tables
from core.tasks.formats.tagged_words import conll_table, is_conll
from core.tasks.formats.text import Text, decode
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, Reading, counted, listed
from core.tasks.rows import reading_of_tables, reading_of_treebanks
from core.tasks.splits import split_in_name
from core.tasks.task import SPLITS

_NOT_DATA = re.compile(r"(readme|licen[cs]e|citation|dataset_info)\b.*|.*\.(md|py|ipynb|pdf|html|sh|ya?ml)", re.I)
_TEXT_FILE = re.compile(r"[^.]*|.*\.(txt|text|eml|\d+)", re.I)
_ONE_SIDE = re.compile(r"(?P<stem>(?:.*[._/-])?)(?:texts?|sentences?|(?P<label>labels?))(?:\.txt)?", re.I)
_UNLABELLED_FOLDERS = ("unsup", "unlabeled", "unlabelled")


def read_task(path: str | Path, options: ReadOptions | None = None, *, name: str | None = None) -> Reading:
    """Read a file, a folder of split files, a folder of class folders, or a zip of any of those."""
    # Not resolved: a link in a download cache has the telling name, and its target has none.
    path = Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111
    options, log = options or ReadOptions(), Log()
    name = name or default_name(path.name, path.is_dir())
    with sources_at(path) as sources:
        table = _class_folders_table(sources, path.name, options, log)
        tables = [table] if table else _parallel_tables(sources, options, log)
        treebanks: list[tuple[str, Text]] = []
        if not tables:
            tables, treebanks = _read_files(sources, path.name, options, log)
    if tables and treebanks:
        raise InputError(f"{path.name} mixes tables and treebanks. Give files of one kind.")
    tables.sort(key=lambda table: table.split != "train")
    return (
        reading_of_tables(tables, name, options, log) if tables else reading_of_treebanks(treebanks, name, options, log)
    )


def default_name(path_name: str, is_folder: bool) -> str:
    if is_folder:
        return path_name
    return PurePosixPath(re.sub(r"(?i)\.(gz|bz2|xz)$", "", path_name)).stem or path_name


def _parallel_tables(sources: list[Source], options: ReadOptions, log: Log) -> list[Table]:
    """A table for each pair of files such as train_text.txt and train_labels.txt, which match line by line."""
    sides: dict[str, dict[str, Source]] = {}
    for source in sources:
        if found := _ONE_SIDE.fullmatch(source.name):
            sides.setdefault(found["stem"].casefold(), {})["label" if found["label"] else "text"] = source
    pairs = {stem: pair for stem, pair in sides.items() if len(pair) == 2}
    splits = [split_in_name(stem) for stem in pairs]
    if len(pairs) > 1 and not (all(splits) and len(set(splits)) == len(splits)):
        return []
    used, tables = [source for pair in pairs.values() for source in pair.values()], []
    limits.check_bytes(sum(source.size for source in used), "The files of texts and labels")
    for split, pair in zip(splits, pairs.values(), strict=True):
        texts = {side: decode(each.read(), each.name, options.encoding, log) for side, each in pair.items()}
        lines = {side: text.data.decode().rstrip().split("\n") for side, text in texts.items()}
        if len(lines["text"]) != len(lines["label"]):
            raise InputError(
                f"{pair['text'].name} has {counted(len(lines['text']), 'line')} and {pair['label'].name} has "
                f"{len(lines['label']):,}. Give each text one line, and its label on the same line of the other file."
            )
        table = table_from_frame(pair["text"].name, pd.DataFrame(lines, range(1, len(lines["text"]) + 1)), log)
        tables.append(replace(table, split=split if len(pairs) > 1 else ""))
    if tables and (unused := [s.name for s in sources if s not in used and not _NOT_DATA.fullmatch(s.parts[-1])]):
        log.warn(f"These files were not read: {listed(unused)}.")
    return tables


def _read_files(
    sources: list[Source], folder: str, options: ReadOptions, log: Log
) -> tuple[list[Table], list[tuple[str, Text]]]:
    """The tables, and the treebanks with their splits."""
    files = _split_files(sources, folder, log)
    limits.check_bytes(sum(source.size for _, source in files), folder)
    tables, treebanks, size = [], [], 0
    for split, source in files:
        limits.check_bytes(size := size + len(data := source.read()), folder)
        found = text_or_tables(data, source.name, KNOWN, options, log)
        if isinstance(found, Text) and options.separator is None and is_conllu(found):
            treebanks.append((split, found))
        elif isinstance(found, Text) and options.separator is None and is_conll(found):
            tables.append(replace(conll_table(found, options, log), split=split))
        else:
            tables += [replace(table, split=table.split or split) for table in as_tables(found, KNOWN, options, log)]
    return tables, treebanks


def _split_files(sources: list[Source], folder: str, log: Log) -> list[tuple[str, Source]]:
    """The files to read, each with its split. A file alone has none, whatever its name."""
    files = [source for source in sources if not _NOT_DATA.fullmatch(source.parts[-1])] or sources
    if len(files) == 1:
        return [("", files[0])]
    # The shallowest ones, since a release often keeps the raw form of the same splits in a subfolder.
    named = [(split_in_name(source.parts[-1]) or split_in_name(source.name), source) for source in files]
    depth = min((len(source.parts) for split, source in named if split), default=0)
    found = [(split, source) for split, source in named if split and len(source.parts) == depth]
    unused = [source.name for split, source in named if not split or len(source.parts) != depth]
    if unused and len({split for split, _ in found} | {"train"}) < 3 and all(split != "train" for split, _ in found):
        raise InputError(
            f"{folder} holds several files ({listed(source.name for source in files)}), and their names do not say "
            "which is train. Give one file, or put train, dev and test into their names, or make a folder for each "
            "class with a .txt file for each text."
        )
    for split in SPLITS:
        names = [source.name for other, source in found if other == split]
        if len(names) > 1 and not all(re.search(r"\d+-of-\d+|(part|shard)[-_]?\d+", name) for name in names):
            raise InputError(f"{folder} has several files for {split}: {listed(names)}. Keep one, or join them.")
    if unused:
        log.warn(f"These files were not read: {listed(unused)}.")
    return sorted(found, key=lambda item: SPLITS.index(item[0]))


def _class_folders_table(sources: list[Source], folder: str, options: ReadOptions, log: Log) -> Table | None:
    """A table of `class/text.txt` or `split/class/text.txt`, or None where the files are not laid out so."""
    texts = [source for source in sources if len(source.parts) > 1 and _TEXT_FILE.fullmatch(source.parts[-1])]
    has_splits = all(split_in_name(top) for top in {source.parts[0] for source in texts})
    texts = [source for source in texts if len(source.parts) == 2 + has_splits]
    top_files = [source for source in sources if len(source.parts) == 1]
    named_as_split = sum(bool(split_in_name(source.parts[-1])) for source in texts)
    classes = len({source.parts[-2] for source in texts})
    # A few files named after splits in each folder are several tasks, and not the texts of one.
    if classes < 2 or (named_as_split > len(texts) / 2 and len(texts) <= 5 * classes):
        return None
    if len(texts) < len(sources) / 2 or any(split_in_name(source.name) == "train" for source in top_files):
        return None

    texts = [source for source in texts if source.parts[-2].casefold() not in _UNLABELLED_FOLDERS]
    used = {source.name for source in texts}
    if unused := [s.name for s in sources if s.name not in used and not _NOT_DATA.fullmatch(s.parts[-1])]:
        log.warn(f"Skipped {counted(len(unused), 'file')} beside the classes' texts: {listed(unused, most=4)}.")
    limits.check_bytes(sum(source.size for source in texts), folder)

    rows, recoded, size = [], [], 0
    for source in texts:
        limits.check_bytes(size := size + len(data := source.read()), folder)
        content = decode(data, source.name, options.encoding, about_file := Log()).lines().read()
        recoded += [source.name] * len(about_file.warnings)
        if content.strip():
            rows.append((content, source.parts[-2], split_in_name(source.parts[0])))
        else:
            log.drop(source.name, 1, "no text")
    if recoded:
        log.warn(f"Read as Windows-1252, since they are not UTF-8: {listed(recoded, most=4)}.")
    frame = pd.DataFrame(rows, range(1, len(rows) + 1), ["text", "label", "split"])
    return table_from_frame(folder, frame if has_splits else frame.drop(columns="split"), log)
