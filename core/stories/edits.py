"""The ways to spoil a story, and the pool of other stories and words that they draw on.

Each edit takes the context and its sentences, and returns as many with the context untouched, or None where it does
not apply.
"""

from collections.abc import Sequence
from random import Random

from core.stories.antonyms import Antonyms
from core.stories.grammar import inflected, keywords, lemma, negation_flipped, tags
from core.stories.text import FEMALE, MALE, STAND_INS, Passage, Words

_DRAWS = 12
_MOST_KEYWORDS = 0.15
_PRONOUNS = {MALE: ("he", "him", "his", "himself"), FEMALE: ("she", "her", "her", "herself")}
_SUBJECT_SWAPS = {MALE: "he", FEMALE: "she", "he": MALE, "she": FEMALE}
_OPENERS = (("then",), ("so",), ("finally", ","), ("eventually",), ("now",), ("one", "day", ","))


def nouns(passage: Passage) -> list[str]:
    return list(dict.fromkeys(words[at] for words in passage for at, tag in keywords(words) if tag[:2] == "NN"))


class StoryPool:
    """What the edits draw on: the stories of a corpus, its words by frequency, and antonyms."""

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
        """Draw a word of the same part of speech, by frequency."""
        return rng.choice(self._by_tag.get(tag, [word]))

    def antonym(self, word: str, tag: str, rng: Random) -> str | None:
        """Draw an opposite, in the form that the word has."""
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


def _with(passage: Passage, at: int, words: Words) -> Passage:
    return (*passage[:at], words, *passage[at + 1 :])


def _place(passage: Passage, rng: Random) -> int:
    return rng.randrange(1, len(passage))


def _earlier(passage: Passage, at: int, rng: Random) -> Words:
    return passage[rng.randrange(max(0, at - 3), at)]


def _body(words: Words) -> tuple[Words, Words]:
    """A sentence, and its closing punctuation."""
    end = len(words)
    while end and not (words[end - 1][-1].isalnum() or words[end - 1] in STAND_INS):
        end -= 1
    return words[:end], words[end:]


def repeat_words(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    body, stop = _body(passage[at := _place(passage, rng)])
    if not body:
        return None
    size = rng.randint(1, min(4, len(body)))
    end = rng.randint(size, len(body))
    return _with(passage, at, body[:end] + body[end - size :] + stop)


def repeat_sentence(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """The copy takes another sentence's place, or the number of sentences would give it away."""
    at = _place(passage, rng)
    return _with(passage, at, _earlier(passage, at, rng))


def _reworded(words: Words, passage: Passage, rng: Random) -> Words:
    cast = {word for each in passage for word in each}
    if (subject := _SUBJECT_SWAPS.get(words[0])) in cast and subject and rng.random() < 0.7:
        words = (subject, *words[1:])
    body, stop = _body(words)
    cuts = [at for at, tag in enumerate(tags(body)) if at > 3 and tag in ("IN", "CC", ",")]
    if cuts and rng.random() < 0.6:
        body = _body(body[: rng.choice(cuts)])[0]
    if body and (body[0] in STAND_INS or tags(body)[0] == "PRP") and rng.random() < 0.25:
        body = rng.choice(_OPENERS) + body
    return body + stop


def restate_sentence(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Generators seldom repeat themselves to the letter."""
    at = _place(passage, rng)
    return _with(passage, at, _reworded(_earlier(passage, at, rng), passage, rng))


def repeat_event(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """A sentence goes on with what has been told already: "she got up and went to the shop"."""
    body, stop = _body(passage[at := _place(passage, rng)])
    told = _body(passage[rng.randint(max(0, at - 2), at)])[0]
    verbs = [place for place, tag in enumerate(tags(told)) if tag in ("VBD", "VBZ")]
    if not (verbs and body):
        return None
    cuts = [place for place, tag in enumerate(tags(body)) if place > 2 and tag in ("IN", "CC", ",")]
    return _with(passage, at, (*body[: min(cuts, default=len(body))], "and", *told[rng.choice(verbs) :][:8], *stop))


def swap_keywords(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    places = [(at, place, tag) for at in range(1, len(passage)) for place, tag in keywords(passage[at])]
    if not places:
        return None
    story = [list(words) for words in passage]
    for at, place, tag in rng.sample(places, rng.randint(1, max(1, int(_MOST_KEYWORDS * len(places))))):
        word = story[at][place]
        story[at][place] = pool.antonym(word, tag, rng) or pool.word_like(word, tag, rng)
    return tuple(map(tuple, story))


def confuse_nouns(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Things that the story has named come back where they make no sense."""
    places = [(at, place) for at, words in enumerate(passage) for place, tag in keywords(words) if tag == "NN"]
    later = [(at, place) for at, place in places[1:] if at]
    story = [list(words) for words in passage]
    for at, place in rng.sample(later, min(2, len(later))):
        source, word = rng.choice(places[: places.index((at, place))])
        story[at][place] = passage[source][word]
    return tuple(map(tuple, story))


def swap_sentence(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    other = pool.other(passage, rng)
    return other and _with(passage, _place(passage, rng), other[_place(other, rng)])


def _hero(passage: Passage) -> str | None:
    people = {word: who for who, pronouns in _PRONOUNS.items() for word in (who, *pronouns)}
    return next((people[word] for words in passage for word in words if word in people), None)


def _recast(words: Words, passage: Passage) -> Words:
    """A borrowed sentence gets this story's hero, or a changed pronoun would give it away."""
    if (hero := _hero(passage)) is None:
        return words
    other = FEMALE if hero == MALE else MALE
    name = next((word for each in passage for word in each if word in STAND_INS), _PRONOUNS[hero][0])
    swaps = dict(zip(_PRONOUNS[other], _PRONOUNS[hero], strict=True)) | dict.fromkeys(STAND_INS, name)
    following = (*tags(words)[1:], ".")
    return tuple(
        "him" if (word, hero) == ("her", MALE) and tag[:2] not in ("NN", "JJ") else swaps.get(word, word)
        for word, tag in zip(words, following, strict=True)
    )


def swap_related(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """One or two sentences from a story on a like subject, so that the words fit and the plot does not."""
    if (other := pool.related(passage, rng)) is None:
        return None
    start, spoiled = _place(passage, rng), passage
    for at in range(start, min(start + rng.randint(1, 2), len(passage))):
        spoiled = _with(spoiled, at, _recast(other[1 + (at - 1) % (len(other) - 1)], passage))
    return spoiled


def shuffle_sentences(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    return (passage[0], *rng.sample(passage[1:], len(passage) - 1))


def flip_negation(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    flipped = negation_flipped(passage[at := _place(passage, rng)], contract=rng.random() < 0.5)
    return _with(passage, at, flipped) if flipped else None


def contradict(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """A sentence denies an earlier one."""
    at = _place(passage, rng)
    flipped = negation_flipped(_reworded(_earlier(passage, at, rng), passage, rng), contract=rng.random() < 0.5)
    return _with(passage, at, flipped) if flipped else None
