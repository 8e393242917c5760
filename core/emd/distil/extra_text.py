"""Text that the teacher has not memorised: the user's unlabelled text, and variations of the training rows.

On its own training rows a teacher only repeats the labels. Nothing here may equal a dev or test text.
"""

import random
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from core.emd.distil.jobs import ExtraText, Rows
from core.emd.distil.unlabelled import UnlabelledRef
from core.emd.flow.alignment import Text
from core.tasks import Task

# In scripts that put no spaces between words, a character stands for a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]\s*|[^\s{_UNSPACED}]+\s*")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n|<br ?/?>")
_BARE_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
# Shorter runs of words recur by chance.
_PHRASE_WORDS = 5
_TRIES_A_VARIATION = 3
_LEAST_UNLABELLED_SOURCES = 10_000

Words = list[str]
"""Each word keeps the space after it."""


def _texts(task: Task, *splits: str) -> list[Text]:
    rows = task.rows[task.rows["split"].isin(splits)]
    return list(rows.filter(["text", "text_b"]).itertuples(index=False, name=None))


def _key(text: Text) -> tuple[str, ...]:
    """Texts count as equal whatever their case, spacing and punctuation, and a pair's order."""
    return tuple(sorted(re.sub(r"[\W_]+", "", side.casefold()) for side in text))


class _Screen:
    """Lets a text through once, unless it is a training row or gives away a dev or test text."""

    def __init__(self, rows: Rows) -> None:
        # The whole task, since a cap must not let the other held-out rows in.
        self.held_out = set(map(_key, _texts(rows.task.load(), "dev", "test")))
        self.seen = set(train := _texts(rows.load(), "train"))
        self.held_out_sides = {side for key in self.held_out for side in key} - {s for t in train for s in _key(t)}
        self.kept_out: set[Text] = set()

    def is_held_out(self, text: Text) -> bool:
        key = _key(text)
        if is_held_out := key in self.held_out or not self.held_out_sides.isdisjoint(key):
            self.kept_out.add(text)
        return is_held_out

    def passes(self, text: Text) -> bool:
        if text in self.seen or not all(text) or self.is_held_out(text):
            return False
        self.seen.add(text)
        return True


def extra_texts(extra: ExtraText, rows: Rows, tokenizer: Any) -> list[Text]:
    unlabelled = unlabelled_texts(extra.files, rows)[0]
    return unlabelled[: extra.unlabelled_rows] + variations_of(rows, tokenizer, extra.variations, unlabelled)[0]


def unlabelled_texts(files: Sequence[UnlabelledRef], rows: Rows) -> tuple[list[Text], int]:
    """The usable texts in a random order, and the number kept out as dev or test texts.

    A text that is over twice as long as any training row is split into its sentences.
    """
    if not files:
        return [], 0
    screen, texts = _Screen(rows), list[Text]()
    longest = 2 * max(len(text[0]) for text in screen.seen)
    for text in (text for file in files for text in file.load()):
        if len(text) == 1 and len(text[0]) > longest and not screen.is_held_out(text):
            texts += [(sentence.strip(),) for sentence in _SENTENCE_END.split(text[0])]
        else:
            texts.append(text)
    texts = list(filter(screen.passes, texts))
    random.Random(rows.seed).shuffle(texts)
    return texts, len(screen.kept_out)


def overlapping_rows(unlabelled: Sequence[Text], task: Task) -> int:
    """The dev and test rows whose wording is mostly in the unlabelled text, and not in the training rows.

    Such a text is equal to none and so is let through: as with a label before it, or inside a longer one.
    """
    if not unlabelled:
        return 0
    held_out = [[_phrases(side) for side in text] for text in _texts(task, "dev", "test")]
    wanted = {phrase for sides in held_out for side in sides for phrase in side}

    def found_in(texts: Sequence[Text]) -> set[tuple[str, ...]]:
        return {phrase for text in texts for side in text for phrase in _phrases(side) & wanted}

    given_away = found_in(unlabelled) - found_in(_texts(task, "train"))
    return sum(any(2 * len(side & given_away) > len(side) for side in sides) for sides in held_out)


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = _BARE_WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return set(zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False))


def variations_of(rows: Rows, tokenizer: Any, count: int, unlabelled: Sequence[Text] = ()) -> tuple[list[Text], int]:
    """Up to `count` different variations, and the number kept out as dev or test texts.

    They are made from the training rows, and from unlabelled texts, which bring words that the task lacks.
    """
    if not count:
        return [], 0
    train, screen, made = _texts(rows.load(), "train"), _Screen(rows), list[Text]()
    screen.seen.update(unlabelled)
    # The last of them, since the first are the ones that are taught on whole.
    maker = _Maker([*train, *unlabelled[-max(len(train), _LEAST_UNLABELLED_SOURCES) :]], tokenizer, rows.seed)
    for _ in range(_TRIES_A_VARIATION * count):
        if len(made) < count and screen.passes(text := maker.variation()):
            made.append(text)
    return made, len(screen.kept_out)


class _Maker:
    """Short stretches show the teacher's answer to few words at a time, and other words widen the vocabulary."""

    def __init__(self, texts: list[Text], tokenizer: Any, seed: int) -> None:
        self.random = random.Random(seed)
        self.rows = [[_WORD.findall(side.strip() + " ") for side in text] for text in texts]
        self.task_words = [word for row in self.rows for side in row for word in side]
        self.teacher_words = _whole_words(tokenizer, set("".join(self.task_words))) or self.task_words

    def variation(self) -> Text:
        row = self.random.choice(self.rows)
        sides = [self._single(row[0])] if len(row) == 1 else self._pair(*self.random.sample(row, 2))
        return tuple("".join(side).strip() for side in sides)

    def _single(self, words: Words) -> Words:
        kind = self.random.random()
        if kind < 0.45:
            return self._stretch(words, 2, 10)
        if kind < 0.85:
            return self._replaced(self._stretch(words, 3, 16), self.teacher_words, 0.2)
        return self._replaced(words, self.task_words, 0.2)

    def _pair(self, first: Words, second: Words) -> list[Words]:
        """The two come in either order."""
        kind, shared = self.random.random(), sorted(set(first) & set(second))
        if kind < 0.25:
            return [first, second]
        if kind < 0.5 and shared:
            change = {self.random.choice(shared): self.random.choice(self.teacher_words)}
            return [[change.get(word, word) for word in side] for side in (first, second)]
        if kind < 0.6:
            second = first
        changed = self._replaced(second, self.task_words, 0.1)
        return [first, changed] if self.random.random() < 0.5 else [changed, first]

    def _stretch(self, words: Words, least: int, most: int) -> Words:
        length = self.random.randint(least, most)
        start = self.random.randint(0, max(0, len(words) - length))
        return words[start : start + length]

    def _replaced(self, words: Words, others: Words, share: float) -> Words:
        """At least one word is replaced."""
        places = set(self.random.sample(range(len(words)), min(len(words), max(1, round(share * len(words))))))
        return [self.random.choice(others) if place in places else word for place, word in enumerate(words)]


def _whole_words(tokenizer: Any, letters: set[str]) -> Words:
    """The tokenizer's words that are spelt with these letters. It marks either their starts or their later pieces."""
    tokens = sorted(tokenizer.get_vocab())
    words = [token[1:] for token in tokens if token.startswith(("Ġ", "▁"))]
    if len(words) < len(tokens) / 10:
        words = tokens
    return [f"{word} " for word in words if len(word) > 2 and word.isalpha() and letters.issuperset(word)]
