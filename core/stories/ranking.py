"""Generators in the order of their mean scores."""

from itertools import pairwise

import numpy as np
import pandas as pd

from core.probes.statistics import bootstrap_means
from core.stories.agreement import FEWEST_CONTEXTS, with_bounds
from core.stories.correlation import two_sided_p

PEOPLE, ALL_STORIES, UNNAMED = "people", "all stories", "unnamed"
_FEWEST_FOR_AN_INTERVAL = 5
MOST_GENERATORS = 100


def ranked_generators(name: str, stories: pd.DataFrame, scores: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Resamples draw whole contexts, so generators that were given the same ones are compared in pairs."""
    generators = stories["generator"].replace("", UNNAMED if stories["generator"].any() else ALL_STORIES)
    if generators.nunique() > MOST_GENERATORS:
        generators[:] = ALL_STORIES
    contexts = pd.factorize(stories["context"])[0]
    groups = contexts if contexts.max() + 1 >= FEWEST_CONTEXTS else None
    lines = []
    for metric, values in scores.reindex(stories.index).assign(**{PEOPLE: stories["rating"]}).items():
        members = {each: own for each in generators.unique() if (own := (generators == each) & values.notna()).any()}
        if not members:
            continue
        inside = np.array(list(members.values()), dtype=float)
        sums = bootstrap_means(np.vstack([inside * values.fillna(0).to_numpy(), inside]), groups, seed=seed)
        with np.errstate(invalid="ignore"):
            drawn = sums[:, : len(members)] / sums[:, len(members) :]
        drawn[:, inside.sum(1) < _FEWEST_FOR_AN_INTERVAL] = np.nan
        means = np.array([values[own].mean() for own in members.values()])
        order = np.argsort(-means, kind="stable")
        ahead = {first: drawn[:, first] - drawn[:, second] for first, second in pairwise(order)}
        for at in order:
            is_tested = at in ahead and np.isfinite(ahead[at]).any()
            lines.append(
                {"set": name, "metric": metric, "generator": list(members)[at], "stories": int(inside[at].sum())}
                | with_bounds("mean", np.append(means[at], drawn[:, at]))
                | {
                    "rank": int((means > means[at]).sum()) + 1,
                    "p_next": two_sided_p(ahead[at]) if is_tested else np.nan,
                }
            )
    return pd.DataFrame(lines)
