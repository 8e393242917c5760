"""Line up two tokenizations of one text by the characters that their tokens cover."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Text = tuple[str, ...]
"""One text, or the two of a pair."""


class Tokens(NamedTuple):
    """One model's input for one text."""

    ids: list[int]
    types: list[int] | None
    spans: list[tuple[int, int, int, int]]
    """(text of the pair, first character, one past the last, position) for each token that covers characters."""
    specials: dict[int, int]
    """The position of the special token that opens the input (0), parts the pair (1) and closes it (2)."""
    names: dict[int, str]
    """What the special tokens at these positions are called."""
    is_cut: bool


class Piece(NamedTuple):
    """The shortest stretch of text that both tokenizers start and end a token at, or a special token of both."""

    label: str
    teacher: list[int]
    student: list[int]
    is_special: bool = False


def tokenize(tokenizer: Any, texts: Sequence[Text], *, max_length: int, prefix: str = "") -> list[Tokens]:
    """`texts` are all single or all pairs. A pair is one input, as a classifier would read it."""
    # With no separator of its own (GPT-2), a tokenizer would glue the second text to the first.
    leads = (prefix, "" if tokenizer.num_special_tokens_to_add(pair=True) else " ")
    sides = [[lead + text for text in side] for lead, side in zip(leads, zip(*texts, strict=True), strict=False)]
    encoded = tokenizer(*sides, truncation=True, max_length=max_length)
    types = encoded.get("token_type_ids") or [None] * len(texts)
    return [_tokens(*each, leads) for each in zip(encoded.encodings, types, texts, strict=True)]


def _tokens(encoding: Any, types: list[int] | None, text: Text, leads: tuple[str, str]) -> Tokens:
    sides, spans = encoding.sequence_ids, []
    specials: dict[int, int] = {}
    content = [position for position, side in enumerate(sides) if side is not None] or [0]
    for position, (side, offsets) in enumerate(zip(sides, encoding.offsets, strict=True)):
        if side is None:
            specials.setdefault(0 if position <= content[0] else 1 if position < content[-1] else 2, position)
            continue
        start, end = (max(offset - len(leads[side]), 0) for offset in offsets)
        # Some tokenizers count the space before a word as part of it.
        covered = text[side][start:end]
        if covered.strip():
            start += len(covered) - len(covered.lstrip())
            spans.append((side, start, start + len(covered.strip()), position))
    names = {position: encoding.tokens[position] for position in specials.values()}
    return Tokens(encoding.ids, types, spans, specials, names, bool(encoding.overflowing))


def align(text: Text, teacher: Tokens, student: Tokens) -> list[Piece]:
    """The pieces that both models read, in order. With one tokenizer on both sides, a piece is a token."""
    stretches: list[tuple[list[int], tuple[list[int], list[int]]]] = []
    both = [(*span, model) for model, tokens in enumerate((teacher, student)) for span in tokens.spans]
    for side, start, end, position, model in sorted(both):
        if not stretches or stretches[-1][0][0] != side or stretches[-1][0][2] <= start:
            stretches.append(([side, start, end], ([], [])))
        bounds, members = stretches[-1]
        bounds[2] = max(bounds[2], end)
        members[model].append(position)
    pieces = [Piece(text[side][start:end], *members) for (side, start, end), members in stretches if all(members)]
    if not pieces:
        return []
    for role in teacher.specials.keys() & student.specials.keys():
        position = teacher.specials[role]
        pieces.append(Piece(teacher.names[position], [position], [student.specials[role]], is_special=True))
    return sorted(pieces, key=lambda piece: piece.teacher[0])


def membership(positions: Sequence[Sequence[int]], tokens: int) -> np.ndarray:
    """The matrix is (pieces, tokens), with 1 where the token belongs to the piece."""
    matrix = np.zeros((len(positions), tokens), dtype=np.float32)
    for piece, members in enumerate(positions):
        matrix[piece, members] = 1
    return matrix
