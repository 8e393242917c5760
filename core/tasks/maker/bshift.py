"""BShift: have two neighbouring words traded places?"""

from random import Random

from core.tasks.conllu import Sentence
from core.tasks.maker.dealing import Group
from core.tasks.maker.words import case_shape, is_letters


def invert_bigrams(sentences: list[Sentence], rng: Random) -> list[Group]:
    """Invert every second sentence. Both classes come from the sentences that allow it, so they are alike."""
    groups: list[Group] = []
    for sentence in sentences:
        chunks = sentence.text.split(" ")
        if not (places := _swappable(chunks)):
            continue
        if len(groups) % 2:
            at = rng.choice(places)
            chunks[at], chunks[at + 1] = chunks[at + 1], chunks[at]
        groups.append(Group("inverted" if len(groups) % 2 else "original", [" ".join(chunks)]))
    return groups


def _swappable(chunks: list[str]) -> list[int]:
    """Where a swap moves no capital, no punctuation and not the first word."""
    first_word = next(at for at, chunk in enumerate(chunks) if any(map(str.isalnum, chunk)))
    return [
        at
        for at in range(first_word + 1, len(chunks) - 1)
        if is_letters(left := chunks[at])
        and is_letters(right := chunks[at + 1])
        and left.casefold() != right.casefold()
        and case_shape(left) == case_shape(right)
    ]
