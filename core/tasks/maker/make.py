"""Make a probing task: take a corpus's distinct sentences, label them by a recipe, and deal out balanced splits."""

from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import NamedTuple

import pandas as pd

from core.errors import InputError
from core.tasks.formats.conllu import Sentence
from core.tasks.maker.corpus import read_corpus
from core.tasks.maker.recipes import (
    MAX_WORDS,
    MIN_WORDS,
    Group,
    count_words,
    invert_bigrams,
    label_lengths,
    label_tenses,
    wording,
)
from core.tasks.maker.somo import exchange_words
from core.tasks.task import SPLITS, Task

DEFAULT_MAX_ROWS = 20_000
_MIN_CLASS_ROWS = 30
MIN_MAX_ROWS = 12
_SHARES = {"train": 0.7, "dev": 0.1, "test": 0.2}


class Recipe(NamedTuple):
    """One kind of probing task, with the function that labels sentences for it."""

    title: str
    question: str
    needs: str
    """What a sentence must have, for the message about a corpus that is too small."""
    needs_treebank: bool
    label: Callable[[list[Sentence], Random], list[Group]]


RECIPES = {
    "sentlen": Recipe("SentLen", "How many words has the sentence?", "of different lengths", False, label_lengths),
    "bshift": Recipe(
        "BShift", "Have two neighbouring words traded places?", "with two plain words in a row", False, invert_bigrams
    ),
    "tense": Recipe(
        "Tense",
        "Is the main verb in the past or the present?",
        "whose root is a finite verb with a Tense feature, in both tenses and in many forms",
        True,
        label_tenses,
    ),
    "somo": Recipe(
        "SOMO",
        "Was one noun or verb replaced by another of like tag and frequency?",
        "with words tagged NOUN or VERB",
        True,
        exchange_words,
    ),
}


def make_task(
    kind: str,
    corpus_path: str | Path,
    *,
    name: str | None = None,
    max_rows: int | None = DEFAULT_MAX_ROWS,
    seed: int = 0,
) -> Task:
    """Make a probing task from a corpus, with classes of equal size and no sentence used twice.

    Args:
        kind: The recipe: "sentlen", "bshift", "tense" or "somo". The last two need a treebank.
        corpus_path: A file, folder or zip of plain text or CoNLL-U.
        name: The name of the task. The default joins the recipe's name to the corpus's.
        max_rows: The most rows in each split, or None for all.
        seed: Decides the edits and the splits.
    """
    if kind not in RECIPES:
        raise InputError(f"There is no recipe for '{kind}'. Choose one of: {', '.join(RECIPES)}.")
    if max_rows is not None and max_rows < MIN_MAX_ROWS:
        raise InputError(f"{max_rows} rows in a split are too few for a task. Allow at least {MIN_MAX_ROWS}.")
    recipe, path, rng = RECIPES[kind], Path(corpus_path).expanduser().absolute(), Random(seed)
    sentences = _distinct(read_corpus(path, tagged=recipe.needs_treebank))
    rng.shuffle(sentences)
    groups = recipe.label(sentences, rng)

    sizes = Counter(group.label for group in groups for _ in group.texts)
    # Only SentLen has classes to spare: one thin band of lengths would shrink all the others to its size.
    rare = sorted(label for label, size in sizes.items() if size < _MIN_CLASS_ROWS)
    rows = _balanced_splits([group for group in groups if group.label not in rare], max_rows, rng)
    if rows["label"].nunique() < 2 or rows["split"].nunique() < len(SPLITS):
        found = ", ".join(f"{size:,} '{label}'" for label, size in sorted(sizes.items())) or "no examples"
        raise InputError(
            f"{path.name} is too small for {recipe.title}. Its {len(sentences):,} distinct sentences of {MIN_WORDS} to "
            f"{MAX_WORDS} words (counted between spaces) give {found}, and two classes need {_MIN_CLASS_ROWS} each. "
            f"Give a corpus with more sentences {recipe.needs}."
        )
    note = (
        f"{recipe.title}, made from {path.name} with seed {seed} and labelled automatically"
        f"{' from its annotation' if recipe.needs_treebank else ''}, after Conneau et al. (2018). "
        "The text keeps the licence and credit of its corpus."
    )
    if rare:
        note += f" Left out for having under {_MIN_CLASS_ROWS} sentences: {', '.join(rare)}."
    return Task(name or f"{kind}_{path.name.lstrip('.').partition('.')[0]}", rows, note=note)


def _balanced_splits(groups: list[Group], max_rows: int | None, rng: Random) -> pd.DataFrame:
    """Deal whole groups to the splits, and trim each split to the same number of rows in every class."""
    piles: dict[str, dict[str, list[str]]] = defaultdict(lambda: {split: [] for split in _SHARES})
    for label, texts in rng.sample(groups, len(groups)):
        pile = piles[label]
        _, furthest_behind = min((len(pile[split]) / share, split) for split, share in _SHARES.items())
        pile[furthest_behind] += texts
    rows = []
    for split in _SHARES:
        each = min((len(pile[split]) for pile in piles.values()), default=0)
        if each and max_rows is not None:
            each = min(each, max_rows // len(piles))
        part = [(split, label, text) for label, pile in piles.items() for text in pile[split][:each]]
        rows += rng.sample(part, len(part))
    return pd.DataFrame(rows, columns=["split", "label", "text"])


def _distinct(sentences: list[Sentence]) -> list[Sentence]:
    """Return each sentence of a usable length once. A repeat could land in another split, or get the other label."""
    first: dict[str, Sentence] = {}
    for sentence in sentences:
        if MIN_WORDS <= count_words(sentence.text) <= MAX_WORDS:
            first.setdefault(wording(sentence.text), sentence)
    return list(first.values())
