"""The probe on all dimensions: the reference that every relative figure is divided by."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from core.probes import logistic
from core.probes.features import Rows
from core.probes.metrics import base_scores, permutation_p, row_scores
from core.probes.statistics import group_sums, sign_test

C_GRID = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
# Strict, because C was chosen on the same rows and there are two chances to pass.
_SIGNAL_LEVEL, _SIGNAL_Z = 0.005, 2.576
_SIGNAL_FOLDS = 3


@dataclass(frozen=True)
class FullProbe:
    probe: logistic.Probe
    C: float
    dev_scores: np.ndarray


def fit_full(train: Rows, dev: Rows, *, C: float | None = None, dimensions: np.ndarray | None = None) -> FullProbe:
    """With no `C`, take the one with the best dev score: a weak reference would inflate every curve."""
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


def has_signal(full: FullProbe, train: Rows, dev: Rows) -> bool:
    """Whether the probe clearly beats the base rate on rows that it was not fitted to. No test row is read.

    A small dev split can hide a real gain, so cross-validated training rows are added where it is inconclusive.
    """
    if full.dev_scores.mean() <= dev.base_scores.mean() + 1e-12:
        return False
    parts = [(full.probe.logits(dev.design()), dev, dev.base_scores)]
    return _is_clear(parts) or _is_clear([*parts, *_cross_validated(train, full.C)])


_Answered = tuple[np.ndarray, Rows, np.ndarray]
"""A probe's logits on rows that it was not fitted to, those rows, and their base scores."""


def _cross_validated(train: Rows, C: float) -> Iterator[_Answered]:
    # Equal vectors go to one fold, or remembering duplicates would pass for signal. So do the words of a sentence.
    alike = train.values.sum(axis=(0, 1)) if train.groups is None else train.groups
    identity = np.unique(alike, return_inverse=True)[1]
    folds = np.random.default_rng(0).permutation(identity.max() + 1)[identity] % _SIGNAL_FOLDS
    for fold in np.unique(folds) if folds.max() > 0 else ():
        fitted, held = train.take(np.flatnonzero(folds != fold)), train.take(np.flatnonzero(folds == fold))
        probe = logistic.fit(fitted.design(), fitted, C=C)
        yield probe.logits(held.design()), held, train.base_scores[folds == fold]


def _is_clear(parts: list[_Answered]) -> bool:
    rows = [rows for _, rows, _ in parts]
    metric, logits = rows[0].metric, np.hstack([logits for logits, _, _ in parts])
    labels = np.concatenate([each.labels for each in rows])
    base = np.concatenate([base for _, _, base in parts]) if metric == "accuracy" else base_scores(metric, labels)
    lead = row_scores(metric, logits, labels) - base
    groups = None if rows[0].groups is None else np.concatenate([each.groups for each in rows])
    if metric == "accuracy":
        return sign_test(lead > 0, lead < 0, groups) < _SIGNAL_LEVEL
    # The standard error allows for rows that go together, and the permutations for classes with few rows.
    error = np.linalg.norm(group_sums(lead - lead.mean(), groups)) / len(lead)
    return bool(lead.mean() > _SIGNAL_Z * error) and permutation_p(metric, logits, labels, groups) < _SIGNAL_LEVEL
