"""How should the default scorer read a story that is longer than its window? It resumes where it stopped.

    ENCODERSCOPE_DATA=FOLDER python -m benchmarks.studies.story_readings

The scorer learned from ROCStories, so every WritingPrompts story is new to it. The choice is the reading with the best
mean AUC on whole stories against their spoiled copies, unless it is clearly worse on OpenMEVA's ratings. UNION's two
rated sets are never read here.
"""

import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd

from benchmarks.studies.story_trials import agreement, head_logits, prompt_draws, rated
from benchmarks.studies.story_writer import written_copies
from benchmarks.studies.suite import data_folder, run_aloud
from core.storage import atomic, workspace, write_json
from core.stories import ScorerTraining, StoriesSpec, edits, open_stories
from core.stories.antonyms import built_in_antonyms
from core.stories.baselines import distinct_share
from core.stories.corpus import passage_of, usable_stories
from core.stories.network import Network, load_network
from core.stories.objective import area_under_curve
from core.stories.spoiling import spoil
from core.stories.text import Passage
from core.stories.windows import StoryTokenizer

STORIES, WORDS, FEWEST_SENTENCES = 120, range(150, 251), 8
LENGTHS = (100, 200, 400, 800)


def cache_path(name: str) -> Path:
    return workspace("cache") / "story_readings" / name


@cache
def scorer() -> Network:
    """Train the default scorer, or load it if that is done."""
    tables = run_aloud(StoriesSpec(training=ScorerTraining(corpora=["rocstories"]))).tables
    return load_network(workspace("models") / tables["models"]["model"].item())


def in_windows(passage: Passage, length: int = 128) -> list[Passage]:
    """Cut a passage into windows that each open with its context."""
    return [window.passage for window in StoryTokenizer(scorer().tokens.tokenizer, length).windows(passage)]


def running_on(passage: Passage) -> list[Passage]:
    """Cut a passage into windows that each open with the sentence before them, as a ROC story does."""
    first, *later = in_windows(passage)
    return [first, *((before[-1], *window[1:]) for before, window in zip([first, *later], later, strict=False))]


READINGS: dict[str, Callable[[Passage], list[Passage]]] = {
    "windows": in_windows,
    "running": running_on,
    "whole": partial(in_windows, length=512),
}


def _opening(passage: Passage, words: int) -> Passage:
    """Shorten a passage to the whole sentences that fit into this many words."""
    while sum(map(len, passage[1:])) > words:
        passage = passage[:-1]
    return passage


def _human() -> list[Passage]:
    stories = usable_stories((open_stories(data_folder() / "stories" / "wp_human.jsonl.gz")[0],))
    return [passage_of(each, placeholders=True) for each in stories]


def _far_repeats(passage: Passage, rng: Random) -> Passage:
    """Replace two sentences of the second half by sentences of the first."""
    half, copy = (len(passage) + 1) // 2, list(passage)
    for at, source in zip(rng.sample(range(half, len(passage)), 2), rng.sample(range(1, half), 2), strict=True):
        copy[at] = passage[source]
    return tuple(copy)


def _other_ending(passage: Passage, other: Passage) -> Passage:
    return passage[: (len(passage) + 1) // 2] + other[(len(other) + 1) // 2 :]


def _made_copies() -> dict[str, list[Passage]]:
    """Sample long human stories, and spoil them in four ways."""
    everything, rng = [_opening(each, WORDS[-1]) for each in _human()], Random(0)
    long = [each for each in everything if len(each) > FEWEST_SENTENCES and sum(map(len, each[1:])) in WORDS]
    human = rng.sample(long, STORIES)
    others = [each for each in everything if each not in human and len(each) > 1]
    pool = edits.StoryPool(others, built_in_antonyms())
    return {
        "human": human,
        "by rule": [copy.passage for each in human if (copy := spoil(each, pool, rng, "hard"))],
        "far repeats": [_far_repeats(each, rng) for each in human],
        "other ending": [_other_ending(each, other) for each, other in zip(human, human[1:] + human[:1], strict=True)],
        "model's ending": [copy for _, copy in written_copies([each[:4] for each in others], human)],
    }


@cache
def held_out() -> dict[str, list[Passage]]:
    """Return the human stories and their copies by kind, from the cache once they are made."""
    if not (path := cache_path("copies.json")).exists():
        write_json(path, _made_copies())
    return {
        kind: [tuple(map(tuple, each)) for each in stories] for kind, stories in json.loads(path.read_bytes()).items()
    }


@cache
def openmeva() -> dict[str, list[Passage]]:
    return {"rated": [passage_of(each, placeholders=True) for each in rated()]}


@cache
def openings() -> dict[str, list[Passage]]:
    """Return the same human stories cut to several lengths, to see whether length alone moves a score."""
    long = [each for each in _human() if sum(map(len, each[1:])) > LENGTHS[-1]]
    return {f"{words} words": [_opening(each, words) for each in long] for words in LENGTHS}


def logits(reading: str, stories: Callable[[], dict[str, list[Passage]]]) -> dict[str, np.ndarray]:
    """Return the logits of each kind of story, as the product would give them from this reading's windows."""
    if not (path := cache_path(f"{stories.__name__} {reading}.parquet")).exists():
        cut = [
            (kind, row, window)
            for kind, passages in stories().items()
            for row, passage in enumerate(passages)
            for window in READINGS[reading](passage)
        ]
        table = pd.DataFrame(cut, columns=["kind", "row", "window"])
        numbers, distinct = pd.factorize(table.pop("window"))
        found = head_logits(scorer(), list(distinct)).assign(words=[max(1, sum(map(len, p[1:]))) for p in distinct])
        with atomic(path) as file:
            table.join(found.iloc[numbers].reset_index(drop=True)).to_parquet(file)
    windows = pd.read_parquet(path).eval("total = words * (score + locate) / 2")
    sums = windows.groupby(["kind", "row"])[["total", "words"]].sum()
    return {kind: (sums["total"] / sums["words"])[kind].to_numpy() for kind in stories()}


def main() -> None:
    cache_path("").mkdir(parents=True, exist_ok=True)
    found = {reading: logits(reading, held_out) for reading in READINGS}
    found["Distinct-4"] = {kind: np.array(list(map(distinct_share, each))) for kind, each in held_out().items()}
    areas = {
        name: {kind: area_under_curve(scores["human"], copies) for kind, copies in scores.items() if kind != "human"}
        for name, scores in found.items()
    }
    table = pd.DataFrame(areas).T
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())

    pair = ("windows", table.drop("Distinct-4").mean(axis=1).idxmax())
    before, after = (logits(str(reading), openmeva)["rated"] for reading in pair)
    for name, scores in zip(pair, (before, after), strict=True):
        print(f"OpenMEVA over all and within a generator, {name}:", agreement(scores, np.arange(len(scores))).round(3))
    ratings = pd.Series([each.rating for each in rated()])
    means = ratings.groupby([each.generator for each in rated()]).transform("mean")
    print(f"Knowing only each generator's mean rating: {ratings.corr(means, method='spearman'):.3f}")
    differences = [agreement(after, rows)[0] - agreement(before, rows)[0] for rows in prompt_draws()]
    print("The difference over all stories:", np.quantile(differences, [0.025, 0.975]).round(3))

    lengths = {reading: pd.DataFrame(logits(str(reading), openings)) for reading in pair}
    print(pd.concat({name: each.agg(["count", "mean", "sem"]) for name, each in lengths.items()}).round(2).to_string())


if __name__ == "__main__":
    main()
