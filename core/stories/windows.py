"""Turning sentences into token ids, and long stories into windows that an encoder can read."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple

from core.stories.text import Passage, Words, for_encoder

Ids = list[int]


class Window(NamedTuple):
    """A story's context, followed by as many of its sentences as the encoder reads at once."""

    passage: Passage
    places: tuple[int, ...]
    """For each of its sentences, the number that it has in the story, the context being 0."""


class StoryTokenizer:
    """A tokenizer for windows of `length` tokens.

    `opening` and `closing` are the special tokens around a text, and `room` is the number of tokens left between them.
    """

    def __init__(self, tokenizer: Any, length: int) -> None:
        self.tokenizer = tokenizer
        bare, whole = (tokenizer("a", add_special_tokens=flag)["input_ids"] for flag in (False, True))
        start = whole.index(bare[0])
        self.opening, self.closing = whole[:start], whole[start + len(bare) :]
        self.room = length - len(self.opening) - len(self.closing)

    def ids(self, sentences: Sequence[Words]) -> list[Ids]:
        """Return each sentence's token ids. It is tokenized alone, so that they are the same wherever it stands."""
        texts = [" " + for_encoder(words) for words in sentences]
        return self.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"] if texts else []

    def windows(self, passage: Passage) -> list[Window]:
        """Cut a passage into windows that hold all its words.

        Each opens with the context, or with the start of a long one.
        """
        sizes = [len(ids) for ids in self.ids(passage)]
        if sum(sizes) <= self.room:
            return [Window(passage, tuple(range(len(passage))))]
        (context, context_size), *rest_of_context = self._pieces(passage[0], sizes[0], self.room // 2)
        pieces = [(0, *piece) for piece in rest_of_context]
        room = max(1, self.room - context_size)
        for place in range(1, len(passage)):
            pieces += [(place, *piece) for piece in self._pieces(passage[place], sizes[place], room)]
        # The windows get about equal sizes, so that the last is not much shorter than the others.
        total = sum(size for _, _, size in pieces)
        target_size = total / ceil(total / room) if total else room
        groups: list[list[tuple[int, Words]]] = [[]]
        filled = 0
        for place, words, size in pieces:
            if groups[-1] and (filled + size > room or filled >= target_size):
                groups.append([])
                filled = 0
            groups[-1].append((place, words))
            filled += size
        return [Window((context, *(w for _, w in group)), (0, *(p for p, _ in group))) for group in groups]

    def _pieces(self, words: Words, size: int, room: int) -> list[tuple[Words, int]]:
        """Halve a sentence of `size` tokens until each piece fits into `room`. Return the pieces with their sizes."""
        if size <= room or (len(words) == 1 and len(words[0]) == 1):
            return [(words, size)]
        middle = len(words) // 2 or len(words[0]) // 2
        halves = [words[:middle], words[middle:]] if len(words) > 1 else [(words[0][:middle],), (words[0][middle:],)]
        sized = zip(halves, self.ids(halves), strict=True)
        return [piece for half, ids in sized for piece in self._pieces(half, len(ids), room)]
