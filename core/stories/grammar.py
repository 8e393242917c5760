"""English parts of speech and inflection, from TextBlob's copy of Brill's lexicon and from LemmInflect."""

from functools import cache, lru_cache

from core.stories.text import STAND_INS, Words

BE = frozenset({"am", "is", "are", "was", "were", "'m", "'re", "be", "been", "being"})
HAVE = frozenset({"have", "has", "had", "'ve", "'d", "having"})
DO = {"do": "VBP", "does": "VBZ", "did": "VBD"}
_KINDS = {"NN": "NOUN", "VB": "VERB", "JJ": "ADJ", "RB": "ADV"}
_NO_KEYWORDS = BE | HAVE | {*DO, "not", "n't", "never", "so", "then", "very", "too", "up", "just", "also", "ca", "wo"}
_SUBJECTS = frozenset({"i", "he", "she", "it", "we", "they", "you", *STAND_INS})
_BY_ENDING = {"ing": "VBG", "ed": "VBD", "ly": "RB", "s": "NNS", "": "NN"}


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
