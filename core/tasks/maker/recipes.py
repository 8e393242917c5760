"""The recipes SentLen, BShift and Tense, and the functions on words that all recipes share."""

import re
import unicodedata
from collections import defaultdict
from random import Random
from typing import NamedTuple

from core.tasks.formats.conllu import Sentence

MIN_WORDS, MAX_WORDS = 5, 28
_BAND_WIDTH = 4
_TENSES = {"Past": "past", "Imp": "past", "Pres": "present"}
# Without a cap, "said" or "have" would be most of whichever split it fell in.
_MAX_FORM_SHARE = 0.01
_MIN_FORM_CAP = 3


class Group(NamedTuple):
    """Examples of one class that must stay in one split."""

    label: str
    texts: list[str]


def label_lengths(sentences: list[Sentence], rng: Random) -> list[Group]:
    """Label each sentence with the band that its number of words falls in (SentLen)."""
    return [Group(_band(count_words(sentence.text)), [sentence.text]) for sentence in sentences]


def _band(words: int) -> str:
    """Return the name of the band of a word count, such as "09-12"."""
    first = words - (words - MIN_WORDS) % _BAND_WIDTH
    return f"{first:02}-{first + _BAND_WIDTH - 1:02}"


def invert_bigrams(sentences: list[Sentence], rng: Random) -> list[Group]:
    """Swap two neighbouring words in every second sentence that allows it (BShift).

    Both classes come from the sentences that allow a swap, so they are alike in all else.
    """
    groups: list[Group] = []
    for sentence in sentences:
        chunks = sentence.text.split(" ")
        places = _swappable(chunks)
        if not places:
            continue
        if len(groups) % 2:
            at = rng.choice(places)
            chunks[at], chunks[at + 1] = chunks[at + 1], chunks[at]
        groups.append(Group("inverted" if len(groups) % 2 else "original", [" ".join(chunks)]))
    return groups


def _swappable(chunks: list[str]) -> list[int]:
    """Return where a word can trade places with the next without moving a capital, punctuation or the first word."""
    first_word = next(at for at, chunk in enumerate(chunks) if any(map(str.isalnum, chunk)))
    return [
        at
        for at in range(first_word + 1, len(chunks) - 1)
        if is_letters(left := chunks[at])
        and is_letters(right := chunks[at + 1])
        and left.casefold() != right.casefold()
        and case_shape(left) == case_shape(right)
    ]


def label_tenses(sentences: list[Sentence], rng: Random) -> list[Group]:
    """Label sentences with the tense of their main verb (Tense).

    Each form of a verb makes one group, so that a probe cannot pass by memorising the forms.
    """
    by_form: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for sentence in sentences:
        if verb := _main_verb(sentence):
            form, label = verb
            by_form[form].append((label, sentence.text))
    cap = max(_MIN_FORM_CAP, int(_MAX_FORM_SHARE * sum(map(len, by_form.values()))))
    return [
        Group(uses[0][0], [text for _, text in uses[:cap]])
        for uses in by_form.values()
        # A form that serves both tenses, such as "put", may not show which one is meant.
        if len({label for label, _ in uses}) == 1
    ]


def _main_verb(sentence: Sentence) -> tuple[str, str] | None:
    """Return the form and tense of a finite, indicative root, or None. A participle's tense is not the clause's."""
    for word in sentence.words:
        if word.deprel == "root" and word.upos == "VERB":
            feats = word.feats
            finite = feats.get("VerbForm", "Fin" if "Mood" in feats else "") == "Fin"
            if finite and feats.get("Mood", "Ind") == "Ind" and "Typo" not in feats and feats.get("Tense") in _TENSES:
                return word.form.casefold(), _TENSES[feats["Tense"]]
    return None


def count_words(text: str) -> int:
    """Count what stands between spaces, except lone punctuation, so that tokenised and ordinary text count alike."""
    return sum(any(map(str.isalnum, chunk)) for chunk in text.split())


def is_letters(word: str) -> bool:
    """Return whether a word consists of letters and their marks."""
    # str.isalpha() alone rejects the vowel signs of Indic scripts and decomposed accents.
    return word.isalpha() or (word[:1].isalpha() and all(unicodedata.category(char)[0] in "LM" for char in word))


def case_shape(word: str) -> tuple[bool, bool]:
    """Return whether a word's first letter, and any later one, is a capital. Equal shapes can trade places unseen."""
    return word[0].isupper(), any(map(str.isupper, word[1:]))


def wording(text: str) -> str:
    """Return a key that is equal for sentences that differ only in case, punctuation, numbers or word order."""
    return " ".join(sorted(re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", text).casefold())))
