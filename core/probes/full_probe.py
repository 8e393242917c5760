"""The probe on all dimensions: the reference for every relative score, and the test for signal."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core.probes import logistic
from core.probes.features import Features
from core.probes.metrics import PERMUTATIONS, base_scores, permutation_p, row_scores
from core.probes.statistics import group_sums, sign_test

C_GRID = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
# Strict, because C was chosen on the same rows and there are two chances to pass.
_SIGNAL_LEVEL, _SHARED_LEVEL = 0.005, 0.02
_CONCLUSIVE = 1e-5
_SIGNAL_FOLDS = 3


@dataclass(frozen=True)
class FullProbe:
    """A probe on all dimensions, with its inverse penalty and its row values on the validation set."""

    probe: logistic.Probe
    C: float
    dev_scores: np.ndarray


def fit_full(
    train: Features, dev: Features, *, C: float | None = None, dimensions: np.ndarray | None = None
) -> FullProbe:
    """Fit the probe on all dimensions, with the C that scores best on the validation set.

    A weak reference would inflate every curve, which is why C is tuned.

    Args:
        train: The rows to fit on.
        dev: The validation set.
        C: A fixed inverse penalty, in place of the search.
        dimensions: The dimensions to read, if not all.
    """
    design, dev_design = train.design(dimensions), dev.design(dimensions)
    tried: list[tuple[float, float, FullProbe]] = []
    probe = None
    for value in C_GRID if C is None else (C,):
        probe = logistic.fit(design, train, C=value, start=probe)
        logits = probe.logits(dev_design)
        scores, loss = dev.scores(logits), dev.means_and_loss(logits)[1]
        tried.append((round(scores.mean(), 12), -loss, FullProbe(probe, value, scores)))
        # Two values in a row that help neither the score nor the loss: weaker penalties only overfit more.
        if np.array([entry[:2] for entry in tried]).argmax(axis=0).max() < len(tried) - 2:
            break
    return max(tried, key=lambda entry: entry[:2])[2]


def has_signal(full: FullProbe, train: Features, dev: Features) -> bool:
    """Tell whether a probe that was not chosen among others clearly beats the base rate. No test row is read."""
    return signal_p(full, train, dev) < signal_level(1)


def signal_level(candidates: int) -> float:
    """Return the level that `signal_p` must be below, where a task is tried on this many encoders and layers.

    Beyond a few candidates they share one level (Bonferroni), or the luckiest of many would pass on noise.
    """
    return min(_SIGNAL_LEVEL, _SHARED_LEVEL / candidates)


def signal_p(full: FullProbe, train: Features, dev: Features) -> float:
    """Return the one-sided p-value for "the probe beats the base rate on rows that it was not fitted to".

    A small validation set can hide a real gain. So where it leans that way but is not conclusive, the test is repeated
    with cross-validated training rows added, and the smaller p-value counts.
    """
    if full.dev_scores.mean() <= dev.base_scores.mean() + 1e-12:
        return 1.0
    on_dev = _HeldOut(full.probe.logits(dev.design()), dev, dev.base_scores)
    p = _p_value([on_dev])
    return p if p < _CONCLUSIVE else min(p, _p_value([on_dev, *_cross_validated(train, full.C)]))


class _HeldOut(NamedTuple):
    """A probe's logits on rows that it was not fitted to, those rows, and their base scores."""

    logits: np.ndarray
    rows: Features
    base_scores: np.ndarray


def _cross_validated(train: Features, C: float) -> Iterator[_HeldOut]:
    """Yield each fold's logits. A group stays in one fold, or remembering its rows would pass for signal."""
    alike = train.values.sum(axis=(0, 1)) if train.groups is None else train.groups
    groups = np.unique(alike, return_inverse=True)[1]
    if groups.max() == 0:
        return
    folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % _SIGNAL_FOLDS
    for fold in np.unique(folds):
        fitted, held_out = train.take(np.flatnonzero(folds != fold)), train.take(np.flatnonzero(folds == fold))
        probe = logistic.fit(fitted.design(), fitted, C=C)
        yield _HeldOut(probe.logits(held_out.design()), held_out, train.base_scores[folds == fold])


def _p_value(parts: list[_HeldOut]) -> float:
    """Test the pooled held-out answers against the base rate.

    Accuracy takes a sign test. Any other metric takes the larger p-value of two tests: its standard error allows for
    groups of rows, and the permutations allow for classes with few rows.
    """
    from scipy.special import ndtr

    metric, logits = parts[0].rows.metric, np.hstack([part.logits for part in parts])
    labels = np.concatenate([part.rows.labels for part in parts])
    part_groups = [part.rows.groups for part in parts if part.rows.groups is not None]
    groups = np.concatenate(part_groups) if len(part_groups) == len(parts) else None
    scores = row_scores(metric, logits, labels)
    if metric == "accuracy":
        return sign_test(scores, np.concatenate([part.base_scores for part in parts]), groups)

    gains = scores - base_scores(metric, labels)
    error = np.linalg.norm(group_sums(gains - gains.mean(), groups)) / len(gains)
    by_error = float(ndtr(-gains.mean() / max(float(error), 1e-12)))
    if by_error >= _SIGNAL_LEVEL:
        return by_error
    by_permutation = permutation_p(metric, logits, labels, groups)
    # Where no permutation scored as high, that test cannot say how small the p-value is.
    return by_error if by_permutation <= 1 / (1 + PERMUTATIONS) else max(by_error, by_permutation)
