"""Stories of random words, with random ratings and generators, scored by Distinct-4.

The finding on a rated set is about a metric's agreement with people, and on an unrated one about the best generator.
Every other run has ratings. With "repeats" each story stands ten times. With "overlap" six stories share each context,
which moves both their scores and their ratings.
"""

import numpy as np

from benchmarks.noise.data import WORDS, Condition, Outcome
from core.runs.stages import execute
from core.stories import StoriesSpec
from core.stories.findings import is_correlated, is_significant
from core.stories.store import StoriesRef
from core.stories.story import Story

RUNS = 300
_STORIES, _GENERATORS, _REPEATS, _PER_CONTEXT = 60, 3, 10, 6
# A story is different words, followed by a copy of the first `k` of them. The mean of `k` is 13.
_LENGTH, _CONTEXT_EFFECT, _STORY_EFFECT = 30, range(4, 17), range(7)


def _story(rng: np.random.Generator, copied: int) -> str:
    words = [f"{word}x" for word in rng.choice(WORDS, _LENGTH - copied, replace=False)]
    return " ".join(words + (words * 4)[:copied]) + "."


def _true_mean() -> float:
    """Return the mean of Distinct-4: of a story's runs of four words, as many differ as it has different words."""
    return float((_LENGTH - np.mean(_CONTEXT_EFFECT) - np.mean(_STORY_EFFECT)) / (_LENGTH - 3))


def trial(seed: int, condition: Condition) -> Outcome:
    rng, is_rated = np.random.default_rng(seed), seed % 2 == 0
    per_context = _PER_CONTEXT if condition == "overlap" else 1
    stories = []
    for context in range(_STORIES // per_context):
        copied, rating = rng.choice(_CONTEXT_EFFECT), rng.standard_normal()
        stories += [
            Story(
                f"It was day {context}.",
                (_story(rng, copied + rng.choice(_STORY_EFFECT)),),
                generator=f"model {rng.integers(_GENERATORS)}",
                rating=rating + rng.standard_normal() if is_rated else None,
            )
            for _ in range(per_context)
        ]
    ref = StoriesRef.of(stories * (_REPEATS if condition == "repeats" else 1), "noise")
    tables = execute(StoriesSpec(stories=[ref], baselines=["distinct"], seed=seed))[0]

    ranking = tables["generators"].query("metric == 'distinct_4'")
    covered = [row.mean_low <= _true_mean() <= row.mean_high for row in ranking.dropna(subset="mean_low").itertuples()]
    if not is_rated:
        return Outcome(is_significant(ranking["p_next"].iloc[0]), covered)
    row = tables["correlations"].iloc[0]
    covered += [row[f"{name}_low"] <= 0 <= row[f"{name}_high"] for name in ("pearson", "spearman", "kendall")]
    return Outcome(is_correlated(row), covered)
