"""The layouts of a task in several files: split files, texts beside their labels, or a folder for each class."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.formats.sources import Source
from core.tasks.formats.table import Table, table_from_frame
from core.tasks.formats.text import decode
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, counted, listed
from core.tasks.splits import split_in_name
from core.tasks.task import SPLITS

_NOT_DATA = re.compile(r"(readme|licen[cs]e|citation|dataset_info)\b.*|.*\.(md|py|ipynb|pdf|html|sh|ya?ml)", re.I)
_TEXT_FILE = re.compile(r"[^.]*|.*\.(txt|text|eml|\d+)", re.I)
_TEXTS_OR_LABELS = re.compile(r"(?P<stem>(?:.*[._/-])?)(?:texts?|sentences?|(?P<label>labels?))(?:\.txt)?", re.I)
_UNLABELLED_FOLDERS = ("unsup", "unlabeled", "unlabelled")


def _data_files(sources: list[Source]) -> list[Source]:
    """Return the files that are not documentation or code."""
    return [source for source in sources if not _NOT_DATA.fullmatch(source.parts[-1])]


def _note_unread(files: list[Source], used: list[Source], log: Log) -> None:
    used_names = {source.name for source in used}
    if unread := [source.name for source in files if source.name not in used_names]:
        log.note(f"These files were not read: {log.quote(*unread)}.", "parts_not_read")


def split_files(sources: list[Source], folder: str, log: Log) -> list[tuple[str, Source]]:
    """Return the files to read, each with the split that its name says. A file alone has none, whatever its name."""
    files = _data_files(sources) or sources
    if len(files) == 1:
        return [("", files[0])]
    named = [(split_in_name(source.parts[-1]) or split_in_name(source.name), source) for source in files]
    # Only the shallowest count, since a release often keeps the raw form of the same splits in a subfolder.
    depth = min((len(source.parts) for split, source in named if split), default=0)
    found = [(split, source) for split, source in named if split and len(source.parts) == depth]
    splits = {split for split, _ in found}
    if len(found) < len(files) and "train" not in splits and len(splits) < 2:
        raise InputError(
            f"{folder} holds several files ({listed(source.name for source in files)}), and their names do not say "
            "which is train. Give one file, or put train, dev and test into their names, or make a folder for each "
            "class with a .txt file for each text."
        )
    for split in SPLITS:
        names = [source.name for other, source in found if other == split]
        if len(names) > 1 and not all(re.search(r"\d+-of-\d+|(part|shard)[-_]?\d+", name) for name in names):
            raise InputError(f"{folder} has several files for {split}: {listed(names)}. Keep one, or join them.")
    _note_unread(files, [source for _, source in found], log)
    return sorted(found, key=lambda item: SPLITS.index(item[0]))


def parallel_tables(sources: list[Source], options: ReadOptions, log: Log) -> list[Table]:
    """Return a table for each pair of files such as train_text.txt and train_labels.txt, which match line by line."""
    sides: dict[str, dict[str, Source]] = {}
    for source in sources:
        if found := _TEXTS_OR_LABELS.fullmatch(source.name):
            sides.setdefault(found["stem"].casefold(), {})["label" if found["label"] else "text"] = source
    pairs = {stem: pair for stem, pair in sides.items() if len(pair) == 2}
    splits = [split_in_name(stem) for stem in pairs]
    if not pairs or (len(pairs) > 1 and not (all(splits) and len(set(splits)) == len(splits))):
        return []
    used = [source for pair in pairs.values() for source in pair.values()]
    limits.check_bytes(sum(source.size for source in used), "The files of texts and labels")
    tables = []
    for split, pair in zip(splits, pairs.values(), strict=True):
        texts = {side: decode(each.read(), each.name, options.encoding, log) for side, each in pair.items()}
        lines = {side: text.data.decode().rstrip().split("\n") for side, text in texts.items()}
        if len(lines["text"]) != len(lines["label"]):
            raise InputError(
                f"{pair['text'].name} has {counted(len(lines['text']), 'line')} and {pair['label'].name} has "
                f"{len(lines['label']):,}. Give each text one line, and its label on the same line of the other file."
            )
        table = table_from_frame(pair["text"].name, pd.DataFrame(lines, range(1, len(lines["text"]) + 1)), log)
        tables.append(Table(table.name, table.cells, split=split if len(pairs) > 1 else ""))
    _note_unread(_data_files(sources), used, log)
    return tables


def class_folders_table(sources: list[Source], folder: str, options: ReadOptions, log: Log) -> Table | None:
    """Return a table of files laid out as `class/text.txt` or `split/class/text.txt`, or None if they are not."""
    texts = [source for source in sources if len(source.parts) > 1 and _TEXT_FILE.fullmatch(source.parts[-1])]
    has_splits = all(split_in_name(top) for top in {source.parts[0] for source in texts})
    texts = [source for source in texts if len(source.parts) == (3 if has_splits else 2)]
    top_files = [source for source in sources if len(source.parts) == 1]
    named_as_split = sum(bool(split_in_name(source.parts[-1])) for source in texts)
    classes = len({source.parts[-2] for source in texts})
    # A few files named after splits in each folder are several tasks, and not the texts of one.
    if classes < 2 or (named_as_split > len(texts) / 2 and len(texts) <= 5 * classes):
        return None
    if len(texts) < len(sources) / 2 or any(split_in_name(source.name) == "train" for source in top_files):
        return None

    texts = [source for source in texts if source.parts[-2].casefold() not in _UNLABELLED_FOLDERS]
    _note_unread(_data_files(sources), texts, log)
    limits.check_bytes(sum(source.size for source in texts), folder)
    rows, not_utf8, size = {}, [], 0
    for number, source in enumerate(texts, 1):
        data, file_log = source.read(), Log()
        size += len(data)
        limits.check_bytes(size, folder)
        content = decode(data, source.name, options.encoding, file_log).lines().read()
        if file_log.warnings:
            not_utf8.append(source.name)
        if content.strip():
            rows[number] = (content, source.parts[-2], split_in_name(source.parts[0]), source.name)
        else:
            log.drop(source.name, 1, "no text")
    if not_utf8:
        log.note(f"Read as Windows-1252, since they are not UTF-8: {log.quote(*not_utf8, most=4)}.", "encoding")
    frame = pd.DataFrame(list(rows.values()), list(rows), ["text", "label", "split", "file_name"])
    table = table_from_frame(folder, frame if has_splits else frame.drop(columns="split"), log)
    return replace(table, row_lines=np.arange(1, len(texts) + 1))
