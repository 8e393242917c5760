"""What the files of a folder or zip are: the files of splits, or a text each in a folder for each class."""

import re
from pathlib import PurePosixPath

from core.errors import InputError
from core.tasks import limits
from core.tasks.decoding import decode
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, counted, listed
from core.tasks.sources import Source
from core.tasks.splits import SPLIT_WORDS
from core.tasks.table import Table, text_frame
from core.tasks.task import SPLITS

_NOT_DATA = re.compile(r"(readme|licen[cs]e|citation|dataset_info)\b.*|.*\.(md|py|ipynb|pdf|html|sh|ya?ml)", re.I)
_TEXT_FILE = re.compile(r"[^.]*|.*\.(txt|text|eml|\d+)", re.I)
_UNLABELLED_FOLDERS = ("unsup", "unlabeled", "unlabelled")


def split_in_name(name: str) -> str:
    """The split that a name such as "en_ewt-ud-dev.conllu" or "TrainSet" ends on, or "" for none."""
    words = [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    words = [word.removesuffix("set").removesuffix("data") for word in words]
    # "tr" and "te" are language codes too, so a full word wins over them.
    found = sorted((word for word in words if word in SPLIT_WORDS), key=lambda word: len(word) > 2)
    return SPLIT_WORDS[found[-1]] if found else ""


def split_files(sources: list[Source], folder: str, log: Log) -> list[tuple[str, Source]]:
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


def class_folders_table(sources: list[Source], folder: str, options: ReadOptions, log: Log) -> Table | None:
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

    columns: dict[str, list[str]] = {"text": [], "label": [], "split": []}
    recoded, size = [], 0
    for source in texts:
        about_file = Log()
        data = source.read()
        limits.check_bytes(size := size + len(data), folder)
        content = decode(data, source.name, options.encoding, about_file).lines().read()
        recoded += [source.name] * len(about_file.warnings)
        if not content.strip():
            log.drop(source.name, 1, "no text")
            continue
        for column, cell in zip(columns, (content, source.parts[-2], split_in_name(source.parts[0])), strict=True):
            columns[column].append(cell)
    if recoded:
        log.warn(f"Read as Windows-1252, since they are not UTF-8: {listed(recoded, most=4)}.")
    if not has_splits:
        columns.pop("split")
    return Table(folder, text_frame(columns, range(1, len(columns["text"]) + 1), folder, log))


def default_name(path_name: str, is_folder: bool) -> str:
    if is_folder:
        return path_name
    return PurePosixPath(re.sub(r"(?i)\.(gz|bz2|xz)$", "", path_name)).stem or path_name
