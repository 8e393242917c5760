"""Spoiled copies of human stories, which are UNION's negative samples (Guan and Huang 2020)."""

from collections.abc import Callable, Collection
from random import Random
from typing import NamedTuple

from core.stories import edits
from core.stories.edits import StoryPool
from core.stories.options import TECHNIQUES, Negatives, Technique
from core.stories.text import Passage, for_encoder

Edit = Callable[[Passage, StoryPool, Random], Passage | None]

# The chances that a copy gets 1, 2, 3 or 4 techniques.
_COUNT_CHANCES = (0.5, 0.2, 0.2, 0.1)
_TRIES = 8
# Each technique's chance, and the chances of its edits.
_RECIPES: dict[Negatives, dict[Technique, tuple[float, dict[Edit, float]]]] = {
    "published": {
        "repetition": (0.1, {edits.repeat_words: 0.5, edits.repeat_sentence: 0.5}),
        "substitution": (0.3, {edits.swap_sentence: 0.5, edits.swap_keywords: 0.5}),
        "reordering": (0.4, {edits.shuffle_sentences: 1.0}),
        "negation": (0.2, {edits.flip_negation: 1.0}),
    },
    "hard": {
        "repetition": (
            0.25,
            {
                edits.repeat_words: 0.1,
                edits.repeat_sentence: 0.15,
                edits.restate_sentence: 0.4,
                edits.repeat_event: 0.35,
            },
        ),
        "substitution": (
            0.35,
            {edits.swap_sentence: 0.1, edits.swap_keywords: 0.2, edits.swap_related: 0.4, edits.confuse_nouns: 0.3},
        ),
        "reordering": (0.25, {edits.shuffle_sentences: 1.0}),
        "negation": (0.15, {edits.flip_negation: 0.5, edits.contradict: 0.5}),
    },
}


class Spoiled(NamedTuple):
    """A spoiled copy, and the techniques that made it."""

    passage: Passage
    techniques: tuple[Technique, ...]


def spoil(
    passage: Passage, pool: StoryPool, rng: Random, negatives: Negatives, allowed: Collection[Technique] = TECHNIQUES
) -> Spoiled | None:
    """Return a spoiled copy that differs from the story, or None if no allowed technique can change it.

    Args:
        passage: The human story.
        pool: The other stories and the words that edits draw on.
        rng: The source of all random choices.
        negatives: Whether to use the paper's edits and chances, or the hard ones.
        allowed: The techniques to choose from.
    """
    recipe = _RECIPES[negatives]
    remaining = [technique for technique in TECHNIQUES if technique in allowed]
    wanted = rng.choices(range(1, 5), _COUNT_CHANCES)[0]
    copy, used = passage, list[Technique]()
    while remaining and len(used) < wanted:
        technique = rng.choices(remaining, [recipe[each][0] for each in remaining])[0]
        remaining.remove(technique)
        edit_chances = recipe[technique][1]
        for edit in rng.choices(list(edit_chances), list(edit_chances.values()), k=_TRIES):
            edited = edit(copy, pool, rng)
            if edited and _as_read(edited) not in (_as_read(copy), _as_read(passage)):
                copy = edited
                used.append(technique)
                break
    return Spoiled(copy, tuple(used)) if used else None


def _as_read(passage: Passage) -> str:
    """Return a passage as the encoder reads it, apart from case."""
    return " ".join(map(for_encoder, passage)).lower()
