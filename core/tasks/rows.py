"""Join the tables or treebanks of a task into one frame of rows, each with its place in its file, and clean them."""

import unicodedata
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.cleaning import RawRows, clean_task
from core.tasks.columns import Columns, choose_columns, no_such_column
from core.tasks.formats.conllu import TAGS, word_rows
from core.tasks.formats.exports import plain_table
from core.tasks.formats.headings import ALL_LABELS
from core.tasks.formats.lists import list_in
from core.tasks.formats.table import VECTOR_CELL, Table, heading_key, matches
from core.tasks.formats.tagged_words import from_token_lists, offset_columns, spans_in
from core.tasks.formats.text import Text
from core.tasks.label_sets import joined_flags
from core.tasks.labels import NO_LABEL_CELL
from core.tasks.options import ReadOptions
from core.tasks.reading import ChoiceError, Log, Reading, counted, listed
from core.tasks.splits import SPLIT_WORDS

_PREVIEW_ROWS = 100
_NESTED = r"""(?s)\[(["'].*["'], ["'].*["']|[\[{].*[\]}])\]|\{".*": .*\}"""
# A text that does not match has no space around it, no carriage return or zero byte, and is in composed form.
_MAY_NEED_TIDYING = "[^\x01-\x0c\x0e-\u02ff\u2010-\u2027]|^[\x01- \x85\xa0]|[\x01- \x85\xa0]$"


def reading_of_tables(tables: list[Table], name: str, options: ReadOptions, log: Log) -> Reading:
    """Make a task from the tables of its splits.

    Args:
        tables: Train's table comes first, and settles the columns for all. The list is emptied, to free its memory.
        name: The name of the task.
        options: What the user has said about the tables.
        log: The warnings and dropped rows so far.
    """
    if any(table.vectors is not None for table in tables):
        return _reading_of_vectors(tables, name, options, log)
    tables[:] = [plain_table(table, options, log) for table in tables]
    # Converting through objects makes a copy, where a slice would keep the whole table alive.
    preview = tables[0].cells.head(_PREVIEW_ROWS).astype(object).astype("str")
    try:
        tables[:] = [table if table.tags else from_token_lists(table, options, log) or table for table in tables]
        tags = tables[0].tags
        raw, chosen = _rows_of_tables(tables, options, log)
        tables.clear()
        task = clean_task(name, raw, options, log)
    except InputError as error:
        choice = ChoiceError(str(error))
        choice.preview = preview
        raise choice from None
    if tags:
        reading = Reading(task, log.all_warnings(), log.dropped_rows(), tags[1], ReadOptions(label=tags[0]))
    else:
        columns = list(dict.fromkeys([*preview, str(chosen.label)]))
        reading = Reading(task, log.all_warnings(), log.dropped_rows(), columns, chosen, preview)
    return reading.binned(options.bins)


def reading_of_treebanks(treebanks: list[tuple[str, Text]], name: str, options: ReadOptions, log: Log) -> Reading:
    """Make a task on words from CoNLL-U files, each given with its split or with "" for none."""
    wanted = options.label or "upos"
    frames, features = [], set()
    for split, text in treebanks:
        frame, found = word_rows(text, wanted, log)
        frames.append(frame.assign(split=split, file=text.name, position=frame.index))
        features |= found
    choices = [*TAGS, *sorted(features)]
    label = next((choice for choice in choices if choice.casefold() == wanted.casefold()), None)
    if label is None:
        raise InputError(f"No word of the treebank has '{wanted}'. Set label to one of: {', '.join(choices)}.")
    rows = pd.concat(frames, ignore_index=True)[["split", "text", "start", "end", "label", "file", "line", "position"]]
    task = clean_task(name, RawRows(rows, label, are_tags=True), options, log)
    return Reading(task, log.all_warnings(), log.dropped_rows(), choices, ReadOptions(label=label)).binned(options.bins)


def _reading_of_vectors(tables: list[Table], name: str, options: ReadOptions, log: Log) -> Reading:
    """Make a task from tables that bring their own vectors."""
    arrays = [table.vectors for table in tables if table.vectors is not None]
    if len(arrays) < len(tables):
        raise InputError(f"{name} mixes tables and vectors. Give only one kind.")
    shapes = {array.shape[1:] for array in arrays}
    if len(shapes) > 1:
        raise InputError(f"The splits have vectors of different shapes: {listed(sorted(shapes))}. Use one model.")
    frames = []
    for table in tables:
        has_splits = "split" in table.cells and (options.split_column or "").casefold() != "none"
        splits = table.split or (_splits(table, "split", "label") if has_splits else "")
        frames.append(_with_places(pd.DataFrame({"split": splits, "label": table.cells["label"]}), table))
    vectors = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    if vectors.ndim == 3 and vectors.shape[1] == 2 and not options.second_axis:
        raise InputError(
            f"Each row of {name} has two vectors, which could be the sides of a pair or two layers. "
            "Say which: set second_axis to pair, or set second_axis to layers."
        )
    if vectors.ndim == 3 and (vectors.shape[1] != 2 or options.second_axis == "layers"):
        vectors = vectors[:, :, None]
    raw = _raw_rows(frames, tables[0], "label")
    task = clean_task(name, replace(raw, label_column="y", vectors=vectors), options, log)
    return Reading(task, log.all_warnings(), log.dropped_rows(), [], ReadOptions(label="y")).binned(options.bins)


def _raw_rows(frames: list[pd.DataFrame], first: Table, label: str) -> RawRows:
    """Join the rows of all tables, and add what the first table says about its column of labels."""
    return RawRows(
        pd.concat(frames, ignore_index=True),
        label,
        are_tags=bool(first.tags) or first.spans is not None,
        labels_are_strings=label in first.string_columns,
        class_order=first.class_orders.get(label, ()),
        has_inferred_quoting=first.has_inferred_quoting,
    )


def _rows_of_tables(tables: list[Table], options: ReadOptions, log: Log) -> tuple[RawRows, ReadOptions]:
    """Return the rows of all tables, and the options that name the columns that they were taken from."""
    first = tables[0]
    if first.tags:
        options = options.model_copy(update={"text": "text", "label": "label"})
    offsets = offset_columns(first, options)
    chosen = choose_columns(replace(first, cells=first.cells.drop(columns=list(offsets or ()))), options, log)
    if chosen.label is None:
        raise no_such_column(first, "a label", "label")
    used = ReadOptions(text=chosen.text, text_b=chosen.text_b, label=chosen.label, split_column=chosen.split)
    if chosen.flags:
        tables = [_with_flags_joined(table, chosen, options) for table in tables]
    elif chosen.answers:
        used = used.model_copy(update={"annotators": chosen.label})
        tables = [_with_row_for_each_answer(table, chosen) for table in tables]
        chosen = replace(chosen, label=tables[0].roles.labels[0], annotator=tables[0].roles.annotator)
    first = tables[0]

    frames, other_columns = [], []
    for table in tables:
        columns = chosen if table is first else _matching_columns(table, first, chosen)
        if columns.label is None:
            message = f"{log.cite(table.name)} has no labels, so its {counted(len(table.cells), 'row')} cannot be used."
            log.note(message, "unlabelled_split")
            continue
        frames.append(_rows_of_table(table, columns, offsets is not None, options, log))
        other_columns.append(_other_columns(table, columns, chosen))
    if len({"start" in frame for frame in frames}) > 1:
        raise InputError("Some splits label words, and others whole texts. Give every split the same columns.")
    if offsets and chosen.text_b:
        message = f"The two texts of a pair are read whole, so the columns {log.quote(*offsets)} are not used."
        log.note(message, "offsets_unused")
    if first.split and chosen.split:
        message = f"The splits were given apart, so the column {log.quote(chosen.split)} is not used."
        log.note(message, "split_column_unused")
    raw = _raw_rows(frames, first, str(chosen.label))
    others = pd.concat(other_columns, ignore_index=True).fillna("")
    headings = tuple(chosen.texts) if first.has_header and not first.tags and not first.roles.text else ()
    return replace(raw, label_column=str(used.label), other_columns=others, text_columns=headings), used


def _rows_of_table(table: Table, columns: Columns, has_offsets: bool, options: ReadOptions, log: Log) -> pd.DataFrame:
    """Return one table's splits, texts, labels and spans, with the place of each row."""
    if options.text is None:
        _check_text_is_whole(table, columns)
    texts = {role: _texts(table, column) for role, column in zip(("text", "text_b"), columns.texts, strict=False)}
    splits = table.split or (_splits(table, columns.split, columns.text) if columns.split else "")
    labels = table.cells[str(columns.label)]
    if table.blanks_are_unlabelled:
        labels = labels.mask(labels.str.strip().isin(["", "[]"]), NO_LABEL_CELL)
    rows = _with_places(pd.DataFrame({"split": splits, **texts, "label": labels}), table)
    if columns.annotator:
        rows["annotator"] = table.cells[columns.annotator].str.strip()
    spans = table.spans
    offsets = offset_columns(table, options) if has_offsets and not columns.text_b else None
    if offsets:
        spans = spans_in(table, columns.text, offsets, options, log)
    return rows if spans is None else rows.assign(text=table.cells[columns.text], **spans)


def _other_columns(table: Table, columns: Columns, chosen: Columns) -> pd.DataFrame:
    """Return the columns that the task does not hold itself, except for embeddings and for empty unnamed ones."""
    taken = {*columns.texts, columns.label, columns.split, *chosen.flags}
    if chosen.answers:
        taken.add(columns.annotator)
    kept = [
        name
        for number, (name, cells) in enumerate(table.cells.items())
        if name not in taken and cells.iloc[0] != VECTOR_CELL and (name != str(number) or (cells != "").any())
    ]
    return table.cells[kept]


def _with_flags_joined(table: Table, chosen: Columns, options: ReadOptions) -> Table:
    """Add a column that lists each row's labels, to a table that has all the chosen columns of 0 and 1."""
    by_key = {heading_key(name): name for name in table.cells}
    if not all(heading_key(name) in by_key for name in chosen.flags):
        return table
    table = replace(table, cells=table.cells.rename(columns={by_key[heading_key(name)]: name for name in chosen.flags}))
    label = str(chosen.label)
    return replace(
        table,
        cells=table.cells.assign(**{label: joined_flags(table, chosen.flags, options)}),
        string_columns=table.string_columns | {label},
        class_orders={label: chosen.flags},
    )


def _with_row_for_each_answer(table: Table, chosen: Columns) -> Table:
    """Repeat each row for each answer in the annotators' columns. A row without any answer stays, with no label."""
    if missing := [name for name in chosen.answers if name not in table.cells]:
        raise InputError(f"{table.name} lacks the annotators' columns {listed(missing)}. Give every split the same.")
    answers = []
    for cells in table.cells[list(chosen.answers)].to_numpy().tolist():
        if len(chosen.answers) == 1:
            items = list_in(cells[0])
            cells = cells if items is None else items
        given = [(str(number), cell) for number, cell in enumerate(cells) if cell.strip()]
        answers.append(given or [("", NO_LABEL_CELL)])
    repeats = np.repeat(np.arange(len(answers)), list(map(len, answers)))
    annotators, labels = zip(*(answer for given in answers for answer in given), strict=True)
    # These names hold a line break, which no heading does.
    cells = table.cells.iloc[repeats].assign(**{"\nannotator": annotators, "\nanswer": labels})
    are_strings = set(chosen.answers) <= table.string_columns
    return replace(
        table,
        cells=cells,
        roles=replace(table.roles, labels=("\nanswer",), annotator="\nannotator"),
        string_columns=frozenset(["\nanswer"] if are_strings else []),
    )


def _with_places(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    return rows.assign(file=table.name, line=table.cells.index, position=table.positions())


def _texts(table: Table, column: str) -> pd.Series:
    """Return the tidied texts of a column. Refuse overlong cells, and a column of lists or objects."""
    texts = table.cells[column]
    is_too_long = texts.str.len() > limits.MAX_CELL_CHARACTERS
    if is_too_long.any():
        raise limits.long_cell(table.name, is_too_long.idxmax())
    if not table.tags and texts.iloc[:: 1 + len(texts) // 1_000].str.fullmatch(_NESTED).mean() > 0.5:
        raise InputError(
            f"The column '{column}' of {table.name} holds lists or objects, and not texts. "
            "Join each into one text, give each token a tag, or choose another column with the option text."
        )
    return tidy_texts(texts)


def tidy_texts(texts: pd.Series) -> pd.Series:
    """Return texts as a task holds them: stripped, with line feeds for line ends, and in Unicode's composed form.

    A saved probe must see new texts in the same form.
    """
    is_untidy = matches(texts, _MAY_NEED_TIDYING)
    if not is_untidy.any():
        return texts
    mended = texts[is_untidy].str.replace("\r\n?", "\n", regex=True).str.replace("\0", "").str.strip()
    tidied = texts.copy()
    # macOS may write an accent as a character of its own. The composed form is the same text, and what models know.
    tidied[is_untidy] = mended.map(partial(unicodedata.normalize, "NFC")).array
    return tidied


def _check_text_is_whole(table: Table, columns: Columns) -> None:
    """Refuse a table in which a separator inside unquoted texts may have pushed their ends into an unnamed column."""
    names = list(table.cells.columns)
    number = names.index(columns.texts[-1]) + 1
    if number == len(names) or names[number] in (columns.label, columns.split):
        return
    if names[number] == str(number) or names[number].startswith("Unnamed"):
        is_filled = table.cells[names[number]].str.strip() != ""
        if 0 < is_filled.mean() < 0.5:
            raise InputError(
                f"{table.name} has more to the right of the text, in a column without a name (lines "
                f"{listed(is_filled.index[is_filled], quote=False)}). If that is the end of the text, put the text in "
                f"quotation marks. If the texts are whole, name their column '{columns.text}' with the option text."
            )


def _splits(table: Table, column: str, content: str) -> pd.Series:
    """Return each row's split, missing where its cell is empty. `content` is a column that every real row fills."""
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


def _matching_columns(table: Table, first: Table, chosen: Columns) -> Columns:
    """Find the first table's chosen columns in another table: by name where both have a header, else by position."""
    names, first_names = list(table.cells.columns), list(first.cells.columns)
    if table.has_header and first.has_header:
        by_key = {heading_key(name): name for name in reversed(names)}
        twins = {name: name if name in names else by_key.get(heading_key(name)) for name in first_names}
    else:
        twins = dict(zip(first_names, names, strict=True)) if len(names) == len(first_names) else {}
    text, text_b, label, annotator = map(twins.get, (chosen.text, chosen.text_b, chosen.label, chosen.annotator))
    first_labels = first.cells[chosen.label]
    has_texts = text is not None and (chosen.text_b is None or text_b is not None)
    if has_texts and label and _could_be_labels_like(table.cells[label], first_labels):
        return Columns(str(text), text_b, label, None, annotator=annotator)
    may_have_labels = any(heading_key(name) in ALL_LABELS for name in names)
    if table.split in ("dev", "test") and not may_have_labels and not _has_labels_of(table, first_labels):
        return Columns(chosen.text, chosen.text_b, None, None)
    raise InputError(
        f"The columns of {table.name} ({listed(names)}) do not match those of {first.name} ({listed(first_names)}). "
        "Give every split the same column names, over the same kind of content."
    )


def _could_be_labels_like(cells: pd.Series, labels: pd.Series) -> bool:
    """Return whether the cells are about as short as the labels. Without headers, nothing else shows a swap."""
    return bool(cells.str.len().median() <= 2 * labels.str.len().max() + 8)


def _has_labels_of(table: Table, labels: pd.Series) -> bool:
    """Return whether some column of the table is filled with these labels."""
    known = labels.unique()
    return any(len(cells) > 2 and cells.isin(known).mean() > 0.9 for _, cells in table.cells.items())
