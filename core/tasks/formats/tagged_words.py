"""Words in sentences, other than in a treebank: CoNLL columns, lists of tokens and tags, or offsets in a table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, groupby, islice

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.columns import ALL_LABELS, KNOWN, SPLIT_COLUMNS, find_column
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
_LINES_TO_JUDGE_BY, _ROWS_TO_JUDGE_BY = 1000, 200


def _blocks(lines: Iterable[str]) -> Iterator[list[tuple[int, list[str]]]]:
    """The cells of each line, in the blocks between empty lines."""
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
    """A word and its tags on each line, and an empty line after each sentence."""
    blocks = list(_blocks(islice(text.lines(), _LINES_TO_JUDGE_BY)))
    rows = [cells for block in blocks for _, cells in block]
    if not rows or (width := int(np.median(list(map(len, rows))))) < 2:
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
    """By default the words are the first column and the tags the last."""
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
    others = " The option label picks another, by its number from 0." * (width > 2 + is_numbered and not options.label)
    log.warn(
        f"The lines were read as words in sentences, with the tags of column {tag}.{others} For a plain table, set "
        "separator."
    )
    words = grid.cells[word].groupby(list(sentences)).agg(list)
    return _word_table(text.name, words, grid.cells[tag].tolist(), grid.cells.index, tag, names)


def _word_table(
    name: str, sentences: Iterable[list[str]], tags: list[str], lines: Iterable[int], tag: str, choices: list[str]
) -> Table:
    """A sentence is its words with a space between them."""
    texts, spans = list[str](), list[tuple[int, int]]()
    for words in sentences:
        texts += [" ".join(words)] * len(words)
        starts = accumulate((len(word) + 1 for word in words), initial=0)
        spans += [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]
    index = pd.Index(lines)
    cells = pd.DataFrame({"text": texts, "label": tags}, index, dtype="str")
    return Table(name, cells, spans=pd.DataFrame(spans, index, ["start", "end"]), tags=(tag, choices))


def from_token_lists(table: Table, options: ReadOptions, log: Log, *, needs_tags: bool = True) -> Table | None:
    """A row for each word, where one column holds lists of tokens and another as many tags."""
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
    usual = [by_key[key] for key in _TAGS if by_key.get(key) in aligned]
    labels_rows = any(heading_key(name) in ALL_LABELS and name not in listing for name in sample)
    if labels_rows and needs_tags and not options.label:
        return None
    if not (tag := find_column(table, options.label, "tags")) and len(aligned) > 1 and not usual:
        raise InputError(
            f"In {table.name}, the tags could be any of the columns {listed(aligned)}. Set label to one of them."
        )
    if (tag := tag or next(iter([*usual, *aligned]), None)) not in aligned or tag is None:
        return None
    if not options.label and len(aligned) > 1:
        log.warn(f"The tags are those of '{tag}'. To use {listed(n for n in aligned if n != tag)} instead, set label.")
    words, tags = table.cells[tokens].map(_items), table.cells[tag].map(_items)
    if too_many((uneven := words.map(len) != tags.map(len)).sum(), len(words)):
        raise InputError(f"Line {uneven.idxmax()} of {table.name} has more tokens than tags, or fewer. Give one each.")
    for line in words.index[uneven]:
        log.drop(table.name, line, "more tokens than tags, or fewer", " ".join(words[line]))
    words, tags = words[~uneven], tags[~uneven]
    limits.check_rows(len(lines := words.index.repeat(words.map(len))), table.name)
    made = _word_table(table.name, words, [each for own in tags for each in own], lines, tag, aligned)
    given = [name for name in table.cells if heading_key(name) in SPLIT_COLUMNS or name == options.split_column]
    cells = made.cells.assign(**{name: table.cells[name].loc[lines].to_numpy() for name in given[:1]})
    return replace(made, cells=cells, split=table.split)


def _items(cell: str) -> list[str]:
    """A list of one, in JSON or Parquet, has become a plain cell by now."""
    return found if (found := list_in(cell)) is not None else [cell] * bool(cell)


def offset_columns(table: Table, options: ReadOptions) -> tuple[str, str] | None:
    if (options.span or "").casefold() == "none" or table.spans is not None:
        return None
    if options.span:
        if len(names := [name.strip() for name in options.span.split(",")]) != 2:
            raise InputError(f"The option span cannot be '{options.span}'. Name two columns, as in start,end, or none.")
        first, second = (str(find_column(table, name, "span")) for name in names)
        return first, second
    named = {heading_key(name or "") for name in (options.label, options.text, options.text_b, options.split_column)}
    by_key = {key: name for name in table.cells if (key := heading_key(name)) not in named}
    found = next(((by_key[first], by_key[last]) for first, last in _OFFSETS if {first, last} <= by_key.keys()), None)
    return found if found and all(_whole(table.cells[name]).notna().mean() > 0.8 for name in found) else None


def _whole(cells: pd.Series) -> pd.Series:
    numbers = cells.map(as_number).astype(float)
    return numbers.where((numbers % 1 == 0) & numbers.between(0, 1e9))


def spans_in(table: Table, text: str, columns: tuple[str, str], options: ReadOptions, log: Log) -> pd.DataFrame | None:
    """`start` and `end` of each row, or 0 and 0 where they mark no text. None if the columns are no offsets at all."""
    texts, (start, end) = table.cells[text], (_whole(table.cells[name]) for name in columns)
    fits = (start < end) & (end <= texts.str.len())
    if not options.span and fits.mean() < 0.5:
        log.warn(f"The columns {listed(columns)} mark no characters of the texts, so each text is read whole.")
        return None
    spans = pd.DataFrame({"start": start.where(fits, 0), "end": end.where(fits, 0)}).astype("int64")
    marked = spans[fits].assign(text=texts[fits])
    odd = [(line, own[a:b]) for line, a, b, own in marked.itertuples() if _cuts_a_word(own, a) or _cuts_a_word(own, b)]
    cut = odd and (
        f"The columns {listed(columns)} of {table.name} cut words apart in {counted(len(odd), 'row')}, such as "
        f"{listed([odd[0][1]])} on line {odd[0][0]}. Offsets count characters and not tokens, from 0 at a text's first "
        "letter, and end after the last one."
    )
    if not options.span and len(odd) > len(marked) / 5:
        log.warn(f"{cut} So each text is read whole. To use them as they are, set span to {','.join(columns)}.")
        return None
    if cut:
        log.warn(cut)
    log.warn(f"Each row is the span that {listed(columns)} mark in its text. For whole texts, set span to none.")
    return spans


def _cuts_a_word(text: str, place: int) -> bool:
    """Scripts without spaces between words can be cut anywhere."""
    return bool(re.fullmatch(r"[^\W\u0e00-\u0eff\u3040-\u9fff]{2}", text[max(place - 1, 0) : place + 1]))
