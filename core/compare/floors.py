"""What an encoder has to beat: the base rate, and a linear model on TF-IDF of words and pairs of words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables, TaskJob
from core.compare.label_curve import label_curve
from core.compare.spec import BASE_RATE, TF_IDF, CompareOptions
from core.compare.speed import texts_per_second
from core.compare.summary import fit_line
from core.density.predictions import both_metrics_of_scores, in_task_units, predictions_on_test
from core.errors import InputError
from core.probes.features import Rows
from core.probes.splits import label_codes, require_rows, unfeatured
from core.progress import report, step
from core.tasks import Task

# In scripts that put no spaces between words, a character stands for a word.
_WORD = "[^\\W\u0e00-\u0eff\u3040-\u9fff]+|\\S"
_MOST_FEATURES = 50_000
_C_GRID = (0.3, 3.0, 30.0, 300.0)
_RIDGE_GRID = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


class TfIdf:
    """It is fitted on the rows in `is_train`, and dev chooses its C."""

    def __init__(self, task: Task, is_train: np.ndarray, dev: Rows) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        terms = {"analyzer": "char_wb", "ngram_range": (1, 5)} if task.kind == "word" else {"token_pattern": _WORD}
        self._vectorizer = TfidfVectorizer(
            **{"ngram_range": (1, 2)} | terms, sublinear_tf=True, max_features=_MOST_FEATURES
        )
        if task.rows["label"][is_train].nunique() < 2:
            raise InputError("The training rows all have one label.")
        self._vectorizer.fit(np.concatenate(_sides(task.rows[is_train])))
        train, held = self.features(task.rows[is_train]), self.features(task.rows[task.in_split("dev")])
        tried = []
        for self._fitted in _path(train, label_codes(task)[is_train], dev):
            logits = self._logits(held)
            tried.append((dev.scores(logits).mean(), -dev.means_and_loss(logits)[1], self._fitted))
        self.dev_score, _, self._fitted = max(tried, key=lambda each: each[:2])

    def features(self, rows: pd.DataFrame) -> Any:
        """A pair gives u, v, |u - v| and u * v as for a probe, and its cosine."""
        from scipy import sparse

        u, *others = map(self._vectorizer.transform, _sides(rows))
        for v in others:
            return sparse.hstack([u, v, abs(u - v), u.multiply(v), u.multiply(v).sum(axis=1).reshape(-1, 1)], "csr")
        return u

    def logits(self, rows: pd.DataFrame) -> np.ndarray:
        """The shape is (classes, rows)."""
        return self._logits(self.features(rows))

    def _logits(self, features: Any) -> np.ndarray:
        weights, intercepts = self._fitted
        return (features @ weights.T + intercepts).T


def _path(features: Any, labels: np.ndarray, dev: Rows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Weights of (outputs, features) and intercepts, for each C."""
    from sklearn.linear_model import Ridge

    if labels.ndim == 2:
        paths = [_logistic_path(features, each.astype(int), 2, dev.is_balanced) for each in labels.T]
        for fits in zip(*paths, strict=True):
            yield np.array([w[1] - w[0] for w, _ in fits]), np.array([b[1] - b[0] for _, b in fits])
    elif labels.dtype.kind == "f":
        for C in _RIDGE_GRID:
            model = Ridge(1 / C).fit(features, labels)
            yield model.coef_[None], np.array([model.intercept_])
    else:
        yield from _logistic_path(features, labels, dev.classes, dev.is_balanced)


def _logistic_path(
    features: Any, labels: np.ndarray, classes: int, is_balanced: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(class_weight="balanced" if is_balanced else None, max_iter=1000, warm_start=True)
    for C in _C_GRID:
        weights, intercepts = np.zeros((classes, features.shape[1])), np.full(classes, -1e3)
        intercepts[seen := np.unique(labels)] = 0
        if len(seen) > 1:
            model.set_params(C=C).fit(features, labels)
            # With two classes, scikit-learn keeps the second one's logit alone.
            weights[seen[-len(model.coef_) :]], intercepts[seen[-len(model.coef_) :]] = model.coef_, model.intercept_
        yield weights, intercepts


def _sides(rows: pd.DataFrame) -> list[list[str]]:
    if "start" in rows:
        return [[text[start:end] for text, start, end in rows[["text", "start", "end"]].itertuples(index=False)]]
    return [rows[side].tolist() for side in ("text", "text_b") if side in rows]


def seconds(job: TaskJob) -> float:
    task = job.load()
    characters = task.rows.filter(["text", "text_b"]).map(len).to_numpy().sum()
    return float(1 + characters * (3 + len(task.classes)) * 3e-6 * (1 + task.is_pair))


def compute(job: TaskJob, options: CompareOptions) -> Tables:
    task = job.load()
    require_rows(task)
    dev, test = (unfeatured(task, split, options.scoring(task)) for split in ("dev", "test"))
    base = fit_line(task, dev.base_scores.mean(), test.base_scores, test).assign(score_low=np.nan, score_high=np.nan)
    names = {"task": task.name, "layer": pd.NA}
    if task.vectors is not None:
        return {"fits": base.assign(**names, encoder=BASE_RATE).astype({"layer": "Int64"})}

    report(0, "Fitting TF-IDF")
    model, test_rows = TfIdf(task, task.in_split("train"), dev), task.rows[task.in_split("test")]
    scores = test.scores(logits := model.logits(test_rows))
    with step(0.3, 0.3):
        speed = texts_per_second(model.features, task, TF_IDF)
    tables = {
        "fits": fit_line(task, model.dev_score, scores, test).assign(
            texts_per_second=speed, **both_metrics_of_scores("", test, logits)
        ),
        "predictions": predictions_on_test(task, in_task_units(task, logits)),
    }

    def scores_with(kept: np.ndarray) -> np.ndarray:
        return test.scores(TfIdf(task, kept & task.in_split("train"), dev).logits(test_rows))

    if options.label_curve:
        with step(0.3, 1):
            tables["label_curve"] = label_curve(task, scores_with, scores, test, seed=job.seed)
    tables = {name: table.assign(encoder=TF_IDF) for name, table in tables.items()}
    tables["fits"] = pd.concat([tables["fits"], base.assign(encoder=BASE_RATE)], ignore_index=True)
    return {name: table.assign(**names).astype({"layer": "Int64"}) for name, table in tables.items()}
