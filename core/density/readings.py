"""Accuracy, and its two relative readings, each with a paired bootstrap interval."""

import numpy as np
import pandas as pd

from core.probes.features import Rows
from core.probes.statistics import bootstrap_means, interval

# A share of a gain that may be smaller than this has no bounds.
_SMALLEST_GAIN = 1e-3


def readings(hits: np.ndarray, full_hits: np.ndarray, rows: Rows, *, seed: int, has_signal: bool) -> pd.DataFrame:
    """A line for each row of `hits`: accuracy, ratio to the full probe, and retained gain over the base rate."""
    series = np.vstack([hits, full_hits, rows.majority_hits])
    means = np.vstack([series.mean(axis=1, dtype=np.float64), bootstrap_means(series, rows.groups, seed=seed)])
    accuracy, full, base = means[:, :-2], means[:, -2:-1], means[:, -1:]
    gain = (accuracy - base) / np.maximum(full - base, _SMALLEST_GAIN)
    values = {
        "accuracy": accuracy,
        "ratio": accuracy / np.maximum(full, _SMALLEST_GAIN),
        "gain": gain if has_signal and full[0, 0] - base[0, 0] >= _SMALLEST_GAIN else np.full_like(gain, np.nan),
    }
    columns = {}
    for name, value in values.items():
        columns[name], (columns[f"{name}_low"], columns[f"{name}_high"]) = value[0], interval(value[1:])
    if np.isfinite(columns["gain"]).all() and interval(full[1:] - base[1:])[0] < _SMALLEST_GAIN:
        columns["gain_low"], columns["gain_high"] = np.full((2, len(hits)), [[-np.inf], [np.inf]])
    return pd.DataFrame(columns).rename(columns={"accuracy": "test_accuracy"})
