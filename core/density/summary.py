"""The tables that are worked out from the cells' tables, with no probe fitted."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from core.density.condense import first_reaching, status_of, threshold
from core.probes.statistics import bootstrap_means

KEYS = ["task", "encoder", "layer"]
_AT_SIZE = {
    "cfs_accuracy": "test_accuracy",
    "cfs_gain": "gain",
    "cfs_gain_low": "gain_low",
    "cfs_gain_high": "gain_high",
}
_SIZES = ["cfs_size", "cfs_size_low", "cfs_size_high"]
_FIRST = [*KEYS, "status", "base_rate", "full_accuracy", *_SIZES, *_AT_SIZE, "retention"]


def summary_at(summary: pd.DataFrame, curve: pd.DataFrame, retention: float) -> pd.DataFrame:
    """The summary for any retention ratio. Dev rows choose each set's size, and test rows say what it keeps.

    The size's interval runs from where the dev band first touches the ratio to where it first clears it.
    """
    places = curve.groupby(KEYS, sort=False).indices
    columns = {name: curve[name].to_numpy() for name in curve.columns.difference(KEYS)}
    lines = []
    for line in summary.to_dict("records"):
        own = places[tuple(line[key] for key in KEYS)]
        enough = threshold(line["dev_base_rate"], line["dev_full_accuracy"], retention)
        size = first_reaching(columns["dev_accuracy"][own], enough) if line["has_signal"] else None
        line |= {name: columns[source][own[size - 1]] if size else np.nan for name, source in _AT_SIZE.items()}
        line["cfs_size_low"] = first_reaching(columns["dev_gain_high"][own], retention - 1e-9)
        line["cfs_size_high"] = first_reaching(columns["dev_gain_low"][own], retention - 1e-9)
        lines.append(line | {"status": status_of(line["has_signal"], size), "cfs_size": size})
    table = pd.DataFrame(lines).assign(retention=retention).astype(dict.fromkeys(_SIZES, "Int64"))
    return table[[*_FIRST, *table.columns.drop(_FIRST)]]


def leaderboard(fits: pd.DataFrame, test_groups: Mapping[str, np.ndarray | None], *, seed: int) -> pd.DataFrame:
    """Each task's encoders and layers, ranked on dev, with each one's gap to the leader on the same test rows.

    A gap is trusted only if its interval, widened for the number of comparisons (Bonferroni), leaves out zero.
    """
    from scipy.special import ndtri

    parts = []
    for task, lines in fits.groupby("task", sort=False):
        ranked = lines.sort_values("dev_full_accuracy", ascending=False, kind="stable")
        count = int(ranked["test_rows"].iloc[0])
        hits = np.array([np.unpackbits(np.frombuffer(bits, np.uint8), count=count) for bits in ranked["hits"]], float)
        gap = (hits - hits[0]).mean(axis=1)
        spread = bootstrap_means(hits - hits[0], test_groups[task], seed=seed).std(axis=0)
        half = ndtri(1 - 0.025 / max(len(ranked) - 1, 1)) * spread
        shown = ["dev_full_accuracy", "base_rate", "full_accuracy", "full_accuracy_low", "full_accuracy_high"]
        parts.append(
            ranked[[*KEYS, *shown]].assign(
                rank=ranked["dev_full_accuracy"].rank(ascending=False, method="min").astype(int),
                gap=gap,
                gap_low=gap - half,
                gap_high=gap + half,
                too_close=np.abs(gap) <= half,
            )
        )
    return pd.concat(parts, ignore_index=True)
