"""The edits that spoil a story, and the pool of other stories and words that they draw on.

Each edit takes a passage, the pool and a random generator. It returns a passage with the same context and as many
sentences, so that their number gives nothing away, or None where it does not apply.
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
    """Return a passage's distinct common nouns."""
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
            passage_nouns = nouns(passage)
            self._nouns.append(frozenset(passage_nouns))
            for noun in passage_nouns:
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
        """Draw a story with another context."""
        drawn = (rng.choice(self.passages) for _ in range(_DRAWS))
        return next((each for each in drawn if each[0] != passage[0]), None)

    def related(self, passage: Passage, rng: Random) -> Passage | None:
        """Draw a story on a similar subject: of a few that share a noun with this one, the one that shares most."""
        shared = [noun for noun in nouns(passage) if len(self._by_noun.get(noun, ())) > 1]
        if not shared:
            return None
        rarity = [len(self._by_noun[noun]) ** -0.5 for noun in shared]
        drawn = [rng.choice(self._by_noun[noun]) for noun in rng.choices(shared, rarity, k=_DRAWS)]
        others = [number for number in drawn if self.passages[number][0] != passage[0]]
        return self.passages[max(others, key=lambda n: len(self._nouns[n].intersection(shared)))] if others else None


def _replaced(passage: Passage, at: int, words: Words) -> Passage:
    """Return the passage with other words for its sentence `at`."""
    return (*passage[:at], words, *passage[at + 1 :])


def _random_position(passage: Passage, rng: Random) -> int:
    """Draw the position of a sentence after the context."""
    return rng.randrange(1, len(passage))


def _earlier_sentence(passage: Passage, at: int, rng: Random) -> Words:
    """Draw one of the three sentences before position `at`."""
    return passage[rng.randrange(max(0, at - 3), at)]


def _split_punctuation(words: Words) -> tuple[Words, Words]:
    """Split a sentence into its words and its closing punctuation."""
    end = len(words)
    while end and not (words[end - 1][-1].isalnum() or words[end - 1] in STAND_INS):
        end -= 1
    return words[:end], words[end:]


def repeat_words(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Repeat one to four words of a sentence in place."""
    at = _random_position(passage, rng)
    body, stop = _split_punctuation(passage[at])
    if not body:
        return None
    size = rng.randint(1, min(4, len(body)))
    end = rng.randint(size, len(body))
    return _replaced(passage, at, body[:end] + body[end - size :] + stop)


def repeat_sentence(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Replace a sentence by a copy of an earlier one."""
    at = _random_position(passage, rng)
    return _replaced(passage, at, _earlier_sentence(passage, at, rng))


def _reworded(words: Words, passage: Passage, rng: Random) -> Words:
    """Vary a sentence at random: swap a name and its pronoun, drop a clause, or add an opener such as "then"."""
    story_words = {word for each in passage for word in each}
    subject = _SUBJECT_SWAPS.get(words[0])
    if subject and subject in story_words and rng.random() < 0.7:
        words = (subject, *words[1:])
    body, stop = _split_punctuation(words)
    clause_starts = [at for at, tag in enumerate(tags(body)) if at > 3 and tag in ("IN", "CC", ",")]
    if clause_starts and rng.random() < 0.6:
        body = _split_punctuation(body[: rng.choice(clause_starts)])[0]
    if body and (body[0] in STAND_INS or tags(body)[0] == "PRP") and rng.random() < 0.25:
        body = rng.choice(_OPENERS) + body
    return body + stop


def restate_sentence(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Replace a sentence by a reworded earlier one, since generators seldom repeat themselves to the letter."""
    at = _random_position(passage, rng)
    return _replaced(passage, at, _reworded(_earlier_sentence(passage, at, rng), passage, rng))


def repeat_event(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """End a sentence with an event that has been told already, as in "she got up and went to the shop"."""
    at = _random_position(passage, rng)
    body, stop = _split_punctuation(passage[at])
    told = _split_punctuation(passage[rng.randint(max(0, at - 2), at)])[0]
    verbs = [place for place, tag in enumerate(tags(told)) if tag in ("VBD", "VBZ")]
    if not (verbs and body):
        return None
    clause_starts = [place for place, tag in enumerate(tags(body)) if place > 2 and tag in ("IN", "CC", ",")]
    return _replaced(
        passage, at, (*body[: min(clause_starts, default=len(body))], "and", *told[rng.choice(verbs) :][:8], *stop)
    )


def swap_keywords(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Replace up to 15% of the content words by antonyms, or else by random words of the same part of speech."""
    places = [(at, place, tag) for at in range(1, len(passage)) for place, tag in keywords(passage[at])]
    if not places:
        return None
    story = [list(words) for words in passage]
    for at, place, tag in rng.sample(places, rng.randint(1, max(1, int(_MOST_KEYWORDS * len(places))))):
        word = story[at][place]
        story[at][place] = pool.antonym(word, tag, rng) or pool.word_like(word, tag, rng)
    return tuple(map(tuple, story))


def confuse_nouns(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Replace up to two nouns by nouns from earlier in the story."""
    places = [(at, place) for at, words in enumerate(passage) for place, tag in keywords(words) if tag == "NN"]
    later = [(at, place) for at, place in places[1:] if at]
    story = [list(words) for words in passage]
    for at, place in rng.sample(later, min(2, len(later))):
        source, word = rng.choice(places[: places.index((at, place))])
        story[at][place] = passage[source][word]
    return tuple(map(tuple, story))


def swap_sentence(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Replace a sentence by one from a random story."""
    other = pool.other(passage, rng)
    return _replaced(passage, _random_position(passage, rng), other[_random_position(other, rng)]) if other else None


def _protagonist(passage: Passage) -> str | None:
    """Return the placeholder, male or female, of the first person whom the passage mentions."""
    people = {word: who for who, pronouns in _PRONOUNS.items() for word in (who, *pronouns)}
    return next((people[word] for words in passage for word in words if word in people), None)


def _recast(words: Words, passage: Passage) -> Words:
    """Give a borrowed sentence the name and pronouns of this story's protagonist, so that they do not give it away."""
    if (protagonist := _protagonist(passage)) is None:
        return words
    other = FEMALE if protagonist == MALE else MALE
    name = next((word for each in passage for word in each if word in STAND_INS), _PRONOUNS[protagonist][0])
    swaps = dict(zip(_PRONOUNS[other], _PRONOUNS[protagonist], strict=True)) | dict.fromkeys(STAND_INS, name)
    following = (*tags(words)[1:], ".")
    return tuple(
        "him" if (word, protagonist) == ("her", MALE) and tag[:2] not in ("NN", "JJ") else swaps.get(word, word)
        for word, tag in zip(words, following, strict=True)
    )


def swap_related(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Replace one or two sentences by those of a story on a similar subject, so that the words fit and the plot does
    not.
    """
    if (other := pool.related(passage, rng)) is None:
        return None
    start, spoiled = _random_position(passage, rng), passage
    for at in range(start, min(start + rng.randint(1, 2), len(passage))):
        spoiled = _replaced(spoiled, at, _recast(other[1 + (at - 1) % (len(other) - 1)], passage))
    return spoiled


def shuffle_sentences(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Shuffle the sentences after the context."""
    return (passage[0], *rng.sample(passage[1:], len(passage) - 1))


def flip_negation(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Negate a sentence, or remove its negation."""
    at = _random_position(passage, rng)
    flipped = negation_flipped(passage[at], contract=rng.random() < 0.5)
    return _replaced(passage, at, flipped) if flipped else None


def contradict(passage: Passage, pool: StoryPool, rng: Random) -> Passage | None:
    """Replace a sentence by the negation of an earlier one."""
    at = _random_position(passage, rng)
    flipped = negation_flipped(
        _reworded(_earlier_sentence(passage, at, rng), passage, rng), contract=rng.random() < 0.5
    )
    return _replaced(passage, at, flipped) if flipped else None
