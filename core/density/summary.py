"""The tables that are worked out from the cells' tables, with no probe fitted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from core.density.condense import first_reaching, status_of, threshold
from core.density.predictions import KEYS as KEYS
from core.probes.metrics import unseen_variance
from core.probes.statistics import bootstrap_means

_AT_SIZE = {
    "cfs_score": "test_score",
    "cfs_accuracy": "test_accuracy",
    "cfs_gain": "gain",
    "cfs_gain_low": "gain_low",
    "cfs_gain_high": "gain_high",
}
_SIZES = ["cfs_size", "cfs_size_low", "cfs_size_high"]
_FIRST = [*KEYS, "status", "base_rate", "full_accuracy", *_SIZES, *_AT_SIZE, "retention"]


def with_scores(table: pd.DataFrame) -> pd.DataFrame:
    """Format 1 knew only accuracy, so each of its accuracy columns is also the score's."""
    names = {name: name.replace("accuracy", "score").replace("base_rate", "base_score") for name in table}
    if "full_accuracy" in table and "metric" not in table:
        table = table.assign(metric="accuracy")
    return table.assign(**{new: table[old] for old, new in names.items() if new not in table})


def steps_of(curve: pd.DataFrame) -> pd.DataFrame:
    """The lines of a curve at which a probe was fitted."""
    return with_scores(curve[curve["k"] == curve.get("fitted_k", curve["k"])])


def size_range(
    sizes: Sequence[int], gain_low: np.ndarray, gain_high: np.ndarray, retention: float
) -> tuple[int | None, int | None]:
    """From where the dev band first touches the ratio to where it first clears it. None is beyond the search."""
    low, high = (first_reaching(end, retention - 1e-9) for end in (gain_high, gain_low))
    # Any size since the step before could have been the first to touch it.
    return low and [0, *sizes][low - 1] + 1, high and sizes[high - 1]


def summary_at(summary: pd.DataFrame, curve: pd.DataFrame, retention: float) -> pd.DataFrame:
    """The summary for any retention ratio. Dev rows choose each set's size, and test rows say what it keeps."""
    curve = steps_of(curve)
    places = curve.groupby(KEYS, sort=False).indices
    columns = {name: curve[name].to_numpy() for name in curve.columns.difference(KEYS)}
    lines = []
    for line in with_scores(summary).to_dict("records"):
        own = places[tuple(line[key] for key in KEYS)]
        sizes, enough = columns["k"][own].tolist(), threshold(line["dev_base_score"], line["dev_full_score"], retention)
        step = first_reaching(columns["dev_score"][own], enough) if line["has_signal"] else None
        line |= {name: columns[source][own[step - 1]] if step else np.nan for name, source in _AT_SIZE.items()}
        ends = size_range(sizes, columns["dev_gain_low"][own], columns["dev_gain_high"][own], retention)
        line |= dict(zip(_SIZES, (step and sizes[step - 1], *ends), strict=True))
        lines.append(line | {"status": status_of(line["has_signal"], step)})
    table = pd.DataFrame(lines).assign(retention=retention).astype(dict.fromkeys(_SIZES, "Int64"))
    return table[[*_FIRST, *table.columns.drop(_FIRST)]]


def _best_first(summary: pd.DataFrame) -> pd.DataFrame:
    return summary.sort_values(["has_signal", "dev_full_score", "layer"], ascending=False, kind="stable")


def best_lines(summary: pd.DataFrame) -> pd.DataFrame:
    """For each task, the encoder and layer with signal that is best on dev. A tie goes to the later layer."""
    order = {task: place for place, task in enumerate(summary["task"].unique())}
    return _best_first(summary).drop_duplicates("task").sort_values("task", key=lambda tasks: tasks.map(order))


def row_scores_in(lines: pd.DataFrame) -> np.ndarray:
    """The shape is (lines, test rows)."""
    return np.array([np.frombuffer(packed) for packed in lines["row_scores"]])


class TestRows(NamedTuple):
    labels: np.ndarray
    groups: np.ndarray | None


def gaps_to_first(lines: pd.DataFrame, test: TestRows, *, seed: int, comparisons: int = 1) -> pd.DataFrame:
    """Each line's score less the first one's. The interval is widened for the number of comparisons (Bonferroni)."""
    from scipy.special import ndtri

    scores = row_scores_in(lines)
    variance = bootstrap_means(differences := scores - scores[0], test.groups, seed=seed).var(axis=0)
    variance[1:] += unseen_variance(lines["metric"].iloc[0], test.labels)
    gap, half = differences.mean(axis=1), ndtri(1 - 0.025 / max(comparisons, 1)) * np.sqrt(variance)
    return pd.DataFrame({"gap": gap, "gap_low": gap - half, "gap_high": gap + half, "too_close": np.abs(gap) <= half})


def ranked(fits: pd.DataFrame, by: str, tests: Mapping[str, TestRows], *, seed: int) -> pd.DataFrame:
    """Each task's lines in the order of the column `by`, with each one's gap to the leader on the same test rows."""
    parts = []
    for task, lines in fits.groupby("task", sort=False):
        lines = lines.sort_values(by, ascending=False, kind="stable", ignore_index=True)
        rank = lines[by].round(12).rank(ascending=False, method="min").astype(int)
        behind = gaps_to_first(lines, tests[task], seed=seed, comparisons=len(lines) - 1)
        parts.append(lines.drop(columns="row_scores").assign(rank=rank).join(behind))
    return pd.concat(parts, ignore_index=True)


def leaderboard(fits: pd.DataFrame, tests: Mapping[str, TestRows], *, seed: int) -> pd.DataFrame:
    """Ties fall as in `best_lines`, so that the leader is the line whose probe is saved."""
    fits = pd.concat([_best_first(lines) for _, lines in fits.groupby("task", sort=False)])
    shown = fits.filter(regex="^(task|encoder|layer|metric|row_scores|base_.*|(dev_)?full_.*)$")
    return ranked(shown, "dev_full_score", tests, seed=seed)
