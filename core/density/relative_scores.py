"""A curve's scores as shares of the full probe's, with paired intervals."""

import numpy as np
import pandas as pd

from core.probes.features import Features
from core.probes.metrics import lowest
from core.probes.statistics import bootstrap_means, interval

# A share of a gain that may be smaller than this has no bounds.
_SMALLEST_GAIN = 1e-3


def relative_scores(
    outcomes: np.ndarray,
    full_scores: np.ndarray,
    rows: Features,
    *,
    seed: int,
    has_signal: bool,
    ends_in_full: bool = False,
) -> pd.DataFrame:
    """Return each step's accuracy, score, ratio to the full probe and retained gain, with intervals.

    The ratio is score / full, and the retained gain is (score - base) / (full - base).

    Args:
        outcomes: The steps' hits and row values, as (steps, 2, rows).
        full_scores: The full probe's row values.
        rows: The test rows or the validation set.
        seed: Seeds the bootstrap.
        has_signal: Without signal the retained gain is NaN.
        ends_in_full: Whether the last step is the full probe itself, and so cannot differ from it.
    """
    series = np.vstack([outcomes[:, 0], outcomes[:, 1], full_scores, rows.base_scores])
    resampled, steps = bootstrap_means(series, rows.groups, seed=seed), len(outcomes)
    if rows.metric != "accuracy":
        # A class of a few rows weighs much, and may happen to hold no mistake, or none that the full probe avoids.
        shared, separate = np.random.default_rng(seed).normal(0, rows.unseen_variance**0.5, (2, len(resampled), 1))
        resampled[:, steps:-1] += shared
        last_smaller_set = steps - 1 if ends_in_full else steps
        resampled[:, steps : steps + last_smaller_set] += separate
    means = np.vstack([series.mean(axis=1), resampled.clip(lowest(rows.metric), 1)])
    (accuracy, score), full, base = np.hsplit(means[:, :-2], 2), means[:, -2:-1], means[:, -1:]
    gain = (score - base) / np.maximum(full - base, _SMALLEST_GAIN)
    values = {
        "accuracy": accuracy,
        "score": score,
        "ratio": score / np.maximum(full, _SMALLEST_GAIN),
        "gain": gain if has_signal and full[0, 0] - base[0, 0] >= _SMALLEST_GAIN else np.full_like(gain, np.nan),
    }
    columns = {}
    for name, value in values.items():
        columns[name], (columns[f"{name}_low"], columns[f"{name}_high"]) = value[0], interval(value[1:])
    if np.isfinite(columns["gain"]).all() and interval(full[1:] - base[1:])[0] < _SMALLEST_GAIN:
        columns["gain_low"], columns["gain_high"] = np.full((2, len(outcomes)), [[-np.inf], [np.inf]])
    return pd.DataFrame(columns).rename(columns={"accuracy": "test_accuracy", "score": "test_score"})
