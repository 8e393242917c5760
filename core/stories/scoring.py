"""The cell that scores stories with a trained scorer, and says which sentences cost the worst of them most."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import Field

from core.analysis import Frozen, Tables
from core.progress import report, step
from core.storage import workspace
from core.stories.corpus import passage_of
from core.stories.scorer import ScorerRef, Settings, weakness
from core.stories.sets import scorable, score_table
from core.stories.store import StoriesRef
from core.stories.text import Passage, written
from core.stories.training import passage_perplexities
from core.tasks.reading import counted
from core.warnings import warn

if TYPE_CHECKING:
    from core.stories.network import Network

UNION, BLENDED = "union", "union_perplexity"
_STORIES_AT_ONCE = 256


class ScoringJob(Frozen):
    stories: StoriesRef
    metric: str
    scorer: ScorerRef | None = None
    model: str = Field("", pattern="^[0-9a-f]*$")
    """Without a `scorer`, this names the one that the run trained."""
    explain: int = 0

    def folder(self) -> Path:
        return self.scorer.folder() if self.scorer else workspace("models") / self.model


def story_logits(network: "Network", passages: Sequence[Passage]) -> tuple[np.ndarray, np.ndarray]:
    """Each story's logit, which is the mean over its windows by their words, and its number of windows."""
    logits, counts = np.zeros(len(passages)), np.zeros(len(passages), dtype=int)
    for start in range(0, len(passages), _STORIES_AT_ONCE):
        report(start / len(passages), "Scoring")
        stories = [network.tokens.windows(passage) for passage in passages[start : start + _STORIES_AT_ONCE]]
        found = iter(network.logits([window.passage for windows in stories for window in windows]).tolist())
        for number, windows in enumerate(stories, start):
            words = [max(1, sum(map(len, window.passage[1:]))) for window in windows]
            logits[number], counts[number] = np.average([next(found) for _ in windows], weights=words), len(windows)
    return logits, counts


def score_stories(job: ScoringJob) -> Tables:
    from scipy.special import expit

    from core.stories.network import load_network

    folder, stories = job.folder(), scorable(job.stories)
    settings, network, rows = Settings.read(folder), load_network(folder), list(stories)
    for caution in weakness(settings.auc) if job.scorer else ():
        warn(caution)
    passages = [passage_of(story, placeholders=settings.placeholders) for story in stories.values()]
    with step(0, 0.2 if settings.blend else 0.9):
        logits, windows = story_logits(network, passages)
    if long := int((windows > 1).sum()):
        warn(
            f"{job.stories.name}: {counted(long, 'story', 'stories')} of more than {settings.window} tokens, "
            "read in windows that each start with the context. Errors that span two windows go unseen."
        )
    scores = {job.metric: expit(logits)}
    if blend := settings.blend:
        with step(0.2, 0.9):
            surprise = passage_perplexities(passages, blend.language_model, blend.revision)
        scores[BLENDED] = expit(blend.union * logits + blend.perplexity * surprise + blend.bias)
    explained = []
    for done, number in enumerate(worst := np.argsort(logits, kind="stable")[: job.explain]):
        report(0.9 + 0.1 * done / len(worst), f"Explaining story {done + 1} of {len(worst)}")
        names = {"set": job.stories.name, "row": rows[number], "score": scores[job.metric][number]}
        explained += [names | line for line in explain(network, passages[number], settings.reconstructs)]
    return {"scores": score_table(job.stories, rows, scores), "sentences": pd.DataFrame(explained)}


def explain(network: "Network", passage: Passage, reconstructs: bool) -> list[dict[str, Any]]:
    """For each sentence: the story's score without it, and what the reconstruction head reads in its place."""
    from scipy.special import expit

    windows = network.tokens.windows(passage)
    words = np.array([max(1, sum(map(len, window.passage[1:]))) for window in windows])
    logits = network.logits([window.passage for window in windows]).numpy()
    rebuilt: dict[int, list[str]] = {}
    for number, window in enumerate(windows if reconstructs else ()):
        read = list(zip(window.places, network.rebuilt(window.passage), strict=True))
        for place, text in read[number > 0 :]:
            rebuilt.setdefault(place, []).append(text)
    lines = []
    for place, sentence in enumerate(passage):
        # The windows stay as they are, so that only this sentence's absence moves the score.
        changed, weights = logits.copy(), words.copy()
        for number, window in enumerate(windows):
            if place and place in window.places:
                rest = tuple(each for each, at in zip(window.passage, window.places, strict=True) if at != place)
                changed[number], weights[number] = network.logits([rest]).item(), sum(map(len, rest[1:]))
        without = expit(np.average(changed, weights=weights)) if place and weights.any() else np.nan
        text = " ".join(rebuilt.get(place, ()))
        lines.append({"sentence": place, "text": written(sentence), "score_without": float(without), "rebuilt": text})
    return lines
