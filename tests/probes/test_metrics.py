from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as peer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from core.density import summary
from core.density.relative_scores import relative_scores
from core.probes import logistic
from core.probes.components import principal_axes, rotated
from core.probes.features import Features, Scaler
from core.probes.full_probe import fit_full, has_signal
from core.probes.losses import loss_for
from core.probes.metrics import base_scores, row_scores, score_interval
from core.probes.splits import Scoring, prepare

PEERS = {
    "accuracy": lambda y, logits: peer.accuracy_score(y, logits.argmax(axis=0)),
    "balanced_accuracy": lambda y, logits: peer.balanced_accuracy_score(y, logits.argmax(axis=0)),
    "macro_f1": lambda y, logits: peer.f1_score(y, logits.argmax(axis=0), average="macro"),
    "auroc": lambda y, logits: peer.roc_auc_score(y, logits[1] - logits[0]),
}


def answered(rng, classes, rows):
    y = np.append(np.arange(classes), rng.choice(classes, rows - classes, p=(p := 0.3 ** np.arange(classes)) / p.sum()))
    return (rng.standard_normal((classes, rows)) + 1.5 * (y == np.arange(classes)[:, None])).round(1), y


@given(seed=st.integers(0, 10_000), classes=st.integers(2, 5), metric=st.sampled_from(list(PEERS)))
def test_the_mean_of_the_rows_is_scikit_learns_score(seed, classes, metric):
    logits, y = answered(np.random.default_rng(seed), 2 if metric == "auroc" else classes, 60)
    assert row_scores(metric, logits, y).mean() == pytest.approx(PEERS[metric](y, logits))


@pytest.mark.parametrize("metric", PEERS)
def test_the_rows_vary_as_the_score_does_between_samples(metric):
    rng = np.random.default_rng(0)
    samples = np.array([row_scores(metric, *answered(rng, 2 if metric == "auroc" else 3, 500)) for _ in range(400)])
    assert samples.std(axis=1).mean() / 500**0.5 == pytest.approx(samples.mean(axis=1).std(), rel=0.12)


def test_no_guess_beats_the_base_of_macro_f1():
    rng = np.random.default_rng(0)
    y = (rng.random(20_000) < 0.2).astype(int)
    best = max(peer.f1_score(y, rng.random(20_000) < rate, average="macro") for rate in np.linspace(0, 1, 11))
    assert base_scores("macro_f1", y).mean() == pytest.approx(best, abs=0.01)


def test_a_rare_class_without_a_mistake_still_leaves_doubt():
    y = np.repeat([0, 1], [500, 5])
    assert score_interval("balanced_accuracy", np.ones(505), y)[0] < 0.85


@given(seed=st.integers(0, 10_000), classes=st.integers(2, 4))
def test_class_weights_agree_with_scikit_learn(seed, classes):
    logits, y = answered(np.random.default_rng(seed), classes, 300)
    rows = replace(Scaler().rows(logits.T, y, classes), is_balanced=True)
    X = rows.values[:, 0].T.astype(float)
    expected = LogisticRegression(C=0.1, class_weight="balanced", tol=1e-9).fit(X, y).predict_proba(X)
    found = logistic.fit(rows.design(), rows, C=0.1, tolerance=1e-8).logits(rows.design())
    np.testing.assert_allclose(loss_for(y).means(found).T, expected, atol=5e-3)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "macro_f1", "auroc"])
def test_a_rare_random_label_seldom_passes_for_signal(planted, metric):
    def passes(seed, strength):
        task = planted({}, rows=500, width=10, seed=seed)
        is_rare = strength * task.vectors[:, 0] + np.random.default_rng(seed + 99).standard_normal(500)
        task = replace(task, rows=task.rows.assign(label=(is_rare > np.quantile(is_rare, 0.92)).astype(str)))
        splits = prepare(task, task.vectors, scoring=Scoring(metric, True))
        return has_signal(fit_full(splits.train, splits.dev), splits.train, splits.dev)

    assert sum(passes(seed, 0) for seed in range(40)) <= 1
    assert all(passes(seed, 2) for seed in range(3))


def test_wide_vectors_are_rotated_and_reduced_without_a_square_matrix():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 1500), dtype=np.float32) * np.append([40, 25, 15], np.ones(1497)).astype(np.float32)
    turned = rotated(X, rng)
    np.testing.assert_allclose(turned @ turned.T, X @ X.T, atol=0.05)
    # In a random basis, the largest of 1,500 squared coordinates of a unit vector is about 2 ln(1500) / 1500.
    assert np.square(rotated(np.eye(5, 1500, dtype=np.float32), rng)).max() < 0.015
    overlaps = PCA(3, svd_solver="full").fit(X).components_ @ principal_axes(X, 3)
    np.testing.assert_allclose(np.abs(overlaps), np.eye(3), atol=1e-3)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "macro_f1"])
def test_shares_and_gaps_cover_the_truth_when_a_class_has_seven_rows(metric):
    rng = np.random.default_rng(0)

    def scores_of(labels):
        """The full probe finds 95% of the rare class, and the smaller one 80%."""
        luck, alarms = rng.random((2, len(labels)))
        answers = (np.where(labels, luck < recall, alarms < 0.01) for recall in (0.95, 0.8))
        return [row_scores(metric, np.array([~each, each], dtype=float), labels) for each in answers]

    labels = (np.arange(100) < 7).astype(int)
    full, small = (each.mean() for each in scores_of(np.tile(labels, 5000)))
    rows, gains, gaps = Features(np.zeros((1, 1, 100)), labels, 2, metric=metric), [], []
    for seed in range(100):
        both = scores_of(labels)
        band = relative_scores(np.array([[both[1], both[1]]]), both[0], rows, seed=seed, has_signal=True).iloc[0]
        gains.append(band["gain_low"] <= (small - 0.5) / (full - 0.5) <= band["gain_high"])
        probes = pd.DataFrame({"row_scores": [each.tobytes() for each in both], "metric": metric})
        gap = summary.gaps_to_first(probes, summary.TestRows(labels, None), seed=seed).iloc[1]
        gaps.append(gap["gap_low"] <= small - full <= gap["gap_high"])
    assert min(np.mean(gains), np.mean(gaps)) >= 0.93


def test_there_are_no_more_components_than_the_rows_span():
    assert principal_axes(np.random.default_rng(0).standard_normal((6, 20)), 16).shape == (20, 5)
