"""The methods that need no encoder, and the check for texts that a source and a target share."""

from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from core.analysis import Frozen, Tables, TaskRef
from core.progress import warn
from core.tasks import Task
from core.transfer import jackknife
from core.transfer.profile import RowsJob, capped
from core.transfer.vector_scores import Score, score_lines
from core.transfer.words import words_of

TEXT_METHODS = ("shared_words", "source_size")
_SIDES = ["text", "text_b"]


class Sources(Frozen):
    tasks: tuple[TaskRef, ...]


class _Words(NamedTuple):
    """A task's texts as words. Place by place, `rows` and `codes` say which row has which of the `vocabulary`."""

    vocabulary: np.ndarray
    rows: np.ndarray
    codes: np.ndarray
    hashes: np.ndarray
    """(rows, sides): of each text, whatever its case and spacing."""

    @classmethod
    def of(cls, task: Task) -> "_Words":
        split = lru_cache(maxsize=None)(words_of)
        worded = [list(map(split, sides)) for sides in task.rows.filter(_SIDES).to_numpy().tolist()]
        distinct = [set().union(*sides) for sides in worded]
        codes, vocabulary = pd.factorize(np.array(list(chain.from_iterable(distinct)), dtype=object))
        rows = np.repeat(np.arange(len(distinct), dtype=np.int32), list(map(len, distinct)))
        hashes = np.array([[hash("".join(words)) for words in sides] for sides in worded], dtype=np.int64)
        return cls(vocabulary, rows, codes.astype(np.int32), hashes)

    def shares_in(self, known: frozenset[str]) -> np.ndarray:
        """For each row, the share of its distinct words that are known."""
        is_known, count = np.array([word in known for word in self.vocabulary]), len(self.hashes)
        return np.bincount(self.rows, is_known[self.codes], count) / np.bincount(self.rows, minlength=count).clip(1)


@lru_cache(maxsize=32)
def _source_words(ref: TaskRef, max_rows: int | None, seed: int) -> _Words:
    return _Words.of(capped(ref, max_rows, seed))


@lru_cache(maxsize=32)
def _training_side(ref: TaskRef, max_rows: int | None, seed: int) -> tuple[int, frozenset[str], np.ndarray]:
    """The number of training rows, their words, and the hashes of their texts."""
    is_train, words = capped(ref, max_rows, seed).in_split("train"), _source_words(ref, max_rows, seed)
    known = frozenset(words.vocabulary[np.unique(words.codes[is_train[words.rows]])])
    return int(is_train.sum()), known, words.hashes[is_train]


def compute(job: RowsJob, sources: Sources) -> Tables:
    task = job.load()
    words = _Words.of(task) if job.train_rows else _source_words(job.task, job.max_rows, job.seed)
    kept, is_seen = jackknife.kept_rows(job.without_test(), job.seed), ~task.in_split("test")
    lines, shared = [], []
    for source in sources.tasks:
        size, known, texts = _training_side(source, job.max_rows, job.seed)
        covered: Score = "A task that brings its own vectors has no words."
        if known and task.kind != "vectors":
            covered = jackknife.means(words.shares_in(known)[is_seen], kept)
        names = {"source": source.name, "target": task.name}
        lines += score_lines({"shared_words": covered, "source_size": jackknife.exact(size)}, **names)
        if (met := np.isin(words.hashes, texts).any(axis=1)).any():
            held_out = int((met & ~task.in_split("train")).sum())
            shared.append({**names, "rows": int(met.sum()), "share": met.mean(), "held_out_rows": held_out})
            warn(
                f"{source.name} and {task.name} share texts: {met.sum():,} of the {len(met):,} rows of {task.name} "
                f"({held_out:,} in dev or test) have a text that {source.name} trains on. This may flatter the source."
            )
    return {"text_scores": pd.DataFrame(lines), "shared_texts": pd.DataFrame(shared)}
