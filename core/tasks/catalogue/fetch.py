"""A name to a task with three splits, and a note on where its rows came from."""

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
    """The task `name`, from ENCODERSCOPE_DATA if that folder has it, else downloaded once into the workspace."""
    entry = CATALOGUE.get(name)
    if folder := _task_folders().get(name):
        origin = f"Read from ENCODERSCOPE_DATA/tasks/{name}, whose splits may differ from the published ones."
        return replace(read_task(folder, name=name).task, note=_note(entry, origin) if entry else origin)
    if entry is None:
        choices = ", ".join(dict.fromkeys([*CATALOGUE, *local_names()]))
        raise InputError(f"The catalogue has no task called '{name}'. Choose one of: {choices}.")

    if files := _treebank_files(entry):
        uses = "; ".join(f"{split} from {' and '.join(path.name for path in paths)}" for split, paths in files.items())
        origin = f"Read from ENCODERSCOPE_DATA: {uses}{'' if 'dev' in files else '; dev is cut from train'}."
    else:
        files = _download_all(entry)
        origin = f"Downloaded from {entry.source}. {entry.splits}"
    return Task(name, _rows(entry, files), note=_note(entry, origin))


def local_names() -> list[str]:
    """The tasks that need no download, whether the catalogue knows them or not."""
    treebanks = [name for name, entry in CATALOGUE.items() if _treebank_files(entry)]
    return sorted({*_task_folders(), *treebanks})


def _task_folders() -> dict[str, Path]:
    return {path.name: path for path in local_files("tasks/[!.]*") if path.is_dir()}


def _treebank_files(entry: CatalogueEntry) -> dict[str, list[Path]]:
    """By split. Empty unless one of the entry's sets of files is there whole."""
    present = {path.name.partition(".")[0]: path for path in local_files("ud/*/*.conllu*")} if entry.is_treebank else {}
    for layout in entry.local_treebanks:
        if all(stem in present for stems in layout.values() for stem in stems):
            return {split: [present[stem] for stem in stems] for split, stems in layout.items()}
    return {}


def local_files(pattern: str) -> list[Path]:
    """ENCODERSCOPE_DATA has tasks/<name>/ for tables, ud/<language>/ for treebanks, and stories/."""
    root = os.environ.get("ENCODERSCOPE_DATA")
    return sorted(Path(root).expanduser().glob(pattern)) if root else []


def _download_all(entry: CatalogueEntry) -> dict[str, list[Path]]:
    files = {}
    for done, (split, part) in enumerate(entry.parts.items()):
        progress.report(done / len(entry.parts), f"Downloading {entry.title}: {split}")
        files[split] = [download(part.file)]
    return files


def _rows(entry: CatalogueEntry, files: Mapping[str, list[Path]]) -> pd.DataFrame:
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
    rows, _ = word_rows(read_text(path), "upos", Log())
    if not (tagged := rows["label"] != "").any():
        raise InputError(f"{path} holds no tagged words. Delete it, and fetch the task again.")
    return rows[tagged].drop(columns="line").reset_index(drop=True)


def _note(entry: CatalogueEntry, origin: str) -> str:
    return f"{entry.credit}. Licence: {entry.licence}. {origin}"
