"""What spoiling draws on: the other stories of a corpus, its words by frequency, and antonyms."""

from collections.abc import Sequence
from random import Random

from core.stories.antonyms import Antonyms
from core.stories.grammar import inflected, keywords, lemma
from core.stories.text import Words

Passage = tuple[Words, ...]
"""The context, then the sentences after it."""

_DRAWS = 12


def nouns(passage: Passage) -> list[str]:
    return list(dict.fromkeys(words[at] for words in passage for at, tag in keywords(words) if tag[:2] == "NN"))


class Material:
    def __init__(self, passages: Sequence[Passage], antonyms: Antonyms) -> None:
        self.passages, self.antonyms = passages, antonyms
        self._by_tag: dict[str, list[str]] = {}
        self._by_noun: dict[str, list[int]] = {}
        self._nouns: list[frozenset[str]] = []
        for number, passage in enumerate(passages):
            for words in passage:
                for at, tag in keywords(words):
                    self._by_tag.setdefault(tag, []).append(words[at])
            self._nouns.append(frozenset(own := nouns(passage)))
            for noun in own:
                self._by_noun.setdefault(noun, []).append(number)

    def word_like(self, word: str, tag: str, rng: Random) -> str:
        """Of the same part of speech, drawn by frequency."""
        return rng.choice(self._by_tag.get(tag, [word]))

    def antonym(self, word: str, tag: str, rng: Random) -> str | None:
        """In the form that the word has."""
        listed = self.antonyms.get(lemma(word, tag) or word, ())
        forms = [form for other in listed if (form := inflected(other, tag))]
        return rng.choice(forms) if forms else None

    def other(self, passage: Passage, rng: Random) -> Passage | None:
        drawn = (rng.choice(self.passages) for _ in range(_DRAWS))
        return next((each for each in drawn if each[0] != passage[0]), None)

    def related(self, passage: Passage, rng: Random) -> Passage | None:
        """Another story on a like subject: of a few that share a noun with this one, the one that shares most."""
        own = [noun for noun in nouns(passage) if len(self._by_noun.get(noun, ())) > 1]
        if not own:
            return None
        rarity = [len(self._by_noun[noun]) ** -0.5 for noun in own]
        drawn = [rng.choice(self._by_noun[noun]) for noun in rng.choices(own, rarity, k=_DRAWS)]
        others = [number for number in drawn if self.passages[number][0] != passage[0]]
        return self.passages[max(others, key=lambda n: len(self._nouns[n].intersection(own)))] if others else None
