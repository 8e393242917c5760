"""95% intervals on the test rows, by a bootstrap that draws related rows together."""

import numpy as np

from core.controls.baselines import metric_for
from core.probes.metrics import unseen_variance
from core.probes.statistics import Z95, accuracy_interval, bootstrap_means, interval, t95
from core.tasks.held_out import effective_groups

_MIN_UNITS = 4
Estimate = dict[str, float]
"""The columns `name`, `name_low` and `name_high`."""


class Bootstrap:
    """Resamples of one test set. Every series gets the same ones, so differences between series are paired.

    Args:
        labels: The real labels of the test rows.
        groups: A number that dependent rows share, or None.
        seed: The seed of the resamples.
    """

    def __init__(self, labels: np.ndarray, groups: np.ndarray | None, seed: int) -> None:
        self._groups, self._seed, self._metric = groups, seed, metric_for(labels)
        one_row_variance = unseen_variance(self._metric, labels, groups)
        self._min_score_margin = Z95 * np.sqrt(one_row_variance)
        units = len(labels) if groups is None else effective_groups(groups)
        if labels.ndim == 2:
            # Balanced accuracy averages a share of the rows with each label and one of those without. The smallest of
            # those sets decide its variance, so their size counts: 1 / sqrt(mean(1 / size²)).
            units = min(units, 1 / np.sqrt(2 * labels.shape[1] * one_row_variance))
        units = max(units, _MIN_UNITS)
        # Percentile intervals are too narrow on few units, so they are widened from the normal to Student's t.
        self._expansion = t95(units - 1) / Z95 * np.sqrt(units / (units - 1))

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of each series in (series, rows) on each resample, as (series, resamples)."""
        return bootstrap_means(values, self._groups, seed=self._seed).T.astype(np.float32)

    def estimate(self, name: str, value: float, resampled: np.ndarray, min_margin: float = 0.0) -> Estimate:
        """Return a value with the interval of its resamples. The interval reaches at least `min_margin` either way."""
        low, high = value + self._expansion * (interval(resampled) - value)
        return {name: value, f"{name}_low": min(low, value - min_margin), f"{name}_high": max(high, value + min_margin)}

    def score_gap(self, name: str, value: float, resampled: np.ndarray) -> Estimate:
        """Return a difference of scores with its interval.

        Resampling cannot show a mistake that no row happened to have, which is likely for a rare label. So the
        interval is at least as wide as one such row in each class would make it.
        """
        return self.estimate(name, value, resampled, self._min_score_margin)

    def score(self, name: str, row_values: np.ndarray, resampled: np.ndarray) -> Estimate:
        """Return the mean of the rows' values with its interval, which for plain accuracy is Wilson's."""
        value = float(row_values.mean(dtype=np.float64))
        if self._metric == "accuracy":
            low, high = accuracy_interval(row_values, self._groups)
            return {name: value, f"{name}_low": low, f"{name}_high": high}
        estimate = self.score_gap(name, value, resampled)
        return estimate | {f"{name}_high": min(estimate[f"{name}_high"], 1.0)}
