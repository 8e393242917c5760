"""The methods that need no encoder, and the check for texts that a source and a target share."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.analysis import Frozen, Tables, TaskRef
from core.progress import warn
from core.tasks import Task
from core.transfer import jackknife
from core.transfer.profile import RowsJob, capped
from core.transfer.vector_scores import Score, score_lines

# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[a-z]+(?=n't\b)|n't\b|[^\W{_UNSPACED}]+|[^\w\s]")
TEXT_METHODS = ("shared_words", "source_size")
_SIDES = ["text", "text_b"]


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


class Sources(Frozen):
    tasks: tuple[TaskRef, ...]


class _Words(NamedTuple):
    vocabulary: pa.Array
    held: Any
    """A sparse mask of (rows, vocabulary)."""
    hashes: np.ndarray
    """Each text has a hash in (rows, sides), whatever its case and spacing."""

    @classmethod
    def of(cls, task: Task) -> "_Words":
        """No word spans a space, so each distinct stretch between spaces is split into words only once."""
        sides = task.rows.filter(_SIDES).to_numpy().tolist()
        texts = pa.array(list(map(" ".join, sides)), pa.large_string())
        stretches, by_row = _incidence(pc.utf8_split_whitespace(texts))
        vocabulary, by_stretch = _incidence(pa.array(list(map(words_of, stretches.to_pylist())), pa.list_(pa.string())))
        hashes = [[hash("".join(text.lower().split())) for text in row] for row in sides]
        return cls(vocabulary, by_row @ by_stretch, np.array(hashes, dtype=np.int64))

    def shares_in(self, known: pa.Array) -> np.ndarray:
        """For each row, the share of its distinct words that are known."""
        is_known = pc.is_in(self.vocabulary, known).to_numpy(zero_copy_only=False).astype(float)
        return self.held @ is_known / self.held.sum(axis=1).clip(1)


def _incidence(lists: pa.Array) -> tuple[pa.Array, Any]:
    """The distinct items, and a sparse mask of which list holds which."""
    from scipy.sparse import csr_array

    items = lists.flatten().dictionary_encode()
    mask = (np.ones(len(items), dtype=bool), items.indices.to_numpy(), lists.offsets.to_numpy())
    return items.dictionary, csr_array(mask, (len(lists), len(items.dictionary)))


@lru_cache(maxsize=32)
def _source_words(ref: TaskRef, max_rows: int | None, seed: int) -> _Words:
    return _Words.of(capped(ref, max_rows, seed))


@lru_cache(maxsize=32)
def _training_side(ref: TaskRef, max_rows: int | None, seed: int) -> tuple[int, pa.Array, np.ndarray]:
    """The number of training rows, their words, and the hashes of their texts."""
    is_train, words = capped(ref, max_rows, seed).in_split("train"), _source_words(ref, max_rows, seed)
    known = words.vocabulary.filter(words.held[is_train].sum(axis=0) > 0)
    return int(is_train.sum()), known, words.hashes[is_train]


def compute(job: RowsJob, sources: Sources) -> Tables:
    task = job.load()
    words = _Words.of(task) if job.train_rows else _source_words(job.task, job.max_rows, job.seed)
    kept, is_seen = jackknife.kept_rows(job.without_test(), job.seed), ~task.in_split("test")
    lines, shared = [], []
    for source in sources.tasks:
        size, known, texts = _training_side(source, job.max_rows, job.seed)
        covered: Score = "A task that brings its own vectors has no words."
        if len(known) and task.kind != "vectors":
            covered = jackknife.means(words.shares_in(known)[is_seen], kept)
        names = {"source": source.name, "target": task.name}
        lines += score_lines({"shared_words": covered, "source_size": jackknife.exact(size)}, **names)
        if (met := np.isin(words.hashes, texts).any(axis=1)).any():
            held_out = int((met & ~task.in_split("train")).sum())
            shared.append({**names, "rows": int(met.sum()), "share": met.mean(), "held_out_rows": held_out})
            warn(
                f"{source.name} and {task.name} share texts: {met.sum():,} of the {met.size:,} rows of {task.name} "
                f"({held_out:,} in dev or test) have a text that {source.name} trains on. This may flatter the source."
            )
    return {"text_scores": pd.DataFrame(lines), "shared_texts": pd.DataFrame(shared)}
