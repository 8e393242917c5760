"""The cell that spoils a few stories for people to look at, with the changed words marked."""

from difflib import SequenceMatcher
from random import Random
from typing import Any

import pandas as pd

from core.analysis import Frozen, Tables
from core.stories.antonyms import built_in_antonyms
from core.stories.corpus import passage_of
from core.stories.edits import StoryPool
from core.stories.options import Negatives, Technique
from core.stories.spoiling import spoil
from core.stories.store import AntonymsRef, StoriesRef
from core.stories.text import Words, detokenise

_SHOWN_STORIES = 8
_SHOWN_SENTENCES = 8
_POOL_STORIES = 2000
# Two sentences that are less alike are shown as replaced whole, since a word-by-word difference would be noise.
_LEAST_SIMILARITY = 0.55


class SpoilingJob(Frozen):
    """The stories to show, and the training's options that decide how they are spoiled."""

    stories: StoriesRef
    negatives: Negatives
    techniques: tuple[Technique, ...]
    placeholders: bool
    antonyms: AntonymsRef | None
    seed: int


def spoiled_examples(job: SpoilingJob) -> Tables:
    """Spoil the first few stories as training does, and by each technique alone.

    The table has a row for each stretch of a sentence that is either unchanged or changed.
    """
    stories = [story for story in job.stories.load() if story.is_whole][:_POOL_STORIES]
    passages = [passage_of(story, placeholders=job.placeholders)[:_SHOWN_SENTENCES] for story in stories]
    pool = StoryPool(passages, job.antonyms.load() if job.antonyms else built_in_antonyms())
    choices: dict[str, tuple[Technique, ...]] = {"any": job.techniques}
    choices.update((technique, (technique,)) for technique in job.techniques)
    rng, rows = Random(job.seed), []
    for number, passage in enumerate(passages[:_SHOWN_STORIES]):
        for choice, allowed in choices.items():
            if copy := spoil(passage, pool, rng, job.negatives, allowed):
                names = {"story": number, "asked": choice, "techniques": ", ".join(copy.techniques)}
                for place, (before, after) in enumerate(zip(passage, copy.passage, strict=True)):
                    rows += [names | {"sentence": place} | stretch for stretch in _differences(before, after)]
    return {"spoiled": pd.DataFrame(rows)}


def _differences(before: Words, after: Words) -> list[dict[str, Any]]:
    """Align a sentence with its copy, as stretches that are unchanged or changed."""
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    replaced_whole = [("replace", 0, len(before), 0, len(after))]
    stretches = matcher.get_opcodes() if matcher.ratio() > _LEAST_SIMILARITY else replaced_whole
    return [
        {"original": detokenise(before[start:end]), "copy": detokenise(after[first:last]), "changed": kind != "equal"}
        for kind, start, end, first, last in stretches
    ]
