"""English grammar for spoiling stories: parts of speech, inflection, negation and first names.

The tags come from TextBlob's copy of Brill's lexicon, the forms from LemmInflect and the names from Faker.
"""

from collections.abc import Sequence
from functools import cache, lru_cache

from core.stories.text import FEMALE, MALE, NEUTRAL, STAND_INS, Words, cased_words, lowered

BE = frozenset({"am", "is", "are", "was", "were", "'m", "'re", "be", "been", "being"})
HAVE = frozenset({"have", "has", "had", "'ve", "'d", "having"})
DO = {"do": "VBP", "does": "VBZ", "did": "VBD"}
_KINDS = {"NN": "NOUN", "VB": "VERB", "JJ": "ADJ", "RB": "ADV"}
_NO_KEYWORDS = BE | HAVE | {*DO, "not", "n't", "never", "so", "then", "very", "too", "up", "just", "also", "ca", "wo"}
_SUBJECTS = frozenset({"i", "he", "she", "it", "we", "they", "you", *STAND_INS})
_BY_ENDING = {"ing": "VBG", "ed": "VBD", "ly": "RB", "s": "NNS", "": "NN"}
_WHOLE = {"ca": "can", "wo": "will", "sha": "shall", "ai": "is"}
_CUT = {"can": "ca", "will": "wo"}
_CONTRACTS = frozenset({"is", "are", "was", "were", "has", "have", "had", "could", "would", "should", *DO, *_CUT})
_HELPERS = {"VBD": "did", "VBZ": "does", "VBP": "do"}
_CALENDAR = frozenset({"april", "may", "june", "august", "easter", "christmas", "summer", "autumn"})
_BEFORE_NO_NAME = frozenset({"a", "an", "the", "his", "my", "their", "our", "i", "he", "she", "they", "we"})


@cache
def lexicon() -> dict[str, str]:
    """Each word's most frequent Penn Treebank tag."""
    from textblob.en import lexicon as brill

    return dict(brill.items()) | {"i": "PRP", "ca": "MD", "wo": "MD"} | dict.fromkeys(STAND_INS, "NNP")


@lru_cache(maxsize=4096)
def tags(words: Words) -> tuple[str, ...]:
    """The lexicon's tags, mended where the word before shows that a noun is a verb or the other way round."""
    known, found = lexicon(), [""]
    for at, word in enumerate(words):
        tag = known.get(word) or _guessed(word)
        before = words[at - 1] if at else ""
        wants_verb = found[-1] == "MD" or before in ("n't", "not") or (before == "to" and tag != "NN")
        if tag in ("VB", "VBP", "VBZ") and (found[-1] == "PRP$" or before in ("a", "an", "the")):
            tag = "NNS" if tag == "VBZ" else "NN"
        elif tag in ("NN", "VBP") and wants_verb and lemma(word, "VB"):
            tag = "VB"
        elif tag in ("VBN", "VBD") and word not in _NO_KEYWORDS:
            tag = "VBN" if (BE | HAVE) & set(words[max(0, at - 2) : at]) else "VBD"
        elif tag in ("NN", "NNS", "VB") and before in _SUBJECTS and lemma(word, "VB"):
            singular = before not in ("i", "we", "they", "you")
            tag = "VBZ" if tag == "NNS" else "VBD" if singular and inflected(word, "VBD") == word else tag
            tag = "VBP" if tag in ("NN", "VB") and not singular else tag
        found.append(tag)
    return tuple(found[1:])


def _guessed(word: str) -> str:
    if not (word.isascii() and word.isalpha()):
        return "FW" if word.isalpha() else "SYM"
    if lexicon().get(word.title()) == "NNP":
        return "NNP"
    return next(tag for ending, tag in _BY_ENDING.items() if word.endswith(ending))


def keywords(words: Words) -> list[tuple[int, str]]:
    """The place and tag of each noun, verb, adjective and adverb that carries meaning."""
    return [
        (at, tag)
        for at, (word, tag) in enumerate(zip(words, tags(words), strict=True))
        if tag[:2] in _KINDS and not tag.startswith("NNP") and word not in _NO_KEYWORDS and word.isalpha()
    ]


@lru_cache(maxsize=100_000)
def lemma(word: str, tag: str) -> str | None:
    """None if the word is not known as that part of speech."""
    from lemminflect import getAllLemmas

    return next(iter(getAllLemmas(word).get(_KINDS[tag[:2]], ())), None)


@lru_cache(maxsize=100_000)
def inflected(base: str, tag: str) -> str | None:
    from lemminflect import getAllInflections

    forms = getAllInflections(base, upos=_KINDS[tag[:2]])
    # Regular verbs list their participle once, as the past tense.
    return next(iter(forms.get(tag) or forms.get({"VBN": "VBD", "VBP": "VB"}.get(tag, tag), ())), None)


def negation_flipped(words: Words, *, contract: bool) -> Words | None:
    """Add or remove a negation and mend the verb, as in "went" and "did not go". Without a verb there is none."""
    for at, word in enumerate(words):
        if word in ("not", "n't", "never", "cannot"):
            return _affirmed(words, at) or None
    found = tags(words)
    for at, (word, tag) in enumerate(zip(words, found, strict=True)):
        is_perfect = word in HAVE and bool({"VBN", "VBD"} & set(found[at + 1 : at + 3]))
        if tag == "MD" or is_perfect or word in BE - {"be", "been", "being"}:
            return (*words[:at], *_with_not(word, contract), *words[at + 1 :])
        if tag in _HELPERS and (base := lemma(word, tag)):
            return (*words[:at], *_with_not(_HELPERS[tag], contract), base, *words[at + 1 :])
    return None


def _with_not(verb: str, contract: bool) -> Words:
    return (_CUT.get(verb, verb), "n't") if contract and verb in _CONTRACTS else (verb, "not")


def _affirmed(words: Words, at: int) -> Words:
    before, after = words[:at], words[at + 1 :]
    if words[at] == "cannot":
        return (*before, "can", *after)
    if before and before[-1] in DO and words[at] != "never":
        adverbs = next((count for count, tag in enumerate(tags(after)) if tag != "RB"), len(after))
        if adverbs < len(after) and (verb := inflected(after[adverbs], DO[before[-1]])):
            return (*before[:-1], *after[:adverbs], verb, *after[adverbs + 1 :])
    if before and words[at] == "n't":
        return (*before[:-1], _WHOLE.get(before[-1], before[-1]), *after)
    return (*before, *after)


@cache
def first_names() -> dict[str, str]:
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
    if word not in first_names():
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
            first_names()[word] if word in names and not (at and words[at - 1] in _BEFORE_NO_NAME) else word
            for at, word in enumerate(words)
        )
        for words in story
    ]
