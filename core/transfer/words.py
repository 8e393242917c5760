"""Texts as lower-case words, for the LSTM and for the count of shared words."""

import re

# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[a-z]+(?=n't\b)|n't\b|[^\W{_UNSPACED}]+|[^\w\s]")


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())
