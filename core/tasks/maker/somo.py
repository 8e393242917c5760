"""SOMO, the odd man out: was one noun or verb replaced by another of like tag and frequency?

Sentences are matched in pairs, and in half of the pairs the sentences exchange a word. The changed class then holds
exactly the words that it held before, and matching does not depend on the class, so a bag of words learns nothing.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from random import Random
from typing import NamedTuple

from core.tasks.formats.conllu import Sentence, Word
from core.tasks.maker.recipes import Group, case_shape, is_letters, wording

# Each round, every sentence without a partner offers another of its words.
_ROUNDS = 6
# Looking at only the latest offers keeps the search linear.
_OFFERS_TRIED = 20


class _Offer(NamedTuple):
    """A sentence, and the word that it would give up."""

    text: str
    word: Word

    @property
    def form(self) -> str:
        return self.word.form

    def replaced_by(self, other: "_Offer") -> str:
        return self.text[: self.word.start] + other.form + self.text[self.word.end :]


def exchange_words(sentences: list[Sentence], rng: Random) -> list[Group]:
    """Match sentences in pairs, and exchange a word between the two in every second pair."""
    return [
        Group("changed", [one.replaced_by(other), other.replaced_by(one)])
        if number % 2
        else Group("original", [one.text, other.text])
        for number, (one, other) in enumerate(_matches(sentences, rng))
    ]


def _matches(sentences: list[Sentence], rng: Random) -> Iterator[tuple[_Offer, _Offer]]:
    """Yield pairs of sentences that have words alike enough to exchange. Each sentence is in one pair at most."""
    frequency = Counter(word.form.casefold() for sentence in sentences for word in sentence.words)
    known = {wording(sentence.text) for sentence in sentences}
    unmatched = {sentence.text: words for sentence in sentences if (words := _replaceable(sentence))}
    for _ in range(_ROUNDS):
        waiting: dict[Hashable, list[_Offer]] = defaultdict(list)
        for text, words in list(unmatched.items()):
            offer = _Offer(text, rng.choice(words))
            alike = waiting[_likeness(offer, frequency)]
            partner = next((other for other in alike[-_OFFERS_TRIED:] if _can_exchange(offer, other, known)), None)
            if partner is None:
                alike.append(offer)
                continue
            del alike[alike.index(partner, -_OFFERS_TRIED)]
            del unmatched[text], unmatched[partner.text]
            known.update([wording(offer.replaced_by(partner)), wording(partner.replaced_by(offer))])
            yield offer, partner


def _replaceable(sentence: Sentence) -> list[Word]:
    """Return the nouns and verbs that stand alone: not the first word, a typo, or part of "e-mail" or "gonna"."""
    text = sentence.text
    return [
        word
        for word in sentence.words
        if word.upos in ("NOUN", "VERB")
        and "Typo" not in word.feats
        and len(word.form) > 1
        and is_letters(word.form)
        and word.form == text[word.start : word.end]
        and any(map(str.isalnum, text[: word.start]))
        and not any(char.isalnum() or char in "-/" for char in text[word.start - 1] + text[word.end : word.end + 1])
    ]


def _likeness(offer: _Offer, frequency: Counter[str]) -> Hashable:
    """Return a key shared by words that agree in tags and capitals, and whose counts are within a factor of two."""
    word, form = offer.word, offer.form
    # The first sound decides between "a" and "an", or "le" and "l'". H, u and y go both ways, so each keeps to itself.
    initial = unicodedata.normalize("NFKD", form.casefold())[0]
    onset = initial if initial in "huy" else initial in "aeioœæ"
    return (
        word.upos,
        word.xpos,
        frozenset(word.feats.items()),
        case_shape(form),
        onset,
        frequency[form.casefold()].bit_length(),
    )


def _can_exchange(one: _Offer, other: _Offer, known: set[str]) -> bool:
    """Return whether each sentence would get a word that is new to it, and become one that the corpus lacks."""
    if one.word.lemma == other.word.lemma and one.word.lemma not in ("", "_"):
        return False
    if one.form.casefold() in other.text.casefold() or other.form.casefold() in one.text.casefold():
        return False
    return known.isdisjoint([wording(one.replaced_by(other)), wording(other.replaced_by(one))])
