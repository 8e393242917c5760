"""The sentences of a corpus: a file, folder or zip archive of plain text or CoNLL-U."""

import re
from pathlib import Path

from core.errors import InputError
from core.tasks.conllu import Sentence, is_conllu, parse_sentences
from core.tasks.decoding import Text, decode
from core.tasks.maker.sentences import cut_sentences
from core.tasks.reading import Log
from core.tasks.sources import sources_at

# A corpus is held in memory whole, at several times its size.
MAX_CORPUS_BYTES = 200_000_000
_PAPERWORK = re.compile(r"(readme|licen[cs]e|copying|changelog)\b", re.IGNORECASE)
_TABLE_NAME = re.compile(r"\.(csv|tsv|jsonl?|parquet|xlsx?)(\.\w{2,3})?$", re.IGNORECASE)


def read_corpus(path: Path, *, tagged: bool) -> list[Sentence]:
    """Sentences of plain text have no `words`. With `tagged`, only a treebank will do."""
    sentences: list[Sentence] = []
    size = 0
    with sources_at(path) as files:
        # A treebank's folder also holds a licence, statistics, and often the same sentences as raw text.
        treebanks = [file for file in files if ".conllu" in file.parts[-1].lower()]
        for file in treebanks or [file for file in files if not _PAPERWORK.match(file.parts[-1])] or files:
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
