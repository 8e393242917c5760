"""Read word vectors (GloVe, word2vec, fastText) and word counts from text files."""

import re
from collections import Counter
from itertools import chain, islice, product
from pathlib import Path

import numpy as np

from core.errors import InputError
from core.tasks.formats.text import numbered_lines
from core.warnings import warn

_VECTOR_FORMAT = "Give a GloVe, word2vec or fastText file in text form: on each line a word, then its numbers."
_COUNT_FORMAT = "Give lines such as 'the 53097401'."
_COUNT = re.compile(r"\d+(\.0)?|\d{1,3}(,\d{3})+|\d(\.\d+)?[eE]\+?\d\d?")
_HEADING = re.compile("count|freq", re.IGNORECASE)
_COUNT_SEPARATORS = ("\t", ";", "|", ", ", " ", ",")
_LINES_TO_JUDGE_BY = 50


def word_vector_width(path: Path) -> int:
    """Return the width of a file's word vectors, from its first lines alone."""
    return read_word_vectors(path, set(), max_lines=_LINES_TO_JUDGE_BY)[1].shape[1]


def read_word_vectors(path: Path, wanted: set[str], max_lines: int | None = None) -> tuple[dict[str, int], np.ndarray]:
    """Return the row of each `wanted` word that the file has, and the table of their vectors.

    Only those words are parsed, so millions of words cost little memory.
    """
    rows: dict[str, int] = {}
    vectors: list[np.ndarray] = []
    width = 0
    for number, line in islice(numbered_lines(path), max_lines):
        word, _, numbers = line.replace("\t", " ").strip(" ").partition(" ")
        if not width and word.isdecimal() and numbers.strip().isdecimal():
            width = int(numbers)  # word2vec's header; its count of words is often wrong
            continue
        if width and (word not in wanted or word in rows):
            continue
        fields = numbers.split()
        width = width or len(fields)
        if len(fields) > width and not re.fullmatch(r"-?\d*\.\d+(e-?\d+)?", fields[0]):
            continue  # GloVe has a few entries with spaces in them
        try:
            vector = np.array(fields, dtype=np.float32)
        except ValueError:
            vector = np.array([np.nan])
        if not width or len(vector) != width or not np.isfinite(vector).all():
            expected = width if number > 1 and width else "its"
            raise InputError(f"Line {number} of {path.name} is not a word and {expected} numbers. {_VECTOR_FORMAT}")
        rows[word] = len(vectors)
        vectors.append(vector)
    if not width:
        raise InputError(f"{path.name} holds no word vectors. {_VECTOR_FORMAT}")
    return rows, np.array(vectors or [np.zeros(width)], dtype=np.float32)


def read_word_counts(path: Path) -> Counter[str]:
    """Read a file with a word and its count on each line, in either order, under any headings."""
    lines = numbered_lines(path)
    start = list(islice(lines, _LINES_TO_JUDGE_BY))
    separator, count_first = max(
        product(_COUNT_SEPARATORS, (False, True)),
        key=lambda layout: sum(_word_count(line, *layout) is not None for _, line in start),
    )
    counts: Counter[str] = Counter()
    for number, line in chain(start, lines):
        entry = _word_count(line, separator, count_first)
        if entry:
            word, count = entry
            if word.casefold() != "total" or count != counts.total():  # or it is a spreadsheet's last row
                counts[word] += count
        elif not line.strip(f"{separator} "):
            continue
        elif counts or re.search(r"\d", line) or number > _LINES_TO_JUDGE_BY:
            raise InputError(f"Line {number} of {path.name} is not a word and its count. {_COUNT_FORMAT}")
        elif not _HEADING.search(line):
            warn(
                f"Line {number} of {path.name} has no count, and was skipped as a heading.",
                "skipped_heading",
                caution=False,
            )
    if not counts:
        raise InputError(f"{path.name} holds no word counts. {_COUNT_FORMAT}")
    return counts


def _word_count(line: str, separator: str, count_first: bool) -> tuple[str, int] | None:
    """Return a line's word and count, or None if the line does not fit this layout."""
    line = line.rstrip(f"{separator} ").lstrip(" ")
    word, _, count = line.partition(separator)[::-1] if count_first else line.rpartition(separator)
    word, count = word.strip(" "), _unquoted(count.strip(" "))
    # A bare separator left in the word means a third column, or a count in two pieces.
    in_pieces = separator in word and word != separator and word == _unquoted(word)
    if not word or in_pieces or not _COUNT.fullmatch(count):
        return None
    return _unquoted(word), round(float(count.replace(",", "")))


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 2 and cell[0] == cell[-1] == '"' else cell
