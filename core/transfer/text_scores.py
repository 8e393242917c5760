"""The methods that need no encoder, and the check for texts that a source and a target share."""

from functools import lru_cache

import numpy as np
import pandas as pd

from core.analysis import Frozen, Tables, TaskRef
from core.progress import warn
from core.tasks import Task
from core.transfer import jackknife
from core.transfer.profile import RowsJob
from core.transfer.vector_scores import Score, score_lines
from core.transfer.words import words_of

TEXT_METHODS = ("shared_words", "source_size")
_SIDES = ["text", "text_b"]


class Sources(Frozen):
    tasks: tuple[TaskRef, ...]


def _worded(task: Task) -> list[list[list[str]]]:
    """Rows, sides, words."""
    words = lru_cache(maxsize=None)(words_of)
    return [[words(text) for text in sides] for sides in task.rows.filter(_SIDES).to_numpy()]


@lru_cache(maxsize=32)
def _training_side(ref: TaskRef, max_rows: int | None, seed: int) -> tuple[int, frozenset[str], frozenset[int]]:
    """The number of training rows, their words, and hashes of their texts, whatever their case and spacing."""
    task = ref.load().capped(max_rows, seed=seed)
    train = Task(task.name, task.rows[task.in_split("train")])
    texts = [words for sides in _worded(train) for words in sides]
    return len(train.rows), frozenset().union(*texts), frozenset(hash("".join(words)) for words in texts)


def compute(job: RowsJob, sources: Sources) -> Tables:
    task = job.load()
    rows, is_test = _worded(task), task.in_split("test")
    hashes = [{hash("".join(words)) for words in sides} for sides in rows]
    vocabularies = [set().union(*sides) for sides, hidden in zip(rows, is_test, strict=True) if not hidden]
    kept = jackknife.kept_rows(job.without_test(), job.seed)
    lines, shared = [], []
    for source in sources.tasks:
        size, known, texts = _training_side(source, job.max_rows, job.seed)
        covered: Score = "A task that brings its own vectors has no words."
        if known and task.kind != "vectors":
            covered = jackknife.means(np.array([len(own & known) / max(len(own), 1) for own in vocabularies]), kept)
        names = {"source": source.name, "target": task.name}
        lines += score_lines({"shared_words": covered, "source_size": jackknife.exact(size)}, **names)
        if (met := np.array([not texts.isdisjoint(own) for own in hashes])).any():
            held_out = int((met & ~task.in_split("train")).sum())
            shared.append({**names, "rows": int(met.sum()), "share": met.mean(), "held_out_rows": held_out})
            warn(
                f"{source.name} and {task.name} share texts: {met.sum():,} of the {len(met):,} rows of {task.name} "
                f"({held_out:,} in dev or test) have a text that {source.name} trains on. This may flatter the source."
            )
    return {"text_scores": pd.DataFrame(lines), "shared_texts": pd.DataFrame(shared)}
