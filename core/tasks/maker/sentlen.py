"""SentLen: which band does the sentence's word count fall in?"""

from random import Random

from core.tasks.conllu import Sentence
from core.tasks.maker.dealing import Group
from core.tasks.maker.words import MIN_WORDS, count_words

_BAND_WIDTH = 4


def label_lengths(sentences: list[Sentence], rng: Random) -> list[Group]:
    return [Group(_band(count_words(sentence.text)), [sentence.text]) for sentence in sentences]


def _band(words: int) -> str:
    first = words - (words - MIN_WORDS) % _BAND_WIDTH
    return f"{first:02}-{first + _BAND_WIDTH - 1:02}"
