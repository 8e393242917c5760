"""The cell that scores stories with a trained scorer, and finds the sentences that lower the worst scores most."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import Field

from core.analysis import Frozen, Tables
from core.errors import InputError
from core.progress import report, step
from core.storage import workspace
from core.stories.corpus import passage_of
from core.stories.overlap import hashes_of
from core.stories.scorer import TRAINED_ON, ScorerRef, ScorerSettings, weak_scorer_cautions
from core.stories.sets import rows_in_words, scorable_stories, score_table
from core.stories.store import StoriesRef
from core.stories.story import Story
from core.stories.text import Passage, detokenise
from core.stories.training import passage_perplexities
from core.stories.windows import Window
from core.tasks.reading import counted
from core.warnings import warn

if TYPE_CHECKING:
    from core.stories.network import Network

BLENDED = "union_perplexity"
_STORIES_AT_ONCE = 256


class ScoringJob(Frozen):
    """One set of stories, and the scorer for it."""

    stories: StoriesRef
    metric: str
    scorer: ScorerRef | None = None
    model: str = Field("", pattern="^[0-9a-f]*$")
    """Without a `scorer`, this names the workspace's folder of the one that the run trained."""
    explain: int = 0
    """The number of the worst stories to explain sentence by sentence."""

    def folder(self) -> Path:
        """Return the scorer's folder."""
        return self.scorer.folder() if self.scorer else workspace("models") / self.model


def score_stories(job: ScoringJob) -> Tables:
    """Score every story that the scorer has not seen in training, and explain the worst."""
    from scipy.special import expit

    from core.stories.network import load_network

    folder, name = job.folder(), job.stories.name
    stories = _unseen_stories(name, scorable_stories(job.stories), folder)
    settings, network, rows = ScorerSettings.read(folder), load_network(folder), list(stories)
    if job.scorer:  # For a scorer of the run's own, the caution comes from its table `trainings`.
        for caution in weak_scorer_cautions(settings.auc):
            warn(caution, "weak_scorer")
    passages = [passage_of(story, placeholders=settings.placeholders) for story in stories.values()]
    with step(0, 0.2 if settings.blend else 0.9):
        logits, window_counts = story_logits(network, passages)
    if long_stories := int((window_counts > 1).sum()):
        warn(
            f"{name}: {counted(long_stories, 'story', 'stories')} of more than {settings.window} tokens, "
            "read in windows that each start with the context. Errors that span two windows go unseen.",
            "long_stories",
            about=name,
        )
    scores = {job.metric: expit(logits)}
    if blend := settings.blend:
        with step(0.2, 0.9):
            log_perplexity = passage_perplexities(passages, blend.language_model, blend.revision)
        scores[BLENDED] = expit(blend.union * logits + blend.perplexity * log_perplexity + blend.bias)

    worst = np.argsort(logits, kind="stable")[: job.explain]
    sentences = []
    for done, number in enumerate(worst):
        report(0.9 + 0.1 * done / len(worst), f"Explaining story {done + 1} of {len(worst)}")
        story = {"set": name, "row": rows[number], "score": scores[job.metric][number]}
        sentences += [story | each for each in explain(network, passages[number], settings.reconstructs)]
    return {"scores": score_table(job.stories, rows, scores), "sentences": pd.DataFrame(sentences)}


def training_hashes(folder: Path) -> dict[str, set[int]] | None:
    """Return the hashes of the "texts" and "contexts" that a scorer was trained on, if its folder records them."""
    from safetensors.numpy import load_file

    if not (folder / TRAINED_ON).is_file():
        return None
    return {kind: set(hashes.tolist()) for kind, hashes in load_file(folder / TRAINED_ON).items()}


def _unseen_stories(name: str, stories: dict[int, Story], folder: Path) -> dict[int, Story]:
    """Return the stories, by row, whose text and reference the scorer in `folder` was not trained on.

    A shared context alone does not count: training shows it in a story and its spoiled copy alike, and everyday first
    sentences recur in any large corpus.
    """
    trained_on = training_hashes(folder)
    if trained_on is None:
        warn(
            "This scorer has no record of the stories that it was trained on, so any of them among yours may score too "
            "well. Train it again to have them left out.",
            "unknown_training_stories",
        )
        return stories
    hashes = {row: hashes_of(story) for row, story in stories.items()}
    seen = [row for row, each in hashes.items() if (each.text | each.reference) & trained_on["texts"]]
    if seen and len(seen) == len(stories):
        raise InputError(
            f"The scorer was trained on every story of {name}, or on its reference, so its scores would flatter. "
            "Use a scorer that was trained on other stories."
        )
    if seen:
        warn(
            f"{name}: the scorer gives no score to {counted(len(seen), 'story', 'stories')}, since it was trained on "
            f"the same text or on its reference: {rows_in_words(seen)}.",
            "seen_stories",
            about=name,
        )
    unseen = {row: stories[row] for row in sorted(stories.keys() - set(seen))}
    if shared := sum(hashes[row].context in trained_on["contexts"] for row in unseen):
        warn(
            f"{name}: the scorer has seen the context of {counted(shared, 'story', 'stories')}, but with another "
            "continuation. Such stories are scored.",
            "seen_contexts",
            caution=False,
            about=name,
        )
    return unseen


def _word_counts(windows: Sequence[Window]) -> np.ndarray:
    """Return each window's weight in its story's score, which is its number of words after the context."""
    return np.array([max(1, sum(map(len, window.passage[1:]))) for window in windows])


def story_logits(network: "Network", passages: Sequence[Passage]) -> tuple[np.ndarray, np.ndarray]:
    """Return each story's logit, as the weighted mean over its windows, and its number of windows."""
    logits, counts = np.zeros(len(passages)), np.zeros(len(passages), dtype=int)
    for start in range(0, len(passages), _STORIES_AT_ONCE):
        report(start / len(passages), "Scoring")
        stories = [network.tokens.windows(passage) for passage in passages[start : start + _STORIES_AT_ONCE]]
        window_logits = iter(network.logits([window.passage for windows in stories for window in windows]).tolist())
        for number, windows in enumerate(stories, start):
            logits[number] = np.average([next(window_logits) for _ in windows], weights=_word_counts(windows))
            counts[number] = len(windows)
    return logits, counts


def explain(network: "Network", passage: Passage, reconstructs: bool) -> list[dict[str, Any]]:
    """Return a row for each sentence: the story's score without it, and what the reconstruction head predicts for it.

    The windows stay as they are when a sentence is removed, so that only its absence moves the score.
    """
    from scipy.special import expit

    windows = network.tokens.windows(passage)
    logits = network.logits([window.passage for window in windows]).numpy()
    reconstructed = _reconstructed_sentences(network, windows) if reconstructs else {}

    def score_without(place: int) -> float:
        changed, weights = logits.copy(), _word_counts(windows)
        for number, window in enumerate(windows):
            if place in window.places:
                rest = tuple(words for words, at in zip(window.passage, window.places, strict=True) if at != place)
                changed[number], weights[number] = network.logits([rest]).item(), sum(map(len, rest[1:]))
        return float(expit(np.average(changed, weights=weights))) if weights.any() else np.nan

    return [
        {
            "sentence": place,
            "text": detokenise(sentence),
            "score_without": score_without(place) if place else np.nan,
            "rebuilt": " ".join(reconstructed.get(place, ())),
        }
        for place, sentence in enumerate(passage)
    ]


def _reconstructed_sentences(network: "Network", windows: Sequence[Window]) -> dict[int, list[str]]:
    """Return the reconstruction of each sentence by its number, in one piece for each window that it spans."""
    pieces: dict[int, list[str]] = {}
    for number, window in enumerate(windows):
        texts = list(zip(window.places, network.reconstruct(window.passage), strict=True))
        for place, text in texts[1:] if number else texts:  # Later windows repeat the context.
            pieces.setdefault(place, []).append(text)
    return pieces
