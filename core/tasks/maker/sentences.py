"""Cut plain text into sentences, whether it has one a line, one paragraph a line, or wrapped lines."""

import re
from collections.abc import Iterator

_STOP = r"[.!?…।۔؟][\"'”’»)\]]*"
_ENDS_SENTENCE = re.compile(_STOP + "$")
_OPENERS = "\"'“‘«([¿¡"
_ABBREVIATIONS = {"dr", "jr", "mme", "mr", "mrs", "ms", "mt", "no", "prof", "sr", "sra", "st", "vs"}


def cut_sentences(text: str) -> list[str]:
    """Runs of white space become one space."""
    lines = [" ".join(line.split()) for line in text.splitlines()]
    filled = [line for line in lines if line]
    uncased = text == text.lower()
    cut = [list(_cut(line, uncased)) for line in filled]
    # With one sentence a line, the few stops inside lines are more likely abbreviations than ends.
    if sum(map(len, cut)) < 1.1 * len(filled):
        return filled
    if _is_wrapped(filled):
        paragraphs = "\n".join(lines).split("\n\n")
        return [sentence for paragraph in paragraphs for sentence in _cut(paragraph, uncased)]
    return [sentence for sentences in cut for sentence in sentences]


def _is_wrapped(lines: list[str]) -> bool:
    """Wrapped lines are of about one width, and most break off in mid-sentence."""
    if not lines:
        return False
    widths = sorted(map(len, lines))
    finished = sum(bool(_ENDS_SENTENCE.search(line[-8:])) for line in lines)
    return finished < len(lines) / 2 and widths[len(widths) // 2] > 0.75 * widths[len(widths) * 9 // 10]


def _cut(paragraph: str, uncased: bool) -> Iterator[str]:
    chunks = paragraph.split()
    start = 0
    for at, chunk in enumerate(chunks, start=1):
        if at == len(chunks) or _is_boundary(chunk, chunks[at], uncased):
            yield " ".join(chunks[start:at])
            start = at


def _is_boundary(before: str, after: str, uncased: bool) -> bool:
    if before[-1].isalnum() or not _ENDS_SENTENCE.search(before[-8:]):
        return False
    stem = before.lstrip(_OPENERS).removesuffix(".").casefold()
    is_initials = all(len(part) == 1 and part.isalpha() for part in stem.split("."))
    if before.endswith(".") and (is_initials or stem in _ABBREVIATIONS):
        return False
    initial = after.lstrip(_OPENERS)[:1]
    return initial.isalnum() and (uncased or not initial.islower())
