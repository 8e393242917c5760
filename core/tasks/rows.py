"""The tables or treebanks of a task to one frame of rows, each still with its file and line, and on to a reading."""

import unicodedata
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.cleaning import clean_task
from core.tasks.columns import ALL_LABELS, Columns, choose_columns, no_such_column
from core.tasks.formats.conllu import TAGS, word_rows
from core.tasks.formats.table import Table, heading_key, matches
from core.tasks.formats.tagged_words import from_token_lists, offset_columns, spans_in
from core.tasks.formats.text import Text
from core.tasks.label_sets import joined_flags
from core.tasks.options import ReadOptions
from core.tasks.reading import ChoiceError, Log, Reading, counted, listed
from core.tasks.splits import SPLIT_WORDS

_PREVIEW_ROWS = 100
_NESTED = r"""(?s)\[(["'].*["'], ["'].*["']|[\[{].*[\]}])\]|\{".*": .*\}"""
# Any other text has no space around it and no carriage return or zero byte, and is in composed form.
_UNUSUAL = "[^\x01-\x0c\x0e-\u02ff\u2010-\u2027]|^[\x01- \x85\xa0]|[\x01- \x85\xa0]$"


def reading_of_tables(tables: list[Table], name: str, options: ReadOptions, log: Log) -> Reading:
    """The first table, which is train's, settles the columns for all. The list is emptied, to free its memory."""
    if any(table.vectors is not None for table in tables):
        return _reading_of_vectors(tables, name, options, log)
    # Through objects, which copies: a slice would keep the whole table alive.
    preview = tables[0].cells.head(_PREVIEW_ROWS).astype(object).astype("str")
    try:
        rows, chosen, tags = _rows_of_tables(tables, options, log)
        are_tags = tables[0].spans is not None or bool(tags)
        tables.clear()
        task = clean_task(name, rows, None, str(chosen.label), options, log, are_tags=are_tags)
    except InputError as error:
        choice = ChoiceError(str(error))
        choice.preview = preview
        raise choice from None
    if tags:
        return Reading(task, log.all_warnings(), log.dropped_rows(), tags, chosen).binned(options.bins)
    columns = list(dict.fromkeys([*preview, str(chosen.label)]))
    return Reading(task, log.all_warnings(), log.dropped_rows(), columns, chosen, preview).binned(options.bins)


def reading_of_treebanks(treebanks: list[tuple[str, Text]], name: str, options: ReadOptions, log: Log) -> Reading:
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
    task = clean_task(name, rows, None, matching[0], options, log, are_tags=True)
    return Reading(task, log.all_warnings(), log.dropped_rows(), choices, ReadOptions(label=matching[0])).binned(
        options.bins
    )


def _reading_of_vectors(tables: list[Table], name: str, options: ReadOptions, log: Log) -> Reading:
    arrays = [table.vectors for table in tables if table.vectors is not None]
    if len(arrays) < len(tables):
        raise InputError(f"{name} mixes tables and vectors. Give only one kind.")
    if len(shapes := {array.shape[1:] for array in arrays}) > 1:
        raise InputError(f"The splits have vectors of different shapes: {listed(sorted(shapes))}. Use one model.")
    frames = []
    for table in tables:
        has_splits = "split" in table.cells and (options.split_column or "").casefold() != "none"
        splits = table.split or (_splits(table, "split", "label") if has_splits else "")
        frames.append(_placed(pd.DataFrame({"split": splits, "label": table.cells["label"]}), table))
    vectors = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    if vectors.ndim == 3 and (vectors.shape[1] != 2 or options.second_axis == "layers"):
        vectors = vectors[:, :, None]
    elif vectors.ndim == 3 and not options.second_axis:
        log.warn("Each row's two vectors were read as a pair. If they are two layers, set second_axis to layers.")
    task = clean_task(name, pd.concat(frames, ignore_index=True), vectors, "y", options, log)
    return Reading(task, log.all_warnings(), log.dropped_rows(), [], ReadOptions(label="y")).binned(options.bins)


def _rows_of_tables(tables: list[Table], options: ReadOptions, log: Log) -> tuple[pd.DataFrame, ReadOptions, list[str]]:
    """The rows, the columns that were used, and for words with their tags the columns that could hold those."""
    tables = [table if table.tags else from_token_lists(table, options, log) or table for table in tables]
    if tags := (leader := tables[0]).tags:
        options = options.model_copy(update={"text": "text", "label": "label"})
    offsets = offset_columns(leader, options)
    chosen = choose_columns(replace(leader, cells=leader.cells.drop(columns=list(offsets or ()))), options, log)
    if chosen.label is None:
        raise no_such_column(leader, "a label", "label")
    if chosen.flags:
        tables = [_with_flags_joined(table, chosen, log) for table in tables]
        leader = tables[0]
    frames = []
    for table in tables:
        columns = chosen if table is leader else _same_columns(table, leader, chosen)
        if columns.label is None:
            log.warn(f"{table.name} has no labels, so its {counted(len(table.cells), 'row')} cannot be used.")
            continue
        texts = {role: _texts(table, column) for role, column in zip(("text", "text_b"), columns.texts, strict=False)}
        _warn_of_overflow(table, columns, log)
        splits = table.split or (_splits(table, columns.split, columns.text) if columns.split else "")
        frames.append(_placed(pd.DataFrame({"split": splits, **texts, "label": table.cells[columns.label]}), table))
        spans = table.spans
        if offsets and not columns.text_b and (own := offset_columns(table, options)):
            spans = spans_in(table, columns.text, own, options, log)
        if spans is not None:
            frames[-1] = frames[-1].assign(text=table.cells[columns.text], **spans)
    if len({"start" in frame for frame in frames}) > 1:
        raise InputError("Some splits label words, and others whole texts. Give every split the same columns.")
    if offsets and chosen.text_b:
        log.warn(f"The two texts of a pair are read whole, so the columns {listed(offsets)} are not used.")
    if leader.split and chosen.split:
        log.warn(f"The splits were given apart, so the column '{chosen.split}' is not used.")
    used = ReadOptions(text=chosen.text, text_b=chosen.text_b, label=chosen.label, split_column=chosen.split)
    return pd.concat(frames, ignore_index=True), ReadOptions(label=tags[0]) if tags else used, tags[1] if tags else []


def _with_flags_joined(table: Table, chosen: Columns, log: Log) -> Table:
    by_key = {heading_key(name): name for name in table.cells}
    if not all(heading_key(name) in by_key for name in chosen.flags):
        return table
    own = table.cells.rename(columns={by_key[heading_key(name)]: name for name in chosen.flags})
    joined = joined_flags(replace(table, cells=own), chosen.flags, log)
    return replace(table, cells=table.cells.assign(**{str(chosen.label): joined}))


def _placed(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    return rows.assign(file=table.name, line=table.cells.index)


def _texts(table: Table, column: str) -> pd.Series:
    texts = table.cells[column]
    if (too_long := texts.str.len() > limits.MAX_CELL_CHARACTERS).any():
        raise limits.long_cell(table.name, too_long.idxmax())
    if not table.tags and texts.iloc[:: 1 + len(texts) // 1_000].str.fullmatch(_NESTED).mean() > 0.5:
        raise InputError(
            f"The column '{column}' of {table.name} holds lists or objects, and not texts. "
            "Join each into one text, give each token a tag, or choose another column with the option text."
        )
    return tidy_texts(texts)


def tidy_texts(texts: pd.Series) -> pd.Series:
    """Texts as a task holds them. A saved probe must see new ones in the same form."""
    if not (unusual := matches(texts, _UNUSUAL)).any():
        return texts
    mended = texts[unusual].str.replace("\r\n?", "\n", regex=True).str.replace("\0", "").str.strip()
    # macOS may write an accent as a character of its own. The composed form is the same text, and what models know.
    return texts.mask(unusual, mended.map(partial(unicodedata.normalize, "NFC")))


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


def _same_columns(table: Table, leader: Table, chosen: Columns) -> Columns:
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
    may_have_labels = any(heading_key(name) in ALL_LABELS for name in names)
    if table.split == "test" and not may_have_labels and not _has_labels_of(table, leader.cells[chosen.label]):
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
