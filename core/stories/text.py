"""Cutting stories into sentences and words, and writing them out again.

Human stories, spoiled copies and scored stories all pass through here, so that case and spacing cannot tell them apart.
"""

import re
import unicodedata
from collections.abc import Sequence

from core.tasks.maker.corpus import cut_sentences

Words = tuple[str, ...]
"""One sentence."""
Passage = tuple[Words, ...]
"""The context, then the sentences after it."""

MALE, FEMALE, NEUTRAL = "[MALE]", "[FEMALE]", "[NEUTRAL]"
# The encoder reads these names for the placeholders: a common name is one token that it knows, and "[MALE]" is three.
STAND_INS = {MALE: "john", FEMALE: "mary", NEUTRAL: "sam"}

_PLACEHOLDER = re.compile(r"\[(?:male|female|neutral)\]", re.IGNORECASE)
_CLITIC = r"n't\b|'(?:s|d|m|ll|ve|re)\b"
_WORD = re.compile(rf"{_PLACEHOLDER.pattern}|{_CLITIC}|\w+?(?=n't\b)|\w+|\S", re.IGNORECASE)
_JOINS_LEFT = re.compile(rf" ({_CLITIC}|[.,!?;:%)])", re.IGNORECASE)
_QUOTES = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"'})


def sentences_of(text: str) -> tuple[str, ...]:
    """Cut a text into sentences. In a text without full stops, each line is one."""
    lines = [each.strip() for each in text.splitlines() if each.strip()]
    has_full_stops = re.search(r"[.!?…][\"'”’)]*\s*$", text, re.MULTILINE)
    if len(lines) > 1 and not has_full_stops:
        text = " ".join(f"{each[:1].upper()}{each[1:]}." for each in lines)
    line = " ".join(text.split())
    # Capitals in placeholders would hide that a text is in lower case, where a sentence starts with a small letter.
    line = _PLACEHOLDER.sub(lambda found: found[0].lower(), line)
    return tuple(_PLACEHOLDER.sub(lambda found: found[0].upper(), each) for each in cut_sentences(line))


def cased_words(sentence: str) -> Words:
    """Cut a sentence into words, clitics and punctuation marks, keeping its case."""
    plain = unicodedata.normalize("NFKC", sentence).translate(_QUOTES).replace("``", '"').replace("''", '"')
    return tuple(word.upper() if _PLACEHOLDER.fullmatch(word) else word for word in _WORD.findall(plain))


def spelling_key(text: str) -> str:
    """Return what two spellings of one name share, whatever their case, Unicode form or final full stop."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def lowered(words: Words) -> Words:
    """Return the words in lower case, except for the placeholders of names."""
    return tuple(word if word in STAND_INS else word.lower() for word in words)


def detokenise(words: Sequence[str]) -> str:
    """Join words into a text with ordinary spacing: none before clitics and punctuation, or inside quotation marks."""
    text = _JOINS_LEFT.sub(r"\1", " ".join(words))
    return re.sub(r'" ([^"]*) "', r'"\1"', re.sub(r"(?<=\w) - (?=\w)", "-", text).replace("$ ", "$"))


def for_encoder(words: Words) -> str:
    """Write a sentence with names for its placeholders, and with the capitals that a pre-trained model expects."""
    text = detokenise([STAND_INS[w].title() if w in STAND_INS else "I" if w == "i" else w for w in words])
    return text[:1].upper() + text[1:]


def as_prose(sentences: Sequence[str]) -> str:
    """Write sentences as ordinary prose, which is what a pre-trained model has seen."""
    return " ".join(for_encoder(cased_words(sentence)) for sentence in sentences)
