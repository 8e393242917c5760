"""Would other training rows give other dimensions, and is anything left without them?"""

from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from core.density.condense import Condensed, select
from core.density.spec import DensityOptions
from core.probes import logistic
from core.probes.splits import Splits
from core.probes.statistics import accuracy_interval
from core.progress import report

USUAL_SIZE = 10


def _sizes(found: Condensed) -> list[int]:
    return sorted({min(USUAL_SIZE, len(found.path)), found.size or len(found.path)})


def picks_in_resamples(splits: Splits, found: Condensed, options: DensityOptions, *, seed: int) -> pd.DataFrame:
    """For each set size k, the share of half-samples of train whose first k picks include each dimension."""
    rng, sizes, picks = np.random.default_rng([seed, 3]), _sizes(found), []
    for resample in range(options.resamples):
        report(resample / options.resamples, "Repeating the selection on halves of the rows")
        half = splits.train.take(np.sort(rng.permutation(len(splits.train))[: len(splits.train) // 2]))
        *_, last = islice(select(replace(splits, train=half), options), sizes[-1])
        picks.append(last.dimensions)
    lines = []
    for k in sizes if picks else ():
        shares = np.bincount(np.array(picks)[:, :k].ravel(), minlength=len(splits.alive)) / len(picks)
        chosen = found.order[:k]
        others = [d for d in np.argsort(-shares, kind="stable").tolist() if shares[d] and d not in chosen][:k]
        lines += [{"k": k, "dimension": d, "chosen": d in chosen, "share": shares[d]} for d in chosen + others]
    return pd.DataFrame(lines)


def accuracy_without(splits: Splits, found: Condensed) -> pd.DataFrame:
    """The full probe refitted without the first k picks. A set that suffices need not be needed."""
    lines = []
    for k in _sizes(found):
        rest = np.setdiff1d(np.flatnonzero(splits.alive), found.order[:k])
        if len(rest):
            probe = logistic.fit(splits.train.design(rest), splits.train, C=found.full.C)
            hits = probe.hits(splits.test, rest)
            low, high = accuracy_interval(hits, splits.test.groups)
            lines.append({"k": k, "test_accuracy": hits.mean(), "accuracy_low": low, "accuracy_high": high})
    return pd.DataFrame(lines)
