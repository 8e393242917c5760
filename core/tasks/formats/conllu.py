"""Read Universal Dependencies treebanks, as sentences of annotated words or as the rows of a task on words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from sys import intern
from typing import NamedTuple

import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.formats.text import Text
from core.tasks.reading import Log, counted

TAGS = ("upos", "xpos", "deprel")
_ID = re.compile(r"(\d{1,9})(?:-(\d{1,9})|(\.\d+))?")


class Word(NamedTuple):
    """A syntactic word, with the annotations of its line."""

    form: str
    lemma: str
    upos: str
    xpos: str
    feats: dict[str, str]
    """Shared between words with the same features: do not change it."""
    deprel: str
    head: int
    """The number of the governing word, from 1; 0 for the root, or where none is given."""
    start: int
    end: int
    """The word's characters in the text. The words of a contraction such as French "du" share its characters."""
    line: int


@dataclass(frozen=True)
class Sentence:
    """A sentence of a corpus. One from plain text has no words."""

    text: str
    words: tuple[Word, ...]
    """The syntactic words: without the ranges of multi-word tokens, and without empty nodes."""


def is_conllu(text: Text) -> bool:
    """Return whether the first line that is no comment has CoNLL-U's ten columns."""
    lines = (line for line in text.lines() if line.strip() and not line.startswith("#"))
    cells = next(lines, "").rstrip("\n").split("\t")
    if len(cells) != 10 or not re.fullmatch(r"1|1-\d+|0\.1", cells[0]):
        return False
    return bool(re.fullmatch(r"_|\d+", cells[6]) and re.fullmatch(r"_|\S+=\S+", cells[5]))


def parse_sentences(text: Text) -> Iterator[Sentence]:
    """Yield the sentences of a CoNLL-U file."""
    limits.check_rows(text.data.count(b"\n"), text.name)
    block: list[tuple[int, list[str]]] = []
    for number, line in enumerate(text.lines(), start=1):
        if line.startswith("#"):
            continue
        if line.strip():
            block.append((number, line.rstrip("\n").split("\t")))
        elif block:
            yield _sentence(block, text.name)
            block = []
    if block:
        yield _sentence(block, text.name)


def word_rows(text: Text, label: str, log: Log) -> tuple[pd.DataFrame, set[str]]:
    """Return a row for each word that has the annotation `label`, and the names of all features in the file.

    The columns are text, start, end, label and line. The index is the word's position among all words of the file.
    """
    rows: dict[int, tuple[str, int, int, str, int]] = {}
    wanted = label.casefold()
    features: set[str] = set()
    without_feature = contractions = 0
    for sentence in parse_sentences(text):
        written, spans = _spelled_out(sentence)
        contractions += written != sentence.text
        for word, (start, end) in zip(sentence.words, spans, strict=True):
            features.update(word.feats)
            if wanted in TAGS:
                value = getattr(word, wanted)
            else:
                value = next((value for name, value in word.feats.items() if name.casefold() == wanted), None)
            if value is None:
                without_feature += 1
            else:
                rows[len(rows) + without_feature] = (written, start, end, "" if value == "_" else value, word.line)
    if rows and without_feature:
        log.note(
            f"The task leaves out {counted(without_feature, 'word')} of {log.cite(text.name)} without the feature "
            f"{log.quote(label)}.",
            "rows_dropped",
        )
    if rows and contractions:
        log.note(
            f"Contractions are spelled out (such as 'du' to 'de le') in {counted(contractions, 'sentence')} of "
            f"{log.cite(text.name)}, so that each word has characters of its own.",
            "contractions",
        )
    frame = pd.DataFrame(list(rows.values()), list(rows), ["text", "start", "end", "label", "line"])
    return frame.astype({"text": "str", "start": "int64", "end": "int64", "label": "str"}), features


def _sentence(block: list[tuple[int, list[str]]], name: str) -> Sentence:
    """Parse the numbered lines of one sentence. Its text is built from the tokens, so the words' offsets are exact."""
    text, gap = "", ""
    words: list[Word] = []
    token_start = last_word_of_token = 0
    for line, cells in block:
        match = _ID.fullmatch(cells[0])
        if len(cells) != 10 or not match or not cells[1].strip():
            raise InputError(
                f"Line {line} of {name} is not CoNLL-U: a word needs 10 cells between tabs. Mend the line."
            )
        number, range_end, empty_node = match.groups()
        if empty_node:
            continue
        if int(number) != len(words) + 1:
            raise InputError(
                f"Line {line} of {name} has word {number} where word {len(words) + 1} should be. "
                "Number the words from 1, and put an empty line between sentences."
            )
        if range_end or int(number) > last_word_of_token:
            token_start, last_word_of_token = len(text) + len(gap), int(range_end or number)
            text += gap + cells[1]
            gap = "" if "SpaceAfter=No" in cells[9] else " "
        if not range_end:
            form, lemma, upos, xpos, feats, head, deprel = map(intern, cells[1:8])
            governor = int(head) if head.isdecimal() else 0
            words.append(
                Word(form, lemma, upos, xpos, _features(feats), deprel, governor, token_start, len(text), line)
            )
    return Sentence(text, tuple(word for token in _tokens(words) for word in _divided(token, text)))


def _tokens(words: list[Word] | tuple[Word, ...]) -> Iterator[list[Word]]:
    """Group the words that belong to one written token."""
    return (list(token) for _, token in groupby(words, key=lambda word: word.start))


def _divided(token: list[Word], text: str) -> Iterator[Word]:
    """Yield the words of a token, each with its own characters where it has any, as "do" and "n't" in "don't"."""
    start = token[0].start
    if len(token) == 1 or "".join(word.form for word in token) != text[start : token[0].end]:
        yield from token
        return
    for word in token:
        yield word._replace(start=start, end=start + len(word.form))
        start += len(word.form)


def _spelled_out(sentence: Sentence) -> tuple[str, list[tuple[int, int]]]:
    """Return the sentence with its contractions spelled out, and the offsets of each word in it.

    Words that shared their characters would share a vector too, and no probe could tell them apart.
    """
    text, spans, done = "", [], 0
    for word in sentence.words:
        text += sentence.text[done : word.start] if word.start >= done else " "
        spans.append((len(text), len(text) + len(word.form)))
        text += word.form
        done = word.end
    return text, spans


@lru_cache(maxsize=4096)
def _features(cell: str) -> dict[str, str]:
    """Parse a cell such as "Mood=Ind|Tense=Past"."""
    return dict(pair.split("=", 1) for pair in cell.split("|") if "=" in pair)
