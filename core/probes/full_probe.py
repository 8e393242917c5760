"""The probe on all dimensions: the reference that every relative figure is divided by."""

from dataclasses import dataclass

import numpy as np

from core.probes import logistic
from core.probes.features import Rows
from core.probes.statistics import sign_test

C_GRID = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
# Strict, because C was chosen on the same rows and there are two chances to pass.
_SIGNAL_LEVEL = 0.005
_SIGNAL_FOLDS = 3


@dataclass(frozen=True)
class FullProbe:
    probe: logistic.Probe
    C: float
    dev_hits: np.ndarray


def fit_full(train: Rows, dev: Rows, *, C: float | None = None, dimensions: np.ndarray | None = None) -> FullProbe:
    """With no `C`, take the one with the best dev accuracy: a weak reference would inflate every curve."""
    design, dev_design = train.design(dimensions), dev.design(dimensions)
    tried: list[tuple[float, float, FullProbe]] = []
    probe = None
    for value in C_GRID if C is None else (C,):
        probe = logistic.fit(design, train, C=value, start=probe)
        logits = probe.logits(dev_design)
        hits = logits.argmax(axis=0) == dev.labels
        tried.append((hits.mean(), -logistic.softmax_loss(logits, dev.labels)[1], FullProbe(probe, value, hits)))
        # Two values in a row that help neither accuracy nor loss: weaker penalties only overfit more.
        scores = np.array([entry[:2] for entry in tried])
        if scores.argmax(axis=0).max() < len(tried) - 2:
            break
    return max(tried, key=lambda entry: entry[:2])[2]


def has_signal(full: FullProbe, train: Rows, dev: Rows) -> bool:
    """Whether the probe clearly beats the base rate on rows that it was not fitted to. No test row is read.

    A small dev split can hide a real gain, so cross-validated training rows are added where it is inconclusive.
    """
    if full.dev_hits.mean() <= dev.majority_hits.mean():
        return False
    leads = [_lead(full.dev_hits, dev.majority_hits, dev.groups)]
    if sign_test(leads[0] > 0, leads[0] < 0) < _SIGNAL_LEVEL:
        return True
    # Equal vectors go to one fold, or remembering duplicates would pass for signal. So do the words of a sentence.
    identity = np.unique(train.values.sum(axis=(0, 1)) if train.groups is None else train.groups, return_inverse=True)[
        1
    ]
    folds = np.random.default_rng(0).permutation(identity.max() + 1)[identity] % _SIGNAL_FOLDS
    for fold in np.unique(folds) if folds.max() > 0 else ():
        fitted, held = train.take(np.flatnonzero(folds != fold)), train.take(np.flatnonzero(folds == fold))
        hits = logistic.fit(fitted.design(), fitted, C=full.C).hits(held)
        leads.append(_lead(hits, train.majority_hits[folds == fold], held.groups))
    lead = np.concatenate(leads)
    return sign_test(lead > 0, lead < 0) < _SIGNAL_LEVEL


def _lead(hits: np.ndarray, majority_hits: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """How many more the probe gets right, for each row or each group of rows."""
    lead = hits.astype(int) - majority_hits
    return lead if groups is None else np.bincount(groups, lead)
