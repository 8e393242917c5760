"""What the recipes ask about the words of a sentence."""

import re
import unicodedata

MIN_WORDS, MAX_WORDS = 5, 28


def count_words(text: str) -> int:
    """What stands between spaces, less lone punctuation: tokenised and ordinary text count alike."""
    return sum(any(map(str.isalnum, chunk)) for chunk in text.split())


def is_letters(word: str) -> bool:
    # str.isalpha() alone rejects the vowel signs of Indic scripts and decomposed accents.
    return word.isalpha() or (word[:1].isalpha() and all(unicodedata.category(char)[0] in "LM" for char in word))


def case_shape(word: str) -> tuple[bool, bool]:
    """Words of one shape can trade places and leave the sentence's pattern of capitals as it was."""
    return word[0].isupper(), any(map(str.isupper, word[1:]))


def wording(text: str) -> str:
    """Equal for two sentences that differ only in case, punctuation, numbers or the order of their words."""
    return " ".join(sorted(re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", text).casefold())))
