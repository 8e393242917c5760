"""Read tagged words other than from a treebank: CoNLL columns, lists of tokens and tags, or offsets in a table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, groupby, islice

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.formats.headings import ALL_LABELS, KNOWN, find_column
from core.tasks.formats.lists import list_in
from core.tasks.formats.table import Table, as_number, column_names, heading_key, no_rows, too_many
from core.tasks.formats.text import Text
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, counted, listed

TOKENS = ("tokens", "words", "token", "word", "form", "text", "sentence")
_TAGS = ("nertags", "ner", "tags", "labels", "label", "tag")
_OFFSETS = [
    (f"{before}{first}{after}", f"{before}end{after}")
    for before, after in [
        *((word, "") for word in ("", "span", "char", "word", "target", "entity")),
        *(("", word) for word in ("char", "offset", "idx", "index", "pos")),
    ]
    for first in ("start", "begin")
] + [("from", "to")]
_CONLL_NAME = re.compile(r"\.(conll\w*|iob2?|bio|bioes)(\.(txt|gz|bz2|xz))*$", re.IGNORECASE)
_COMMENT = re.compile(r"-DOCSTART-|#(\s|$)")
_HOW_OFFSETS_COUNT = "Offsets count characters and not tokens, from 0 at the first letter, and end after the last one."
_LINES_TO_JUDGE_BY, _ROWS_TO_JUDGE_BY = 1000, 200


def _blocks(lines: Iterable[str]) -> Iterator[list[tuple[int, list[str]]]]:
    """Yield each block between empty lines, as the number and the cells of each line that is no comment."""
    for is_filled, block in groupby(enumerate(lines, 1), key=lambda item: bool(item[1].strip())):
        rows = [(number, line.strip()) for number, line in block]
        cells = [(number, line.split("\t") if "\t" in line else line.split()) for number, line in rows]
        # "#" can be a word, and then its line has as many cells as the others, and no setting or address.
        kept = [
            row
            for row, (_, line) in zip(cells, rows, strict=True)
            if not _COMMENT.match(line)
            or (row[1][0] == "#" and not re.search("=|://", line) and len(row[1]) == len(cells[-1][1]) > 1)
        ]
        if is_filled and kept:
            yield kept


def is_conll(text: Text) -> bool:
    """Return whether a text has a word and its tags on each line, and an empty line after each sentence."""
    blocks = list(_blocks(islice(text.lines(), _LINES_TO_JUDGE_BY)))
    rows = [cells for block in blocks for _, cells in block]
    width = int(np.median(list(map(len, rows)))) if rows else 0
    if width < 2:
        return False
    if np.mean([len(cells) == width and not any(" " in cell for cell in cells) for cells in rows]) < 0.95:
        return False
    if _CONLL_NAME.search(text.name) or text.data[:100].lstrip().startswith(b"-DOCSTART-"):
        return True
    # A list of lone words with their labels can have empty rows too, but its words do not recur as a language's do.
    words = [cells[int(cells[0].isdecimal() and len(cells) > 2)] for cells in rows]
    has_tags = len({cells[-1] for cells in rows}) < len(rows) / 2 and not re.search("[,;]..", "\n".join(words[:20]))
    tags = {cells[-1] for cells in rows}
    is_bio = "O" in tags and any(re.fullmatch(r"[BI]-\w+", tag) for tag in tags)
    tags_vary = np.mean([len({cells[-1] for _, cells in block}) > 1 for block in blocks[1:] or blocks]) > 0.2
    is_running_text = len(set(words)) < 0.9 * len(words) and np.median(list(map(len, blocks))) > 2
    return bool(len(blocks) > 2 and has_tags and tags_vary and (is_bio or is_running_text))


def conll_table(text: Text, options: ReadOptions, log: Log) -> Table:
    """Read CoNLL columns as a row for each word. By default the words are the first column, and the tags the last."""
    limits.check_rows(text.data.count(b"\n"), text.name)
    blocks = list(_blocks(text.lines()))
    width = int(np.median([len(cells) for block in blocks for _, cells in block]))
    first = [heading_key(cell) for cell in blocks[0][0][1]]
    has_header = len(first) == width and bool({*first} & {*TOKENS}) and bool({*first} & {*KNOWN, *_TAGS} - {*TOKENS})
    names = column_names(blocks[0].pop(0)[1] if has_header else [""] * width)
    broken = [(number, cells) for block in blocks for number, cells in block if len(cells) != width]
    if too_many(len(broken), sum(map(len, blocks))):
        raise InputError(
            f"Line {broken[0][0]} of {text.name} has {len(broken[0][1])} cells, and most have {width}. Give each word "
            "its tags on one line, and put an empty line after each sentence."
        )
    for number, cells in broken:
        log.drop(text.name, number, f"other than {width} cells", " ".join(cells))
    kept = [
        (place, number, cells) for place, block in enumerate(blocks) for number, cells in block if len(cells) == width
    ]
    if not kept:
        raise no_rows(text.name)
    sentences, numbers, rows = zip(*kept, strict=True)
    grid = Table(text.name, pd.DataFrame(rows, numbers, names, dtype="str"), has_header)
    is_numbered = width > 2 and grid.cells[names[0]].str.isdecimal().all()
    word = find_column(grid, options.text, "words") or names[int(is_numbered)]
    tag = find_column(grid, options.label, "tags") or names[-1]
    if word == tag:
        raise InputError(f"The column '{tag}' of {text.name} holds the words. Choose another with the option label.")
    message = f"The lines were read as words in sentences, with the tags of column {log.quote(tag)}."
    if width > (3 if is_numbered else 2) and not options.label:
        message += " The option label picks another, by its number from 0."
    log.note(f"{message} For a plain table, set separator.", "label_column")
    words = grid.cells[word].groupby(list(sentences)).agg(list)
    table = _word_table(text.name, words, grid.cells[tag].tolist(), grid.cells.drop(columns=[word, tag]), (tag, names))
    return replace(table, row_lines=np.array([number for block in blocks for number, _ in block]))


def _word_table(
    name: str, sentences: Iterable[list[str]], tags: list[str], others: pd.DataFrame, source: tuple[str, list[str]]
) -> Table:
    """Return a table with a row for each word. A sentence's text is its words with a space between them.

    Args:
        name: The name of the file.
        sentences: The words of each sentence.
        tags: The tag of each word, for all sentences in a row.
        others: Further columns for each word, indexed by its line.
        source: The column that the tags come from, and those that they could come from.
    """
    texts, spans = list[str](), list[tuple[int, int]]()
    for words in sentences:
        texts += [" ".join(words)] * len(words)
        starts = accumulate((len(word) + 1 for word in words), initial=0)
        spans += [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]
    cells = pd.DataFrame({"text": texts, "label": tags}, others.index, dtype="str")
    others = others.rename(columns={"text": "text (imported)", "label": "label (imported)"})
    spans_of_words = pd.DataFrame(spans, others.index, ["start", "end"])
    return Table(name, pd.concat([others, cells], axis=1), spans=spans_of_words, tags=source)


def from_token_lists(table: Table, options: ReadOptions, log: Log, *, needs_tags: bool = True) -> Table | None:
    """Return a row for each word if one column holds lists of tokens and another as many tags, or else None.

    Without `needs_tags`, the lists of tokens are enough.
    """
    sample = table.cells.head(_ROWS_TO_JUDGE_BY)
    listing = [name for name in sample if sample[name].str.match(r"\s*\[").mean() > 0.5]
    lengths = {name: np.array([len(_items(cell)) for cell in sample[name]]) for name in listing}
    by_key = {heading_key(name): name for name in reversed(listing)}
    named = find_column(table, options.text, "text") if listing else None
    tokens = named or next((by_key[key] for key in TOKENS if key in by_key), None)
    if tokens is None or tokens not in lengths or lengths[tokens].max() < 2:
        return None
    aligned = [name for name in listing if name != tokens and (lengths[name] == lengths[tokens]).mean() > 0.8]
    aligned = aligned if needs_tags else [tokens]
    preferred = [by_key[key] for key in _TAGS if by_key.get(key) in aligned]
    labels_rows = any(heading_key(name) in ALL_LABELS and name not in listing for name in sample)
    if labels_rows and needs_tags and not options.label:
        return None
    tag = find_column(table, options.label, "tags")
    if tag is None and len(aligned) > 1 and not preferred:
        raise InputError(
            f"In {table.name}, the tags could be any of the columns {listed(aligned)}. Set label to one of them."
        )
    tag = tag or next(iter([*preferred, *aligned]), None)
    if tag is None or tag not in aligned:
        return None
    if not options.label and len(aligned) > 1:
        alternatives = log.quote(*(name for name in aligned if name != tag))
        log.note(f"The tags are those of {log.quote(tag)}. To use {alternatives} instead, set label.", "label_column")
    words, tags = table.cells[tokens].map(_items), table.cells[tag].map(_items)
    uneven = words.map(len) != tags.map(len)
    if too_many(uneven.sum(), len(words)):
        raise InputError(f"Line {uneven.idxmax()} of {table.name} has more tokens than tags, or fewer. Give one each.")
    for line, sentence in words[uneven].items():
        log.drop(table.name, line, "more tokens than tags, or fewer", " ".join(sentence))
    words, tags = words[~uneven], tags[~uneven]
    limits.check_rows(words.map(len).sum(), table.name)
    others = table.cells[~uneven].drop(columns=listing).iloc[np.repeat(np.arange(len(words)), words.map(len))]
    made = _word_table(table.name, words, [each for sentence in tags for each in sentence], others, (tag, aligned))
    return replace(
        made,
        split=table.split,
        row_lines=table.data_lines(),
        string_columns=frozenset(["label"] if tag in table.string_columns else []),
        class_orders={"label": table.class_orders.get(tag, ())},
    )


def _items(cell: str) -> list[str]:
    """Return the items of a list in a cell. A list of one, in JSON or Parquet, has become a plain cell by now."""
    items = list_in(cell)
    if items is not None:
        return items
    return [cell] if cell else []


def offset_columns(table: Table, options: ReadOptions) -> tuple[str, str] | None:
    """Return the columns that the option span names, or else whole numbers under headings such as start and end."""
    if (options.span or "").casefold() == "none" or table.spans is not None:
        return None
    if options.span:
        names = [name.strip() for name in options.span.split(",")]
        if len(names) != 2:
            raise InputError(f"The option span cannot be '{options.span}'. Name two columns, as in start,end, or none.")
        first, second = (str(find_column(table, name, "span")) for name in names)
        return first, second
    named = {heading_key(name or "") for name in (options.label, options.text, options.text_b, options.split_column)}
    by_key = {heading_key(name): name for name in table.cells if heading_key(name) not in named}
    found = next(((by_key[first], by_key[last]) for first, last in _OFFSETS if {first, last} <= by_key.keys()), None)
    return found if found and all(_whole(table.cells[name]).notna().mean() > 0.8 for name in found) else None


def _whole(cells: pd.Series) -> pd.Series:
    """Return the cells as non-negative whole numbers, missing where they are none."""
    numbers = cells.map(as_number).astype(float)
    return numbers.where((numbers % 1 == 0) & numbers.between(0, 1e9))


def spans_in(table: Table, text: str, columns: tuple[str, str], options: ReadOptions, log: Log) -> pd.DataFrame | None:
    """Return `start` and `end` for each row, both 0 where they mark no text. Return None if they are no offsets.

    Args:
        table: The table that holds the texts and the offsets.
        text: The column of texts.
        columns: The columns of starts and ends.
        options: Unless `span` names the columns, they are checked for being offsets in characters.
        log: Records how the columns were used.
    """
    texts, (start, end) = table.cells[text], (_whole(table.cells[name]) for name in columns)
    is_within_text = (start <= end) & (end <= texts.str.len())
    if not options.span and is_within_text.mean() < 0.5:
        message = f"The columns {log.quote(*columns)} mark no characters of the texts, so each text is read whole."
        log.note(message, "offsets_unused")
        return None
    fits = is_within_text & (start < end)
    spans = pd.DataFrame({"start": start.where(fits, 0), "end": end.where(fits, 0)}).astype("int64")
    marked = spans[fits].assign(text=texts[fits])
    cut = [
        (line, sentence[first:last])
        for line, first, last, sentence in marked.itertuples()
        if _cuts_a_word(sentence, first) or _cuts_a_word(sentence, last)
    ]
    if not options.span and (fits.mean() < 0.5 or len(cut) > len(marked) / 5):
        raise InputError(
            f"The columns {listed(columns)} of {table.name} mark empty spans or cut words apart. {_HOW_OFFSETS_COUNT} "
            f"Mend them, or set span to none for whole texts, or name them in the option span to use them as they are."
        )
    if cut:
        log.warn(
            f"The columns {log.quote(*columns)} of {log.cite(table.name)} cut words apart in "
            f"{counted(len(cut), 'row')}, such as {log.quote(cut[0][1])} on line {cut[0][0]}. {_HOW_OFFSETS_COUNT}",
            "spans_cut_words",
        )
    message = f"Each row is the span that {log.quote(*columns)} mark in its text. For whole texts, set span to none."
    log.note(message, "spans")
    return spans


def _cuts_a_word(text: str, place: int) -> bool:
    """Return whether an offset lies between two letters. Scripts without spaces between words can be cut anywhere."""
    return bool(re.fullmatch(r"[^\W\u0e00-\u0eff\u3040-\u9fff]{2}", text[max(place - 1, 0) : place + 1]))
