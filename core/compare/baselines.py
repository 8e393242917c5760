"""The baselines that an encoder has to beat: the base rate, and a linear model on TF-IDF of unigrams and bigrams."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables, TaskJob
from core.compare.label_curve import label_curve
from core.compare.spec import BASE_RATE, TF_IDF, CompareOptions
from core.compare.speed import texts_per_second
from core.compare.summary import score_row
from core.costs import Work
from core.density.predictions import in_task_units, predictions_on_test, regression_metrics
from core.errors import InputError
from core.probes.features import Features
from core.probes.splits import label_codes, require_rows, unfeatured
from core.progress import report, step
from core.tasks import Task

# In scripts that put no spaces between words, a character stands for a word.
_WORD = "[^\\W\u0e00-\u0eff\u3040-\u9fff]+|\\S"
_MOST_FEATURES = 50_000
_PASSES_A_CLASS = 6000
_C_GRID = (0.3, 3.0, 30.0, 300.0)
_RIDGE_GRID = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


class TfIdf:
    """A linear model on TF-IDF, fitted on the rows that `is_train` marks, with C chosen on the validation set `dev`."""

    def __init__(self, task: Task, is_train: np.ndarray, dev: Features) -> None:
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
        for fitted in _path(train, label_codes(task)[is_train], dev):
            logits = _logits(held, *fitted)
            tried.append((dev.scores(logits).mean(), -dev.means_and_loss(logits)[1], fitted))
        self.dev_score, _, self._fitted = max(tried, key=lambda each: each[:2])

    def features(self, rows: pd.DataFrame) -> Any:
        """Return the sparse features of some rows.

        A pair gives u, v, |u - v| and u * v as for a probe, and its cosine.
        """
        from scipy import sparse

        sides = [self._vectorizer.transform(texts) for texts in _sides(rows)]
        if len(sides) == 1:
            return sides[0]
        u, v = sides
        return sparse.hstack([u, v, abs(u - v), u.multiply(v), u.multiply(v).sum(axis=1).reshape(-1, 1)], "csr")

    def logits(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the logits of some rows, as (classes, rows)."""
        return _logits(self.features(rows), *self._fitted)


def _logits(features: Any, weights: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    return (features @ weights.T + intercepts).T


def _path(features: Any, labels: np.ndarray, dev: Features) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield weights of (outputs, features) and intercepts, for each C."""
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
    """Yield a logistic regression's weights and intercepts for each C. An absent class gets a very low logit."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(class_weight="balanced" if is_balanced else None, max_iter=1000, warm_start=True)
    for C in _C_GRID:
        weights, intercepts = np.zeros((classes, features.shape[1])), np.full(classes, -1e3)
        seen = np.unique(labels)
        intercepts[seen] = 0
        if len(seen) > 1:
            model.set_params(C=C).fit(features, labels)
            # With two classes, scikit-learn keeps the second one's logit alone.
            weights[seen[-len(model.coef_) :]], intercepts[seen[-len(model.coef_) :]] = model.coef_, model.intercept_
        yield weights, intercepts


def _sides(rows: pd.DataFrame) -> list[list[str]]:
    """Return a list of texts for each side of the rows. For words in sentences, those are the words alone."""
    if "start" in rows:
        return [[text[start:end] for text, start, end in rows[["text", "start", "end"]].itertuples(index=False)]]
    return [rows[side].tolist() for side in ("text", "text_b") if side in rows]


def work(job: TaskJob) -> Work:
    """Count the work of `compute`."""
    task = job.load()
    characters = task.rows.filter(["text", "text_b"]).map(len).to_numpy().sum()
    passes = _PASSES_A_CLASS * (3 + len(task.classes)) * (2 if task.is_pair else 1)
    return Work(seconds=1, elements=float(characters * passes))


def compute(job: TaskJob, options: CompareOptions) -> Tables:
    """Score the base rate and, for a task with texts, TF-IDF with its speed, predictions and learning curve."""
    task = job.load()
    require_rows(task)
    dev, test = (unfeatured(task, split, options.scoring(task)) for split in ("dev", "test"))
    base = score_row(task, dev.base_scores.mean(), test.base_scores, test).assign(score_low=np.nan, score_high=np.nan)
    names = {"task": task.name, "layer": pd.NA}
    if task.vectors is not None:
        return {"fits": base.assign(**names, encoder=BASE_RATE).astype({"layer": "Int64"})}

    report(0, "Fitting TF-IDF")
    model, test_rows = TfIdf(task, task.in_split("train"), dev), task.rows[task.in_split("test")]
    logits = model.logits(test_rows)
    scores = test.scores(logits)
    with step(0.3, 0.3):
        speed = texts_per_second(model.features, task, TF_IDF)
    tables = {
        "fits": score_row(task, model.dev_score, scores, test).assign(
            texts_per_second=speed, device="cpu", **regression_metrics("", test, logits)
        ),
        "predictions": predictions_on_test(task, in_task_units(task, logits)),
    }

    def scores_with(used: np.ndarray) -> np.ndarray:
        return test.scores(TfIdf(task, used & task.in_split("train"), dev).logits(test_rows))

    if options.label_curve:
        with step(0.3, 1):
            tables["label_curve"] = label_curve(task, scores_with, scores, test, seed=job.seed)
    tables = {name: table.assign(encoder=TF_IDF) for name, table in tables.items()}
    tables["fits"] = pd.concat([tables["fits"], base.assign(encoder=BASE_RATE)], ignore_index=True)
    return {name: table.assign(**names).astype({"layer": "Int64"}) for name, table in tables.items()}
