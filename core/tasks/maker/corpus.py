"""Read the sentences of a corpus: a file, folder or zip archive of plain text or CoNLL-U."""

import re
from collections.abc import Iterator
from pathlib import Path

from core.errors import InputError
from core.tasks.formats.conllu import Sentence, is_conllu, parse_sentences
from core.tasks.formats.sources import sources_at
from core.tasks.formats.text import Text, decode
from core.tasks.reading import Log

# A corpus is held in memory whole, at several times its size.
MAX_CORPUS_BYTES = 200_000_000
_DOCUMENTATION = re.compile(r"(readme|licen[cs]e|copying|changelog)\b", re.IGNORECASE)
_TABLE_NAME = re.compile(r"\.(csv|tsv|jsonl?|parquet|xlsx?)(\.\w{2,3})?$", re.IGNORECASE)
_STOP = r"[.!?…।۔؟][\"'”’»)\]]*"
_ENDS_SENTENCE = re.compile(_STOP + "$")
_OPENERS = "\"'“‘«([¿¡"
_ABBREVIATIONS = {"dr", "jr", "mme", "mr", "mrs", "ms", "mt", "no", "prof", "sr", "sra", "st", "vs"}


def read_corpus(path: Path, *, tagged: bool) -> list[Sentence]:
    """Return the sentences of a corpus. Those of plain text have no `words`, so `tagged` demands a treebank."""
    sentences: list[Sentence] = []
    size = 0
    with sources_at(path) as files:
        # A treebank's folder also holds a licence, statistics, and often the same sentences as raw text.
        treebanks = [file for file in files if ".conllu" in file.parts[-1].lower()]
        for file in treebanks or [file for file in files if not _DOCUMENTATION.match(file.parts[-1])] or files:
            if _TABLE_NAME.search(file.name):
                raise _is_a_table(file.name)
            data = file.read() if file.size <= MAX_CORPUS_BYTES else b""
            size += len(data) or file.size
            if size > MAX_CORPUS_BYTES:
                raise InputError(f"{path.name} holds more than {MAX_CORPUS_BYTES / 1e6:g} MB. Use a sample of it.")
            text = decode(data, file.name, None, Log())
            sentences += parse_sentences(text) if treebanks or is_conllu(text) else _plain_sentences(text, tagged)
    return sentences


def _plain_sentences(text: Text, tagged: bool) -> list[Sentence]:
    """Return the sentences of plain text. Refuse a table, and any plain text where tags are needed."""
    if tagged:
        raise InputError(
            f"{text.name} is not a treebank, and this task needs the tags of words. Give CoNLL-U files, such as "
            "those of Universal Dependencies, or make SentLen or BShift, which need only text."
        )
    content = text.lines().read()
    first_lines = [line.strip() for line in content[:20_000].splitlines() if line.strip()]
    # Labels or numbers in other columns would pass for words of the sentence.
    if sum("\t" in line or line.startswith('{"') for line in first_lines) > len(first_lines) / 2:
        raise _is_a_table(text.name)
    return [Sentence(sentence, ()) for sentence in cut_sentences(content)]


def _is_a_table(name: str) -> InputError:
    return InputError(f"{name} looks like a table, not a corpus. Save only its text column, as a .txt file.")


def cut_sentences(text: str) -> list[str]:
    """Split text into sentences. It may have a sentence or a paragraph on each line, or wrapped lines."""
    lines = [" ".join(line.split()) for line in text.splitlines()]
    filled = [line for line in lines if line]
    uncased = text == text.lower()
    cut = [list(_split_paragraph(line, uncased)) for line in filled]
    # With one sentence a line, the few stops inside lines are more likely abbreviations than ends.
    if sum(map(len, cut)) < 1.1 * len(filled):
        return filled
    if _is_wrapped(filled):
        paragraphs = "\n".join(lines).split("\n\n")
        return [sentence for paragraph in paragraphs for sentence in _split_paragraph(paragraph, uncased)]
    return [sentence for sentences in cut for sentence in sentences]


def _is_wrapped(lines: list[str]) -> bool:
    """Return whether the lines are of about one width, and most of them break off in mid-sentence."""
    if not lines:
        return False
    widths = sorted(map(len, lines))
    finished = sum(bool(_ENDS_SENTENCE.search(line[-8:])) for line in lines)
    return finished < len(lines) / 2 and widths[len(widths) // 2] > 0.75 * widths[len(widths) * 9 // 10]


def _split_paragraph(paragraph: str, uncased: bool) -> Iterator[str]:
    """Yield the sentences of a paragraph. In `uncased` text, a sentence need not start with a capital."""
    chunks = paragraph.split()
    start = 0
    for at, chunk in enumerate(chunks, start=1):
        if at == len(chunks) or _is_boundary(chunk, chunks[at], uncased):
            yield " ".join(chunks[start:at])
            start = at


def _is_boundary(before: str, after: str, uncased: bool) -> bool:
    """Return whether a sentence ends between two words. The stop of an initial or an abbreviation ends none."""
    if before[-1].isalnum() or not _ENDS_SENTENCE.search(before[-8:]):
        return False
    stem = before.lstrip(_OPENERS).removesuffix(".").casefold()
    is_initials = all(len(part) == 1 and part.isalpha() for part in stem.split("."))
    if before.endswith(".") and (is_initials or stem in _ABBREVIATIONS):
        return False
    initial = after.lstrip(_OPENERS)[:1]
    return initial.isalnum() and (uncased or not initial.islower())
