"""Sentence vectors as means of word vectors: plain, or SIF (Arora, Liang and Ma 2017)."""

import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from core.encoders import files
from core.encoders.encoder import Encoder
from core.errors import InputError
from core.progress import report

SIF_SMOOTHING = 1e-3
_WORD = re.compile(r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w+|[^\w\s]")
_FORMAT = "Give a GloVe, word2vec or fastText file in text form: on each line a word, then its numbers."


def weighted_means(encoder: Encoder, texts: Sequence[str], training_texts: Sequence[str]) -> np.ndarray:
    """(texts, width). A text with no known word gets zeros.

    SIF weighs a word by a / (a + p). p comes from the encoder's word counts, or else from `training_texts`.
    """
    from scipy import sparse

    is_sif = encoder.family == "sif"
    counted = _read_counts(encoder) if encoder.word_counts else Counter(training_texts if is_sif else ())
    report(0, f"Reading the word vectors of {encoder.source}")
    table, entries = _entries(encoder, [*texts, *counted])
    occurrences = sparse.csr_array(
        (
            np.ones(sum(map(len, entries)), dtype=np.float32),
            np.fromiter(chain.from_iterable(entries), dtype=np.int64),
            np.cumsum([0, *map(len, entries)]),
        ),
        shape=(len(entries), len(table)),
    )
    if is_sif:
        times = np.array(list(counted.values()), dtype=float)
        counts = times @ occurrences[len(texts) :]
        # Words that have no vector still count towards the size of a file's corpus.
        total = max(counts.sum(), times.sum(), 1)
        table = table * (SIF_SMOOTHING / (SIF_SMOOTHING + counts / total))[:, None].astype(np.float32)
    known = np.maximum([len(found) for found in entries[: len(texts)]], 1)
    return ((occurrences[: len(texts)] @ table) / known[:, None]).astype(np.float32)


def without_common_component(vectors: np.ndarray, is_training: np.ndarray) -> np.ndarray:
    """SIF's second step: take away the projection on the first singular vector of the training sentences."""
    training = vectors[is_training].astype(np.float64)
    direction = np.linalg.eigh(training.T @ training)[1][:, -1].astype(np.float32)
    return vectors - np.outer(vectors @ direction, direction)


def _entries(encoder: Encoder, texts: list[str]) -> tuple[np.ndarray, list[list[int]]]:
    """The table of vectors, and for each text the rows of its known words."""
    if not Path(encoder.source).is_file():
        from core.encoders.loading import load_model, load_tokenizer

        embeddings = load_model(encoder.source, encoder.revision).get_input_embeddings().weight.detach().numpy()
        tokenizer = load_tokenizer(encoder.source, encoder.revision)
        encoded = tokenizer(texts, add_special_tokens=False, truncation=False, verbose=False)["input_ids"]
        unknown = tokenizer.unk_token_id
        return embeddings, [[token for token in ids if token != unknown] for ids in encoded]
    files.content_revision(Path(encoder.source), encoder.revision)
    words = [_WORD.findall(text.replace("’", "'")) for text in texts]
    wanted = set(chain.from_iterable(words))
    rows, table = _read_vectors(Path(encoder.source), wanted | {word.lower() for word in wanted})
    found = ((rows.get(word, rows.get(word.lower())) for word in text) for text in words)
    return table, [[row for row in text if row is not None] for text in found]


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open("rb") as stream:
        opener = gzip.open if stream.read(2) == b"\x1f\x8b" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as lines:
            yield from ((number, line.strip(" \t\n")) for number, line in enumerate(lines, 1) if line.strip())
    except (gzip.BadGzipFile, EOFError) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Download it again.") from error


def _read_vectors(path: Path, wanted: set[str]) -> tuple[dict[str, int], np.ndarray]:
    """Only the wanted words are parsed, so a file of millions of words costs little memory."""
    rows: dict[str, int] = {}
    vectors: list[np.ndarray] = []
    width = 0
    for number, line in _lines(path):
        line = line.replace("\t", " ")
        word, _, numbers = line.partition(" ")
        if not width and word.isdecimal() and numbers.isdecimal():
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
            raise InputError(f"Line {number} of {path} is not a word and {width or 'its'} numbers. {_FORMAT}")
        rows[word] = len(vectors)
        vectors.append(vector)
    if not width:
        raise InputError(f"{path} holds no word vectors. {_FORMAT}")
    return rows, np.array(vectors or [np.zeros(width)], dtype=np.float32)


def _read_counts(encoder: Encoder) -> Counter[str]:
    path = Path(encoder.word_counts or "")
    files.content_revision(path, encoder.word_counts_revision)
    counts: Counter[str] = Counter()
    for number, line in _lines(path):
        match = re.fullmatch(r"(.+?)[ \t,;]+(\d+)", line)
        if not match:
            raise InputError(f"Line {number} of {path} is not a word and its count. Give lines such as 'the 53097401'.")
        counts[match[1]] += int(match[2])
    if not counts:
        raise InputError(f"{path} holds no word counts. Give lines such as 'the 53097401'.")
    return counts
