"""Recognising the same story under other names, case, spacing or punctuation.

Stories are compared by 64-bit hashes, so that a saved scorer can record what it was trained on without the texts.
"""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from core.stories.grammar import may_be_name
from core.stories.store import StoriesRef
from core.stories.story import Story
from core.stories.text import STAND_INS, cased_words, lowered

_PERSONS = frozenset({"he", "him", "his", "himself", "she", "her", "hers", "herself", *STAND_INS})
# A shorter continuation, such as "He was happy.", can follow two different contexts by chance.
_FEWEST_DISTINCTIVE_WORDS = 20


class StoryHashes(NamedTuple):
    """The hashes by which one story is recognised."""

    context: int
    text: frozenset[int]
    """The context with the continuation, and the continuation alone if it is long enough to be distinctive."""
    reference: frozenset[int]
    """The same for the reference, if there is one."""


def _normalised_words(sentences: Iterable[str]) -> list[str]:
    """Return the words in lower case, without punctuation, and with one mark for every first name, he and she."""
    words = lowered(cased_words(" ".join(sentences)))
    return [
        "@" if word in _PERSONS or may_be_name(words, at) else word.replace("'", "")
        for at, word in enumerate(words)
        if len(word) > 1 or word.isalnum()
    ]


def _hash(words: Sequence[str]) -> int:
    return int.from_bytes(hashlib.blake2b("".join(words).encode(), digest_size=8).digest(), signed=True)


def hashes_of(story: Story) -> StoryHashes:
    """Return the hashes of a story's context, text and reference."""
    context = _normalised_words([story.context])

    def of_continuation(sentences: tuple[str, ...]) -> frozenset[int]:
        if not sentences:
            return frozenset()
        words = _normalised_words(sentences)
        texts = [context + words, words] if len(words) >= _FEWEST_DISTINCTIVE_WORDS else [context + words]
        return frozenset(map(_hash, texts))

    return StoryHashes(_hash(context), of_continuation(story.sentences), of_continuation(story.reference))


@lru_cache(maxsize=8)
def hashes_of_set(ref: StoriesRef) -> tuple[StoryHashes, ...]:
    """Return the hashes of each story of a set, in order."""
    return tuple(map(hashes_of, ref.load()))


@lru_cache(maxsize=8)
def overlapping_stories(corpora: tuple[StoriesRef, ...], scored: tuple[StoriesRef, ...]) -> tuple[int, ...]:
    """Return the stories of the corpora that share their context or text with a scored story or its reference.

    They are given by their positions in the corpora, taken one after another.
    """
    if not scored:
        return ()
    scored_hashes = [hashes for ref in scored for hashes in hashes_of_set(ref) if hashes.text]
    contexts = {hashes.context for hashes in scored_hashes}
    texts = {each for hashes in scored_hashes for each in hashes.text | hashes.reference}
    corpus = (pair for ref in corpora for pair in zip(ref.load(), hashes_of_set(ref), strict=True))
    return tuple(
        position
        for position, (story, hashes) in enumerate(corpus)
        if story.is_whole and not story.held_back and (hashes.context in contexts or hashes.text & texts)
    )


def linked_groups(links: Sequence[Iterable[int]]) -> list[int]:
    """Number the stories so that two get the same number if a chain of shared hashes links them.

    Args:
        links: For each story, the hashes by which it may be linked.
    """
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(range(len(links)))
    first_with: dict[int, int] = {}
    for position, hashes in enumerate(links):
        for each in hashes:
            groups.merge(first_with.setdefault(each, position), position)
    return [groups[position] for position in range(len(links))]
