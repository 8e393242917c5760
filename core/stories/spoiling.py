"""Spoiled copies of human stories (Guan and Huang 2020): which techniques, how many, and in which variant."""

from collections.abc import Callable, Collection
from random import Random
from typing import NamedTuple

from core.stories import edits
from core.stories.edits import StoryPool
from core.stories.options import TECHNIQUES, Negatives, Technique
from core.stories.text import Passage, for_encoder

Edit = Callable[[Passage, StoryPool, Random], Passage | None]

_HOW_MANY = (0.5, 0.2, 0.2, 0.1)
_TRIES = 8
# Each technique's chance, and its variants' chances.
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
    passage: Passage
    techniques: tuple[Technique, ...]


def spoil(
    passage: Passage, pool: StoryPool, rng: Random, negatives: Negatives, allowed: Collection[Technique] = TECHNIQUES
) -> Spoiled | None:
    """A copy that differs from the story, or None if no allowed technique can change it."""
    recipe = _RECIPES[negatives]
    left = [technique for technique in TECHNIQUES if technique in allowed]
    wanted = rng.choices(range(1, 5), _HOW_MANY)[0]
    copy, used = passage, list[Technique]()
    while left and len(used) < wanted:
        technique = rng.choices(left, [recipe[each][0] for each in left])[0]
        left.remove(technique)
        variants = recipe[technique][1]
        for edit in rng.choices(list(variants), list(variants.values()), k=_TRIES):
            edited = edit(copy, pool, rng)
            if edited and _reading(edited) not in (_reading(copy), _reading(passage)):
                copy = edited
                used.append(technique)
                break
    return Spoiled(copy, tuple(used)) if used else None


def _reading(passage: Passage) -> str:
    return " ".join(map(for_encoder, passage)).lower()
