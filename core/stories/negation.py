"""Add or remove a negation, and mend the verb: "went" and "did not go"."""

from core.stories.grammar import BE, DO, HAVE, inflected, lemma, tags
from core.stories.text import Words

_WHOLE = {"ca": "can", "wo": "will", "sha": "shall", "ai": "is"}
_CUT = {"can": "ca", "will": "wo"}
_CONTRACTS = frozenset({"is", "are", "was", "were", "has", "have", "had", "could", "would", "should", *DO, *_CUT})
_HELPERS = {"VBD": "did", "VBZ": "does", "VBP": "do"}


def negation_flipped(words: Words, *, contract: bool) -> Words | None:
    """None for a sentence without a verb."""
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
