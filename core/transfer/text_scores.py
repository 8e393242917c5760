"""The methods that need no encoder, and the check for texts that a source and a target share."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.analysis import Frozen, Tables, TaskRef
from core.analysis.pinning import cached_by_task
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


@cached_by_task
def text_hashes(ref: TaskRef, max_rows: int | None, seed: int) -> pd.DataFrame:
    """Each text of the capped task has a hash, whatever its case and spacing. The rows keep their numbers."""
    return capped(ref, max_rows, seed).rows.filter(_SIDES).map(lambda text: hash("".join(text.lower().split())))


class Sources(Frozen):
    tasks: tuple[TaskRef, ...]


class _Words(NamedTuple):
    vocabulary: pa.Array
    held: Any
    """A sparse mask of (rows, vocabulary)."""

    @classmethod
    def of(cls, task: Task) -> "_Words":
        """No word spans a space, so each distinct stretch between spaces is split into words only once."""
        sides = task.rows.filter(_SIDES).to_numpy().tolist()
        texts = pa.array(list(map(" ".join, sides)), pa.large_string())
        stretches, by_row = _incidence(pc.utf8_split_whitespace(texts))
        vocabulary, by_stretch = _incidence(pa.array(list(map(words_of, stretches.to_pylist())), pa.list_(pa.string())))
        return cls(vocabulary, by_row @ by_stretch)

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


@lru_cache(maxsize=2)
def _training_sides(sources: Sources, max_rows: int | None, seed: int) -> dict[str, tuple[pa.Array, np.ndarray]]:
    """Each source's training words, and the hashes of its training texts. One entry serves a whole run."""
    sides = {}
    for ref in sources.tasks:
        task = capped(ref, max_rows, seed)
        is_train = task.in_split("train")
        words = _Words.of(Task(ref.name, task.rows[is_train]))
        sides[ref.name] = words.vocabulary, text_hashes(ref, max_rows, seed).to_numpy()[is_train]
    return sides


def compute(job: RowsJob, sources: Sources) -> Tables:
    task, seen = job.load(), job.without_test()
    words, kept = _Words.of(seen), jackknife.kept_rows(seen, job.seed)
    own = text_hashes(job.task, job.max_rows, job.seed).loc[task.rows.index].to_numpy()
    lines, shared = [], []
    for source, (known, texts) in _training_sides(sources, job.max_rows, job.seed).items():
        if source == task.name:
            continue
        covered: Score = "A task that brings its own vectors has no words."
        if len(known) and task.kind != "vectors":
            covered = jackknife.means(words.shares_in(known), kept)
        names = {"source": source, "target": task.name}
        lines += score_lines({"shared_words": covered, "source_size": jackknife.exact(len(texts))}, **names)
        if (met := np.isin(own, texts).any(axis=1)).any():
            held_out = int((met & ~task.in_split("train")).sum())
            shared.append({**names, "rows": int(met.sum()), "share": met.mean(), "held_out_rows": held_out})
    return {"text_scores": pd.DataFrame(lines), "shared_texts": pd.DataFrame(shared)}
