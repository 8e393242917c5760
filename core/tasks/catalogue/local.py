"""The folder that ENCODERSCOPE_DATA names: tasks/<name>/ for tables, ud/<language>/ for treebanks."""

import os
from pathlib import Path

from core.tasks.catalogue.entries import CATALOGUE
from core.tasks.catalogue.entry import CatalogueEntry


def local_names() -> list[str]:
    """The tasks that need no download, whether the catalogue knows them or not."""
    treebanks = [name for name, entry in CATALOGUE.items() if treebank_files(entry)]
    return sorted({*task_folders(), *treebanks})


def task_folders() -> dict[str, Path]:
    return {path.name: path for path in _matching("tasks/[!.]*") if path.is_dir()}


def treebank_files(entry: CatalogueEntry) -> dict[str, list[Path]]:
    """By split. Empty unless one of the entry's sets of files is there whole."""
    present = {path.name.partition(".")[0]: path for path in _matching("ud/*/*.conllu*")} if entry.is_treebank else {}
    for layout in entry.local_treebanks:
        if all(stem in present for stems in layout.values() for stem in stems):
            return {split: [present[stem] for stem in stems] for split, stems in layout.items()}
    return {}


def _matching(pattern: str) -> list[Path]:
    root = os.environ.get("ENCODERSCOPE_DATA")
    return sorted(Path(root).expanduser().glob(pattern)) if root else []
