"""What a file of stories holds, which of its rows a metric cannot score, and spoiled copies to look at."""

from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from random import Random
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Frozen, Tables
from core.stories.antonyms import built_in_antonyms
from core.stories.corpus import passage_of
from core.stories.edits import StoryPool
from core.stories.grammar import prepared
from core.stories.spoiling import Negatives, Technique, spoil
from core.stories.store import AntonymsRef, StoriesRef
from core.stories.story import Story
from core.stories.text import STAND_INS, Words, written
from core.tasks.formats.table import heading_key
from core.tasks.reading import counted, listed
from core.warnings import warn

_LOWER_IS_BETTER = ("ppl", "perplexity")
_SHOWN_STORIES = 8
_SHOWN_SENTENCES = 8
_POOL_STORIES = 2000


def describe_set(ref: StoriesRef) -> Tables:
    stories = ref.load()
    frame = pd.DataFrame(
        {
            "set": ref.name,
            "row": range(len(stories)),
            "context": [story.context for story in stories],
            "story": [" ".join(story.sentences) for story in stories],
            "generator": [story.generator for story in stories],
            # A row with a rating and no text may be a spreadsheet's total.
            "rating": np.array([story.rating if story.context else None for story in stories], dtype=float),
        }
    )
    file_scores = [
        (
            ref.name,
            row,
            *((f"file:minus_{name}", -score) if heading_key(name) in _LOWER_IS_BETTER else (f"file:{name}", score)),
        )
        for row, story in enumerate(stories)
        for name, score in story.scores.items()
    ]
    errors = [
        (ref.name, row, error, story.errors.count(error) / len(story.errors))
        for row, story in enumerate(stories)
        for error in dict.fromkeys(story.errors)
    ]
    counts = {"stories": len(stories), "rated": int(frame["rating"].count())}
    if 0 < counts["rated"] < len(stories):
        missing = frame["row"][frame["rating"].isna()].tolist()
        warn(f"{ref.name}: correlations leave out {_rows(missing)}, for want of a rating.")
    return {
        "sets": pd.DataFrame(
            [{"set": ref.name, **counts, "generators": frame["generator"].replace("", None).nunique()}]
        ),
        "stories": frame,
        "file_scores": pd.DataFrame(file_scores, columns=["set", "row", "metric", "score"]),
        "named_errors": pd.DataFrame(errors, columns=["set", "row", "error", "share"]),
    }


def _rows(rows: Sequence[int]) -> str:
    return f"{'row' if len(rows) == 1 else 'rows'} {listed(rows, quote=False)}" + f" ({len(rows):,} in all)" * (
        len(rows) > 8
    )


def scorable(ref: StoriesRef, *, needs_reference: str = "") -> dict[int, Story]:
    """The stories by row. The others are explained, for the metrics that `needs_reference` names or else for all."""
    stories = dict(enumerate(ref.load()))
    left_out = {
        "No metric scores {}: there is no story.": [row for row, each in stories.items() if not each.context],
        "No metric scores {}: a story needs a context, or first sentence, and a sentence after it.": [
            row for row, each in stories.items() if each.context and not each.sentences
        ],
        f"{needs_reference} cannot score {{}}, for want of a reference. Add a column `reference`.": [
            row for row, each in stories.items() if needs_reference and each.is_whole and not each.reference
        ],
    }
    for cause, rows in left_out.items():
        if rows:
            warn(f"{ref.name}: {cause.format(_rows(rows))}")
    return {row: each for row, each in stories.items() if each.is_whole and (each.reference or not needs_reference)}


def score_table(ref: StoriesRef, rows: Sequence[int], scores: Mapping[str, Any]) -> pd.DataFrame:
    """Every row of the file for each metric, with no score where it could not be scored."""
    table = pd.DataFrame(scores, index=list(rows), dtype=float).reindex(range(len(ref.load())))
    long = table.rename_axis("row").reset_index().melt("row", var_name="metric", value_name="score")
    return long.assign(set=ref.name)[["set", "row", "metric", "score"]]


class Overlap(Frozen):
    stories: StoriesRef
    corpora: tuple[StoriesRef, ...]


def _nameless(story: Story) -> Words:
    """The context, alike whether it names Tom, Ann or a placeholder."""
    words = prepared([story.context], placeholders=True)[0]
    return tuple("" if word in STAND_INS else word for word in words if word in STAND_INS or word.isalnum())


def check_overlap(job: Overlap) -> Tables:
    learned = {_nameless(each) for ref in job.corpora for each in ref.load() if each.is_whole and not each.held_back}
    if shared := sum(_nameless(story) in learned for story in job.stories.load() if story.is_whole):
        warn(
            f"{job.stories.name}: the training corpus has the context of {counted(shared, 'story', 'stories')}. "
            "If it has the same stories or their references, the scores may flatter."
        )
    return {}


class Showing(Frozen):
    stories: StoriesRef
    negatives: Negatives
    techniques: tuple[Technique, ...]
    placeholders: bool
    antonyms: AntonymsRef | None
    seed: int


def show_spoiling(job: Showing) -> Tables:
    """A few stories, each spoiled as training does and by each technique alone, in pieces that are kept or changed."""
    whole = [story for story in job.stories.load() if story.is_whole][:_POOL_STORIES]
    passages = [passage_of(story, placeholders=job.placeholders)[:_SHOWN_SENTENCES] for story in whole]
    pool = StoryPool(passages, job.antonyms.load() if job.antonyms else built_in_antonyms())
    asks: dict[str, tuple[Technique, ...]] = {"any": job.techniques}
    asks.update((each, (each,)) for each in job.techniques)
    rng, rows = Random(job.seed), []
    for number, passage in enumerate(passages[:_SHOWN_STORIES]):
        for asked, allowed in asks.items():
            if copy := spoil(passage, pool, rng, job.negatives, allowed):
                names = {"story": number, "asked": asked, "techniques": ", ".join(copy.techniques)}
                for place, (before, after) in enumerate(zip(passage, copy.passage, strict=True)):
                    rows += [names | {"sentence": place} | piece for piece in _changes(before, after)]
    return {"spoiled": pd.DataFrame(rows)}


def _changes(before: Words, after: Words) -> list[dict[str, Any]]:
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    steps = matcher.get_opcodes() if matcher.ratio() > 0.55 else [("replace", 0, len(before), 0, len(after))]
    return [
        {"original": written(before[start:end]), "copy": written(after[first:last]), "changed": kind != "equal"}
        for kind, start, end, first, last in steps
    ]
