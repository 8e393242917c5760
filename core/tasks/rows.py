"""The documents of a task to one frame of rows, each still with its file and line."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import headings, limits
from core.tasks.columns import Columns, choose_columns, no_such_column
from core.tasks.conllu import TAGS, word_rows
from core.tasks.decoding import Text
from core.tasks.headings import heading_key
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, counted, listed
from core.tasks.splits import SPLIT_WORDS
from core.tasks.table import Table
from core.tasks.vectors import Vectors

_NESTED = r"""(?s)\[(["'].*["'], ["'].*["']|[\[{].*[\]}])\]|\{".*": .*\}"""


@dataclass(frozen=True, eq=False)
class RawRows:
    rows: pd.DataFrame
    """A task's columns with the labels still as written, and `file` and `line`. A split that is not given is ""."""
    chosen: ReadOptions
    columns: list[str]
    vectors: np.ndarray | None = None


def rows_of_tables(tables: Sequence[tuple[str, Table]], options: ReadOptions, log: Log) -> RawRows:
    """The first table, which is train's, settles the columns for all."""
    leader = tables[0][1]
    chosen = choose_columns(leader, options, log)
    if chosen.label is None:
        raise no_such_column(leader, "a label", "label")
    frames = []
    for split, table in tables:
        columns = chosen if table is leader else _same_columns(table, split, leader, chosen)
        if columns.label is None:
            log.warn(f"{table.name} has no labels, so its {counted(len(table.cells), 'row')} cannot be used.")
            continue
        texts = {role: _texts(table, column) for role, column in zip(("text", "text_b"), columns.texts, strict=False)}
        _warn_of_overflow(table, columns, log)
        splits = split or (_splits(table, columns.split, columns.text) if columns.split else "")
        frames.append(_placed(pd.DataFrame({"split": splits, **texts, "label": table.cells[columns.label]}), table))
        if table.spans is not None:
            frames[-1] = frames[-1].assign(text=table.cells[columns.text], **table.spans)
    if tables[0][0] and chosen.split:
        log.warn(f"The splits were given apart, so the column '{chosen.split}' is not used.")
    used = ReadOptions(text=chosen.text, text_b=chosen.text_b, label=chosen.label, split_column=chosen.split)
    return RawRows(pd.concat(frames, ignore_index=True), used, list(leader.cells.columns))


def rows_of_treebanks(treebanks: Sequence[tuple[str, Text]], options: ReadOptions, log: Log) -> RawRows:
    label = options.label or "upos"
    frames, features = [], set()
    for split, text in treebanks:
        frame, found = word_rows(text, label, log)
        frames.append(frame.assign(split=split, file=text.name))
        features |= found
    choices = [*TAGS, *sorted(features)]
    if not (matching := [choice for choice in choices if choice.casefold() == label.casefold()]):
        raise InputError(f"No word of the treebank has '{label}'. Set label to one of: {', '.join(choices)}.")
    rows = pd.concat(frames, ignore_index=True)[["split", "text", "start", "end", "label", "file", "line"]]
    return RawRows(rows, ReadOptions(label=matching[0]), choices)


def rows_of_vectors(files: Sequence[tuple[str, Vectors]], options: ReadOptions) -> RawRows:
    if len(shapes := {file.values.shape[1:] for _, file in files}) > 1:
        raise InputError(
            f"The splits have vectors of different shapes: {listed(sorted(shapes))}. Use one model for all."
        )
    frames = []
    for split, file in files:
        has_splits = "split" in file.labels.cells and (options.split_column or "").casefold() != "none"
        splits = split or (_splits(file.labels, "split", "label") if has_splits else "")
        frames.append(_placed(pd.DataFrame({"split": splits, "label": file.labels.cells["label"]}), file.labels))
    vectors = files[0][1].values if len(files) == 1 else np.concatenate([file.values for _, file in files])
    return RawRows(pd.concat(frames, ignore_index=True), ReadOptions(label="y"), [], vectors)


def _placed(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    return rows.assign(file=table.name, line=table.cells.index)


def _texts(table: Table, column: str) -> pd.Series:
    texts = table.cells[column]
    if (too_long := texts.str.len() > limits.MAX_CELL_CHARACTERS).any():
        raise limits.long_cell(table.name, too_long.idxmax())
    if texts.str.fullmatch(_NESTED).mean() > 0.5:
        raise InputError(
            f"The column '{column}' of {table.name} holds lists or objects, and not texts. "
            "Join each into one text, or choose another column with the option text."
        )
    if texts.str.contains("\r", regex=False).any():
        texts = texts.str.replace("\r\n?", "\n", regex=True)
    if texts.str.contains("\0", regex=False).any():
        texts = texts.str.replace("\0", "", regex=False)
    # macOS may write an accent as a character of its own. The composed form is the same text, and what models know.
    beyond_ascii = texts[~texts.str.isascii()]
    if lines := [line for line, text in beyond_ascii.items() if not unicodedata.is_normalized("NFC", text)]:
        texts = texts.copy()
        texts.loc[lines] = texts.loc[lines].str.normalize("NFC")
    return texts.str.strip()


def _warn_of_overflow(table: Table, columns: Columns, log: Log) -> None:
    """A separator in an unquoted text pushes its end into the next column, unseen if that one is otherwise empty."""
    names = list(table.cells.columns)
    number = names.index(columns.texts[-1]) + 1
    if number == len(names) or names[number] in (columns.label, columns.split):
        return
    if names[number] == str(number) or names[number].startswith("Unnamed"):
        filled = table.cells[names[number]].str.strip() != ""
        if 0 < filled.mean() < 0.5:
            log.warn(
                f"{table.name} has more to the right of the text, in a column without a name (lines "
                f"{listed(filled.index[filled], quote=False)}). That was not read. If it is the end of the text, "
                "put the text in quotation marks."
            )


def _splits(table: Table, column: str, content: str) -> pd.Series:
    """Missing where the cell is empty."""
    cells = table.cells[column].str.strip()
    splits = cells.str.lower().map(SPLIT_WORDS).astype("str")
    # A row without content is a note or a total, and is dropped later.
    unknown = splits.isna() & (cells != "") & (table.cells[content] != "")
    if unknown.any():
        raise InputError(
            f"Line {unknown.idxmax()} of {table.name} has the split {listed(cells[unknown][:1])}. "
            "Write train, dev or test there, or set the option split_column to none."
        )
    if splits.isna().mean() > 0.5:
        raise InputError(
            f"Most rows of {table.name} have nothing in the column '{column}', such as line {splits.isna().idxmax()}. "
            "Write train, dev or test on every row, or set the option split_column to none."
        )
    return splits


def _same_columns(table: Table, split: str, leader: Table, chosen: Columns) -> Columns:
    """The leader's columns in another file: by name where both have a header, else by position."""
    names, leaders = list(table.cells.columns), list(leader.cells.columns)
    if table.has_header and leader.has_header:
        by_key = {heading_key(name): name for name in reversed(names)}
        twin = {name: name if name in names else by_key.get(heading_key(name)) for name in leaders}
    else:
        twin = dict(zip(leaders, names, strict=True)) if len(names) == len(leaders) else {}
    text, text_b, label = (twin.get(name) for name in (chosen.text, chosen.text_b, chosen.label))
    has_second = chosen.text_b is None or text_b is not None
    if text and has_second and label and _holds_same_kind(table.cells[label], leader.cells[chosen.label]):
        return Columns(text, text_b, label, None)
    may_have_labels = any(heading_key(name) in headings.ALL_LABELS for name in names)
    if split == "test" and not may_have_labels and not _has_labels_of(table, leader.cells[chosen.label]):
        return Columns(chosen.text, chosen.text_b, None, None)
    raise InputError(
        f"The columns of {table.name} ({listed(names)}) do not match those of {leader.name} ({listed(leaders)}). "
        "Give every split the same column names, over the same kind of content."
    )


def _holds_same_kind(cells: pd.Series, labels: pd.Series) -> bool:
    """Without headers, swapped columns show only in their content."""
    return bool(cells.str.len().median() <= 2 * labels.str.len().max() + 8)


def _has_labels_of(table: Table, labels: pd.Series) -> bool:
    known = labels.unique()
    return any(len(cells) > 2 and cells.isin(known).mean() > 0.9 for _, cells in table.cells.items())
