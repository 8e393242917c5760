"""Align two tokenizations of one text by the characters that their tokens cover."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

Text = tuple[str, ...]
"""One text, or the two of a pair."""
_OPENS, _SEPARATES, _CLOSES = range(3)


class Tokens(NamedTuple):
    """One model's input for one text."""

    ids: list[int]
    types: list[int] | None
    """The token type ids, if the tokenizer gives any."""
    spans: list[tuple[int, int, int, int]]
    """(side of the pair, first character, one past the last, position) for each token that covers characters."""
    specials: dict[int, int]
    """The position of the special token that opens the input (0), separates the pair (1) and closes the input (2)."""
    names: dict[int, str]
    """The names of those special tokens, by position."""
    is_cut: bool
    """Whether the text was truncated."""


class Piece(NamedTuple):
    """The shortest stretch of text that both tokenizers start and end a token at, or a special token of both."""

    label: str
    teacher: list[int]
    """The positions of the teacher's tokens in it."""
    student: list[int]
    """The positions of the student's tokens in it."""
    is_special: bool = False


def tokenize(tokenizer: Any, texts: Sequence[Text], *, max_length: int, prefix: str = "") -> list[Tokens]:
    """Tokenize texts, and record which characters each token covers.

    Args:
        tokenizer: A fast tokenizer of transformers.
        texts: All single texts, or all pairs. A pair becomes one input, as a classifier would read it.
        max_length: The most tokens in an input, special tokens included.
        prefix: Goes before the first text. Its tokens cover no characters.
    """
    # With no separator of its own (GPT-2), a tokenizer would glue the second text to the first.
    separator = "" if tokenizer.num_special_tokens_to_add(pair=True) else " "
    prefixes = (prefix, separator)
    sides = [[prefixes[number] + text for text in side] for number, side in enumerate(zip(*texts, strict=True))]
    encoded = tokenizer(*sides, truncation=True, max_length=max_length)
    types = encoded.get("token_type_ids") or [None] * len(texts)
    return [_tokens(*each, prefixes) for each in zip(encoded.encodings, types, texts, strict=True)]


def _tokens(encoding: Any, types: list[int] | None, text: Text, prefixes: tuple[str, str]) -> Tokens:
    """Sort the tokens of one encoding into those that cover characters of `text`, and special ones."""
    sides, spans = encoding.sequence_ids, []
    specials: dict[int, int] = {}
    content = [position for position, side in enumerate(sides) if side is not None] or [0]
    for position, (side, offsets) in enumerate(zip(sides, encoding.offsets, strict=True)):
        if side is None:
            specials.setdefault(_role(position, content[0], content[-1]), position)
            continue
        start, end = (max(offset - len(prefixes[side]), 0) for offset in offsets)
        # Some tokenizers count the space before a word as part of it.
        covered = text[side][start:end]
        if covered.strip():
            start += len(covered) - len(covered.lstrip())
            spans.append((side, start, start + len(covered.strip()), position))
    names = {position: encoding.tokens[position] for position in specials.values()}
    return Tokens(encoding.ids, types, spans, specials, names, bool(encoding.overflowing))


def _role(position: int, first_word: int, last_word: int) -> int:
    """Tell the role of a special token from where it stands among the words."""
    if position <= first_word:
        return _OPENS
    return _SEPARATES if position < last_word else _CLOSES


@dataclass
class _Stretch:
    """Characters that are covered by a chain of overlapping tokens."""

    side: int
    start: int
    end: int
    positions: tuple[list[int], list[int]] = field(default_factory=lambda: ([], []))
    """Of the teacher's tokens, and of the student's."""


def align(text: Text, teacher: Tokens, student: Tokens) -> list[Piece]:
    """Return the pieces of a text that both models read, in order. With one tokenizer for both, a piece is a token."""
    stretches: list[_Stretch] = []
    spans = [(*span, model) for model, tokens in enumerate((teacher, student)) for span in tokens.spans]
    for side, start, end, position, model in sorted(spans):
        if not stretches or stretches[-1].side != side or stretches[-1].end <= start:
            stretches.append(_Stretch(side, start, end))
        stretches[-1].end = max(stretches[-1].end, end)
        stretches[-1].positions[model].append(position)
    pieces = [
        Piece(text[each.side][each.start : each.end], *each.positions) for each in stretches if all(each.positions)
    ]
    if not pieces:
        return []
    for role in teacher.specials.keys() & student.specials.keys():
        position = teacher.specials[role]
        pieces.append(Piece(teacher.names[position], [position], [student.specials[role]], is_special=True))
    return sorted(pieces, key=lambda piece: piece.teacher[0])


def membership(positions: Sequence[Sequence[int]], tokens: int) -> np.ndarray:
    """Return a matrix of (pieces, tokens) with 1 where the token belongs to the piece, from each piece's positions."""
    matrix = np.zeros((len(positions), tokens), dtype=np.float32)
    for piece, members in enumerate(positions):
        matrix[piece, members] = 1
    return matrix
