"""A linear probe's answer for every point of a map, each from a probe that was not fitted on that row."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from core.density.predictions import answers, in_task_units
from core.explore.rows import Points
from core.probes import logistic
from core.probes.features import Features
from core.probes.full_probe import FullProbe, fit_full, signal_p
from core.probes.splits import Scoring, Splits, label_type_of, prepare
from core.tasks import Task

FOLDS = 5


@dataclass(frozen=True)
class Fitted:
    """A probe on all dimensions, with the leak-free task and the features that it was fitted on."""

    task: Task
    splits: Splits
    full: FullProbe

    @classmethod
    def on(cls, task: Task, vectors: np.ndarray, scoring: Scoring, C: float | None = None) -> "Fitted":
        """Fit the probe on the training rows. Without `C`, that is chosen on the validation set."""
        splits = prepare(task, vectors, scoring=scoring)
        return cls(task, splits, fit_full(splits.train, splits.dev, C=C))

    def features(self, vectors: np.ndarray) -> Features:
        """Scale any vectors as the training vectors were."""
        return self.splits.scaler.rows(vectors, np.zeros(len(vectors), dtype=int), self.splits.train.classes)

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        """Return the probe's logits for any vectors, as (outputs, rows)."""
        return self.full.probe.logits(self.features(vectors).design())

    def scores(self) -> dict[str, Any]:
        """Return the probe's validation score, its test score with the interval, and the p-value of its signal."""
        train, dev, test = self.splits.train, self.splits.dev, self.splits.test
        on_test = self.full.probe.scores(test)
        low, high = test.interval(on_test)
        return {
            "metric": test.metric,
            "is_balanced": train.is_balanced,
            "C": self.full.C,
            "dev_score": self.full.dev_scores.mean(),
            "score": on_test.mean(),
            "score_low": low,
            "score_high": high,
            "base_rate": test.base_scores.mean(),
            "test_rows": len(test),
            "signal_p": signal_p(self.full, train, dev),
        }


def out_of_fold_logits(train: Features, C: float, seed: int) -> np.ndarray:
    """Return each training row's logits from a probe on the other folds. Related rows stay in one fold."""
    groups = np.arange(len(train)) if train.groups is None else np.unique(train.groups, return_inverse=True)[1]
    folds = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % FOLDS
    logits = np.zeros((train.classes, len(train)), dtype=np.float32)
    for fold in np.unique(folds) if groups.max() else ():
        others, held_out = train.take(np.flatnonzero(folds != fold)), train.take(np.flatnonzero(folds == fold))
        logits[:, folds == fold] = logistic.fit(others.design(), others, C=C).logits(held_out.design())
    return logits


def predictions(points: Points, vectors: np.ndarray, fitted: Fitted, seed: int) -> pd.DataFrame:
    """Return `predicted`, `probability` and `is_mistake` for each point, or `predicted_score` and `error` for scores.

    A training row's answer is cross-validated, since a probe gets its own rows right far too often.
    """
    task = points.task
    logits = fitted.logits(vectors)
    is_fitted_on = task.in_split("train") & points.is_leak_free
    logits[:, is_fitted_on] = out_of_fold_logits(fitted.splits.train, fitted.full.C, seed)
    table = answers(in_task_units(fitted.task, logits), fitted.task.classes, label_type_of(task))
    if task.is_regression:
        scores = table["predicted"].to_numpy()
        return pd.DataFrame({"predicted_score": scores, "error": scores - task.rows["label"].to_numpy()})
    if task.is_multilabel:
        is_mistake = _as_sets(table["predicted_set"]) != _as_sets(task.rows["label_set"])
    else:
        is_mistake = table["predicted"].to_numpy() != task.rows["label"].to_numpy()
    return table[["predicted", "probability"]].assign(is_mistake=pd.array(is_mistake, dtype="boolean"))


def _as_sets(lists: pd.Series) -> np.ndarray:
    return lists.map(json.loads).map(frozenset).to_numpy()
