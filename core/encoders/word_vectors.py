"""Sentence vectors as means of word vectors: plain, or SIF (Arora, Liang and Ma 2017)."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from core.encoders import files
from core.encoders.encoder import Encoder
from core.encoders.word_files import read_word_counts, read_word_vectors
from core.progress import report

SIF_SMOOTHING = 1e-3


def token_counts(encoder: Encoder, texts: Sequence[str]) -> dict[str, int]:
    """Count how often each word occurs in the texts, or each token id where the vectors are a model's."""
    return Counter(chain.from_iterable(_tokens(encoder, texts))) if texts else {}


def weighted_means(encoder: Encoder, texts: Sequence[str], training_counts: Mapping[str, int]) -> np.ndarray:
    """Return the mean of each text's word vectors, as (texts, width). A text with no known word gets zeros.

    SIF weighs a word by a / (a + p), with a = 0.001. The word's probability p comes from the encoder's file of word
    counts, or else from `training_counts`.
    """
    from scipy import sparse

    is_sif = encoder.family == "sif"
    if encoder.word_counts:
        files.content_revision(Path(encoder.word_counts), encoder.word_counts_revision)
        counted: Mapping[str, int | float] = read_word_counts(Path(encoder.word_counts))
        # Lists of counts are mostly in lower case, and to GPT-2 " the", "the", " The" and "The" are four tokens.
        # Each takes the count of the first of these spellings that gives it.
        spellings = [[gap + case(word) for word in counted] for case in (str, str.capitalize) for gap in (" ", "")]
        tokens = _tokens(encoder, [*texts, *chain.from_iterable(spellings)])
    else:
        counted, spellings = training_counts, [list(training_counts)]
        tokens = [*_tokens(encoder, texts), *([token] for token in counted)]
    report(0, f"Reading the word vectors of {encoder.source}")
    table, entries = _entries(encoder, tokens)
    occurrences = sparse.csr_array(
        (
            np.ones(sum(map(len, entries)), dtype=np.float32),
            np.fromiter(chain.from_iterable(entries), dtype=np.int64),
            np.cumsum([0, *map(len, entries)]),
        ),
        shape=(len(entries), len(table)),
    )
    if is_sif:
        frequencies = np.array(list(counted.values()), dtype=float)
        starts = len(texts) + len(counted) * np.arange(len(spellings))
        counts, *fallbacks = (frequencies @ occurrences[start : start + len(counted)] for start in starts)
        # Words that have no vector still count towards the size of a file's corpus.
        total = max(counts.sum(), frequencies.sum() if encoder.word_counts else 0, 1)
        for fallback in fallbacks:
            counts = np.where(counts > 0, counts, fallback)
        table = table * (SIF_SMOOTHING / (SIF_SMOOTHING + counts / total))[:, None].astype(np.float32)
    known = np.maximum([len(found) for found in entries[: len(texts)]], 1)
    return ((occurrences[: len(texts)] @ table) / known[:, None]).astype(np.float32)


def common_component(training: np.ndarray) -> np.ndarray:
    """Return the first right singular vector of the training sentences' vectors."""
    training = training.astype(np.float64)
    return np.linalg.eigh(training.T @ training)[1][:, -1].astype(np.float32)


def without_component(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Remove each vector's projection on a unit `direction`, which is SIF's second step."""
    return vectors - np.outer(vectors @ direction, direction)


def _tokens(encoder: Encoder, texts: Sequence[str]) -> list[list[str]]:
    """Split texts into words for a file of vectors, or into token ids for a model."""
    if Path(encoder.source).is_file():
        return [_word_pattern().findall(unicodedata.normalize("NFC", text).replace("’", "'")) for text in texts]
    from core.encoders.loading import load_tokenizer

    tokenizer = load_tokenizer(encoder.source, encoder.revision)
    encoded = tokenizer(list(texts), add_special_tokens=False, truncation=False, verbose=False)["input_ids"]
    unknown = tokenizer.unk_token_id
    return [[str(token) for token in ids if token != unknown] for ids in encoded]


def _entries(encoder: Encoder, words: list[list[str]]) -> tuple[np.ndarray, list[list[int]]]:
    """Return the table of word vectors, and for each text the rows of its known words."""
    if not Path(encoder.source).is_file():
        from core.encoders.loading import load_model

        embeddings = load_model(encoder.source, encoder.revision).get_input_embeddings().weight.detach().numpy()
        return embeddings, [list(map(int, ids)) for ids in words]
    files.content_revision(Path(encoder.source), encoder.revision)
    wanted = set(chain.from_iterable(words))
    rows, table = read_word_vectors(Path(encoder.source), wanted | {word.lower() for word in wanted})
    found = ((rows.get(word, rows.get(word.lower())) for word in text) for text in words)
    return table, [[row for row in text if row is not None] for text in found]


@cache
def _word_pattern() -> re.Pattern[str]:
    """Return a pattern for words, English clitics and punctuation, split as in the published files."""
    # To `re` the vowel signs of Hindi, Tamil or Thai are not letters.
    marks = "".join(sign for sign in map(chr, range(0x300, 0x10000)) if unicodedata.category(sign).startswith("M"))
    return re.compile(rf"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w[\w{marks}]*|[^\w\s]", re.IGNORECASE)
