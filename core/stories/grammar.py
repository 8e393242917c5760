"""English grammar for spoiling stories: parts of speech, inflection, negation and first names.

The tags come from TextBlob's copy of Brill's lexicon, the forms from LemmInflect and the names from Faker.
"""

from collections.abc import Sequence
from functools import cache, lru_cache

from core.stories.text import FEMALE, MALE, NEUTRAL, STAND_INS, Words, cased_words, lowered

BE = frozenset({"am", "is", "are", "was", "were", "'m", "'re", "be", "been", "being"})
HAVE = frozenset({"have", "has", "had", "'ve", "'d", "having"})
DO = {"do": "VBP", "does": "VBZ", "did": "VBD"}
_WORD_CLASSES = {"NN": "NOUN", "VB": "VERB", "JJ": "ADJ", "RB": "ADV"}
_NO_KEYWORDS = BE | HAVE | {*DO, "not", "n't", "never", "so", "then", "very", "too", "up", "just", "also", "ca", "wo"}
_SUBJECTS = frozenset({"i", "he", "she", "it", "we", "they", "you", *STAND_INS})
_TAG_BY_ENDING = {"ing": "VBG", "ed": "VBD", "ly": "RB", "s": "NNS", "": "NN"}
_UNCONTRACTED = {"ca": "can", "wo": "will", "sha": "shall", "ai": "is"}
_CONTRACTED = {"can": "ca", "will": "wo"}
_CONTRACTS = frozenset(
    {"is", "are", "was", "were", "has", "have", "had", "could", "would", "should", *DO, *_CONTRACTED}
)
_AUXILIARIES = {"VBD": "did", "VBZ": "does", "VBP": "do"}
_CALENDAR = frozenset({"april", "may", "june", "august", "easter", "christmas", "summer", "autumn"})
_BEFORE_NO_NAME = frozenset({"a", "an", "the", "his", "my", "their", "our", "i", "he", "she", "they", "we"})


@cache
def lexicon() -> dict[str, str]:
    """Return each word's most frequent Penn Treebank tag."""
    from textblob.en import lexicon as brill

    return dict(brill.items()) | {"i": "PRP", "ca": "MD", "wo": "MD"} | dict.fromkeys(STAND_INS, "NNP")


@lru_cache(maxsize=4096)
def tags(words: Words) -> tuple[str, ...]:
    """Return each word's tag from the lexicon, corrected where the word before shows that it is a verb or a noun."""
    known, found = lexicon(), [""]  # The empty tag stands before the first word.
    for at, word in enumerate(words):
        tag = known.get(word) or _guessed_tag(word)
        before = words[at - 1] if at else ""
        wants_verb = found[-1] == "MD" or before in ("n't", "not") or (before == "to" and tag != "NN")
        if tag in ("VB", "VBP", "VBZ") and (found[-1] == "PRP$" or before in ("a", "an", "the")):
            tag = "NNS" if tag == "VBZ" else "NN"
        elif tag in ("NN", "VBP") and wants_verb and lemma(word, "VB"):
            tag = "VB"
        elif tag in ("VBN", "VBD") and word not in _NO_KEYWORDS:
            tag = "VBN" if (BE | HAVE) & set(words[max(0, at - 2) : at]) else "VBD"
        elif tag in ("NN", "NNS", "VB") and before in _SUBJECTS and lemma(word, "VB"):
            if tag == "NNS":
                tag = "VBZ"
            elif before in ("i", "we", "they", "you"):
                tag = "VBP"
            elif inflected(word, "VBD") == word:
                tag = "VBD"
        found.append(tag)
    return tuple(found[1:])


def _guessed_tag(word: str) -> str:
    """Guess the tag of a word that is not in the lexicon."""
    if not (word.isascii() and word.isalpha()):
        return "FW" if word.isalpha() else "SYM"
    if lexicon().get(word.title()) == "NNP":
        return "NNP"
    return next(tag for ending, tag in _TAG_BY_ENDING.items() if word.endswith(ending))


def keywords(words: Words) -> list[tuple[int, str]]:
    """Return the position and tag of each content word: the nouns, verbs, adjectives and adverbs."""
    return [
        (at, tag)
        for at, (word, tag) in enumerate(zip(words, tags(words), strict=True))
        if tag[:2] in _WORD_CLASSES and not tag.startswith("NNP") and word not in _NO_KEYWORDS and word.isalpha()
    ]


@lru_cache(maxsize=100_000)
def lemma(word: str, tag: str) -> str | None:
    """Return a word's base form, or None if it is not known as that part of speech."""
    from lemminflect import getAllLemmas

    return next(iter(getAllLemmas(word).get(_WORD_CLASSES[tag[:2]], ())), None)


@lru_cache(maxsize=100_000)
def inflected(base: str, tag: str) -> str | None:
    """Return the form of a word that a tag asks for, or None if there is none."""
    from lemminflect import getAllInflections

    forms = getAllInflections(base, upos=_WORD_CLASSES[tag[:2]])
    # Regular verbs list their participle once, as the past tense.
    return next(iter(forms.get(tag) or forms.get({"VBN": "VBD", "VBP": "VB"}.get(tag, tag), ())), None)


def negation_flipped(words: Words, *, contract: bool) -> Words | None:
    """Add or remove a negation and adjust the verb, as between "went" and "did not go".

    With `contract`, "n't" is used where English allows it. A sentence without a verb gives None.
    """
    for at, word in enumerate(words):
        if word in ("not", "n't", "never", "cannot"):
            return _affirmed(words, at) or None
    found = tags(words)
    for at, (word, tag) in enumerate(zip(words, found, strict=True)):
        is_perfect = word in HAVE and bool({"VBN", "VBD"} & set(found[at + 1 : at + 3]))
        if tag == "MD" or is_perfect or word in BE - {"be", "been", "being"}:
            return (*words[:at], *_with_not(word, contract), *words[at + 1 :])
        if tag in _AUXILIARIES and (base := lemma(word, tag)):
            return (*words[:at], *_with_not(_AUXILIARIES[tag], contract), base, *words[at + 1 :])
    return None


def _with_not(verb: str, contract: bool) -> Words:
    return (_CONTRACTED.get(verb, verb), "n't") if contract and verb in _CONTRACTS else (verb, "not")


def _affirmed(words: Words, at: int) -> Words:
    """Remove the negation at position `at`, and adjust the verb."""
    before, after = words[:at], words[at + 1 :]
    if words[at] == "cannot":
        return (*before, "can", *after)
    if before and before[-1] in DO and words[at] != "never":
        adverbs = next((count for count, tag in enumerate(tags(after)) if tag != "RB"), len(after))
        if adverbs < len(after) and (verb := inflected(after[adverbs], DO[before[-1]])):
            return (*before[:-1], *after[:adverbs], verb, *after[adverbs + 1 :])
    if before and words[at] == "n't":
        return (*before[:-1], _UNCONTRACTED.get(before[-1], before[-1]), *after)
    return (*before, *after)


@cache
def first_names() -> dict[str, str]:
    """Return the placeholder for each known first name, which is in lower case."""
    from faker.providers.person import en, en_US

    names: dict[str, str] = {}
    # The long lists give many names to both sexes. The list of common ones, which comes last, settles most.
    for lists in en.Provider, en_US.Provider:
        male, female = ({name.lower() for name in each} for each in (lists.first_names_male, lists.first_names_female))
        names |= dict.fromkeys(male, MALE) | dict.fromkeys(female, FEMALE) | dict.fromkeys(male & female, NEUTRAL)
    return names


def may_be_name(words: Words, at: int) -> bool:
    """Tell whether a word is a known first name that follows no article or pronoun, as "the baker" does."""
    return words[at] in first_names() and not (at and words[at - 1] in _BEFORE_NO_NAME)


def _is_name(words: Words, at: int) -> bool:
    """Tell whether a word is a first name.

    One that is also a word, such as Bill, must open a sentence as its subject.
    """
    word, known = words[at], lexicon()
    if word not in first_names():
        return False
    if word not in known or known[word] == "NNP":
        return True
    is_subject = at == 0 and len(words) > 1 and known.get(words[1]) in ("VBD", "VBN", "VBZ", "POS")
    return is_subject and known[word][:2] in ("NN", "VB", "MD", "JJ") and word not in _CALENDAR


def prepared(sentences: Sequence[str], *, placeholders: bool) -> list[Words]:
    """Return a story's sentences as lower-case words, with or without placeholders for first names."""
    story = [lowered(cased_words(sentence)) for sentence in sentences]
    if not placeholders:
        return story
    # Judged in lower case, so that a story gets the same score however it is capitalised.
    names = {words[at] for words in story for at in range(len(words)) if _is_name(words, at)}
    return [
        tuple(
            first_names()[word] if word in names and may_be_name(words, at) else word for at, word in enumerate(words)
        )
        for words in story
    ]
