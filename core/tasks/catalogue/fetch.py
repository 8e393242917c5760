"""Fetch a catalogue task by its name, with three splits and a note on where its rows came from."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from core import progress
from core.errors import InputError
from core.tasks.catalogue.download import download, read_part
from core.tasks.catalogue.entries import CATALOGUE, CatalogueEntry
from core.tasks.formats.conllu import word_rows
from core.tasks.formats.text import read_text
from core.tasks.from_files import read_task
from core.tasks.reading import Log
from core.tasks.splits import make_splits
from core.tasks.task import SPLITS, Task

_DEV_SHARE = 0.1
# Large tasks keep nearly all of their training rows.
_MAX_DEV_ROWS = 10_000


def fetch_task(name: str) -> Task:
    """Return a standard task, from the folder ENCODERSCOPE_DATA if it is there, and otherwise by downloading it once.

    Args:
        name: A name from the catalogue, such as "sst2", or that of a folder in ENCODERSCOPE_DATA/tasks.
    """
    entry = CATALOGUE.get(name)
    if folder := _task_folders().get(name):
        origin = f"Read from ENCODERSCOPE_DATA/tasks/{name}, whose splits may differ from the published ones."
        return replace(read_task(folder, name=name).task, note=_note(entry, origin) if entry else origin)
    if entry is None:
        choices = ", ".join(dict.fromkeys([*CATALOGUE, *local_names()]))
        raise InputError(f"The catalogue has no task called '{name}'. Choose one of: {choices}.")

    if files := _treebank_files(entry):
        uses = "; ".join(f"{split} from {' and '.join(path.name for path in paths)}" for split, paths in files.items())
        if "dev" not in files:
            uses += "; dev is cut from train"
        origin = f"Read from ENCODERSCOPE_DATA: {uses}."
    else:
        files = _download_all(entry)
        origin = f"Downloaded from {entry.source}. {entry.splits}"
    return Task(name, _rows(entry, files), note=_note(entry, origin))


def local_names() -> list[str]:
    """Return the names of the tasks that need no download, whether the catalogue knows them or not."""
    treebanks = [name for name, entry in CATALOGUE.items() if _treebank_files(entry)]
    return sorted({*_task_folders(), *treebanks})


def _task_folders() -> dict[str, Path]:
    return {path.name: path for path in local_files("tasks/[!.]*") if path.is_dir()}


def _treebank_files(entry: CatalogueEntry) -> dict[str, list[Path]]:
    """Return a treebank's local files by split, or nothing unless one of its sets of files is complete."""
    present = {path.name.partition(".")[0]: path for path in local_files("ud/*/*.conllu*")} if entry.is_treebank else {}
    for layout in entry.local_treebanks:
        if all(stem in present for stems in layout.values() for stem in stems):
            return {split: [present[stem] for stem in stems] for split, stems in layout.items()}
    return {}


def local_files(pattern: str) -> list[Path]:
    """Return the paths in ENCODERSCOPE_DATA that match a glob. It has the folders tasks, ud and stories."""
    root = os.environ.get("ENCODERSCOPE_DATA")
    return sorted(Path(root).expanduser().glob(pattern)) if root else []


def _download_all(entry: CatalogueEntry) -> dict[str, list[Path]]:
    """Download the file of each split, and report the progress."""
    files = {}
    for done, (split, part) in enumerate(entry.parts.items()):
        progress.report(done / len(entry.parts), f"Downloading {entry.title}: {split}")
        files[split] = [download(part.file)]
    return files


def _rows(entry: CatalogueEntry, files: Mapping[str, list[Path]]) -> pd.DataFrame:
    """Read and join the files of all splits. If none is for dev, a part of train becomes dev."""
    frames = [
        (_words(path) if entry.is_treebank else read_part(path, entry.parts[split], entry.labels)).assign(split=split)
        for split in SPLITS
        for path in files.get(split, [])
    ]
    rows = pd.concat(frames, ignore_index=True)
    if entry.drop_repeats:
        # Test comes last, and keeps its copy. A text with two labels has at least one wrong, so it goes altogether.
        text = rows["text"].str.casefold()
        has_one_label = rows["label"].groupby(text).transform("nunique") == 1
        rows = rows[has_one_label & ~text.duplicated(keep="last")].reset_index(drop=True)
    if "dev" not in files:
        train = rows[rows["split"] == "train"]
        units = train["text"].nunique() if entry.is_treebank else len(train)
        rows.loc[train.index, "split"] = make_splits(train, held_out={"dev": min(_DEV_SHARE, _MAX_DEV_ROWS / units)})
    return rows


def _words(path: Path) -> pd.DataFrame:
    """Return the words of a treebank that have a universal part-of-speech tag."""
    rows, _ = word_rows(read_text(path), "upos", Log())
    tagged = rows["label"] != ""
    if not tagged.any():
        raise InputError(f"{path} holds no tagged words. Delete it, and fetch the task again.")
    return rows[tagged].drop(columns="line").reset_index(drop=True)


def _note(entry: CatalogueEntry, origin: str) -> str:
    return f"{entry.credit}. Licence: {entry.licence}. {origin}"
