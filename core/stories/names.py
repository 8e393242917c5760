"""First names to placeholders, so that a scorer learns plots and not who is in them."""

from collections.abc import Sequence
from functools import cache

from core.stories.grammar import lexicon
from core.stories.text import FEMALE, MALE, NEUTRAL, Words, cased_words, lowered

_CALENDAR = frozenset({"april", "may", "june", "august", "easter", "christmas", "summer", "autumn"})
_BEFORE_NO_NAME = frozenset({"a", "an", "the", "his", "my", "their", "our", "i", "he", "she", "they", "we"})


@cache
def _first_names() -> dict[str, str]:
    from faker.providers.person import en, en_US

    names: dict[str, str] = {}
    # The long lists give many names to both sexes. The list of common ones, which comes last, settles most.
    for lists in en.Provider, en_US.Provider:
        male, female = ({name.lower() for name in each} for each in (lists.first_names_male, lists.first_names_female))
        names |= dict.fromkeys(male, MALE) | dict.fromkeys(female, FEMALE) | dict.fromkeys(male & female, NEUTRAL)
    return names


def _is_name(words: Words, at: int) -> bool:
    """Bill and Rose are words too. They count as names where they open a sentence as a verb's subject."""
    word, known = words[at], lexicon()
    if word not in _first_names():
        return False
    if word not in known or known[word] == "NNP":
        return True
    is_subject = at == 0 and len(words) > 1 and known.get(words[1]) in ("VBD", "VBN", "VBZ", "POS")
    return is_subject and known[word][:2] in ("NN", "VB", "MD", "JJ") and word not in _CALENDAR


def prepared(sentences: Sequence[str], *, placeholders: bool) -> list[Words]:
    """A story's sentences as a scorer gets them, in training and in scoring alike."""
    story = [lowered(cased_words(sentence)) for sentence in sentences]
    if not placeholders:
        return story
    # Judged in lower case, so that a story gets the same score however it is capitalised.
    names = {words[at] for words in story for at in range(len(words)) if _is_name(words, at)}
    return [
        tuple(
            _first_names()[word] if word in names and not (at and words[at - 1] in _BEFORE_NO_NAME) else word
            for at, word in enumerate(words)
        )
        for words in story
    ]
