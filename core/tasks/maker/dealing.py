"""Deal groups of examples into three splits, with the same number of each class in each."""

from collections import defaultdict
from random import Random
from typing import NamedTuple

import pandas as pd

_SHARES = {"train": 0.7, "dev": 0.1, "test": 0.2}


class Group(NamedTuple):
    """Examples of one class that must stay in one split."""

    label: str
    texts: list[str]


def deal(groups: list[Group], max_rows: int | None, rng: Random) -> pd.DataFrame:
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
