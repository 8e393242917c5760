"""The chosen dimensions: what they respond to, whether other rows give the same ones, and what is left without them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.density.condense import Condensed, select
from core.density.predictions import shown_labels, shown_texts
from core.density.selection import Refitter, Step
from core.density.spec import EVERY_SIZE_UP_TO, DensityOptions
from core.errors import InputError
from core.probes import logistic
from core.probes.splits import Splits
from core.probes.statistics import accuracy_interval
from core.progress import report
from core.tasks import Task

_QUANTILES = {"p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
_EXTREMES = _BANDS_OF_SCORES = 5
USUAL_SIZE = 10


def _values(vectors: np.ndarray, dimensions: Sequence[int]) -> np.ndarray:
    """The value of a pair is the gap between the two sides."""
    picked = vectors[..., list(dimensions)]
    return np.abs(picked[:, 0] - picked[:, 1]) if picked.ndim == 3 else picked


def values_by_class(task: Task, vectors: np.ndarray, dimensions: Sequence[int]) -> pd.DataFrame:
    """The quantiles are of the test rows, which had no part in picking the dimensions."""
    test = task.in_split("test")
    each = (_banded(task) if task.is_regression else task).each_label
    each = each[test[each.index]]
    values, labels = _values(vectors, dimensions)[each.index], each.to_numpy(dtype=str)
    parts = []
    for label in np.unique(labels):
        quantiles = np.quantile(values[labels == label], list(_QUANTILES.values()), axis=0)
        columns = {"dimension": dimensions, "label": label, "rows": int((labels == label).sum())}
        parts.append(pd.DataFrame(columns | dict(zip(_QUANTILES, quantiles, strict=True))))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def with_other_units(tables: Tables) -> Tables:
    """`values` and `extremes` hold the picks alone. This adds the units that are only among the best on their own."""
    return tables | {
        name: pd.concat([tables[name], tables[f"unit_{name}"]], ignore_index=True)
        for name in ("values", "extremes")
        if name in tables and f"unit_{name}" in tables
    }


def _banded(task: Task) -> Task:
    """Scores in five bands, or as they are where most of them are the highest."""
    with suppress(InputError):
        return task.binned(_BANDS_OF_SCORES)
    return task


def extremes(task: Task, vectors: np.ndarray, dimensions: Sequence[int]) -> pd.DataFrame:
    test = task.in_split("test")
    values, rows = _values(vectors, dimensions)[test], task.rows[test]
    order = np.argsort(values, axis=0, kind="stable")
    parts = []
    for end, places in ("highest", order[::-1][:_EXTREMES].T), ("lowest", order[:_EXTREMES].T):
        picked = rows.iloc[places.ravel()]
        columns = {
            "dimension": np.repeat(dimensions, places.shape[1]),
            "end": end,
            "row": picked.index,
            "value": np.take_along_axis(values.T, places, axis=1).ravel(),
            "label": shown_labels(picked).to_numpy(),
            "text": shown_texts(picked),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def _sizes(found: Condensed) -> list[int]:
    return sorted({min(USUAL_SIZE, len(found.order)), found.size or len(found.order)})


def picks_in_resamples(splits: Splits, found: Condensed, options: DensityOptions, *, seed: int) -> pd.DataFrame:
    """For each set size k, the share of half-samples of train whose first k picks include each dimension."""
    rng, picks = np.random.default_rng([seed, 3]), []
    sizes = sorted({min(size, options.max_dims or EVERY_SIZE_UP_TO) for size in _sizes(found)})
    for resample in range(options.resamples):
        report(resample / options.resamples, "Repeating the selection on halves of the rows")
        half = splits.train.take(np.sort(rng.permutation(len(splits.train))[: len(splits.train) // 2]))
        refitter = Refitter(half, found.step_at(sizes[-1]).C)
        *_, last = select(replace(splits, train=half), options, range(1, sizes[-1] + 1), refitter)
        picks.append(last.dimensions)
    lines = []
    for k in sizes if picks else ():
        shares = np.bincount(np.array(picks)[:, :k].ravel(), minlength=len(splits.alive)) / len(picks)
        chosen = found.order[:k]
        others = [d for d in np.argsort(-shares, kind="stable").tolist() if shares[d] and d not in chosen][:k]
        lines += [{"k": k, "dimension": d, "chosen": d in chosen, "share": shares[d]} for d in chosen + others]
    return pd.DataFrame(lines)


def score_without(splits: Splits, found: Condensed) -> pd.DataFrame:
    """The full probe refitted without the first k picks. A set that suffices need not be needed."""
    lines = []
    for k in _sizes(found):
        rest = np.setdiff1d(np.flatnonzero(splits.alive), found.order[:k])
        if len(rest):
            probe = logistic.fit(splits.train.design(rest), splits.train, C=found.full.C)
            hits, scores = Step(rest.tolist(), probe, found.full.C).outcomes(splits.test)
            low, high = accuracy_interval(hits, splits.test.groups)
            line = {"k": k, "test_accuracy": hits.mean(), "accuracy_low": low, "accuracy_high": high}
            low, high = splits.test.interval(scores)
            lines.append(line | {"test_score": scores.mean(), "score_low": low, "score_high": high})
    return pd.DataFrame(lines)
