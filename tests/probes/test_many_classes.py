"""The solver on sparse features, and on more classes than are factored, against scikit-learn."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import encoderscope as es
from core.probes import logistic
from core.probes.features import Features
from core.probes.losses import MOST_CLASSES_FACTORED
from core.probes.sparse_logistic import logistic_path, merging_basis


def sparse_rows(seed, classes):
    """Return rows in which most features occur once or never, and one feature gives the class away now and then."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, 200, p=softmax(-0.3 * np.arange(classes)))
    values = rng.random((200, 600)) * (rng.random((200, 600)) < 0.006)
    values[np.arange(200), labels] += rng.random(200) < 0.6
    return sparse.csr_matrix(values), labels


@pytest.mark.parametrize("seed", range(3))
def test_merging_features_keeps_every_product_of_two_rows(seed):
    features, _ = sparse_rows(seed, 3)
    basis = merging_basis(features)
    merged = features @ basis
    assert basis.shape[1] < np.count_nonzero(features.getnnz(axis=0))
    np.testing.assert_allclose((basis.T @ basis).toarray(), np.eye(basis.shape[1]), atol=1e-6)
    np.testing.assert_allclose((merged @ merged.T).toarray(), (features @ features.T).toarray(), atol=1e-5)


@pytest.mark.parametrize(("classes", "is_balanced"), [(2, False), (2, True), (7, False), (7, True)])
def test_the_sparse_path_gives_scikit_learn_s_probabilities_on_new_rows(classes, is_balanced):
    (features, labels), (new, _), grid = sparse_rows(0, classes), sparse_rows(1, classes), (0.3, 3, 30)
    for C, (weights, intercepts) in zip(grid, logistic_path(features, labels, classes, is_balanced, grid), strict=True):
        peer = LogisticRegression(C=C, class_weight="balanced" if is_balanced else None, tol=1e-9, max_iter=2000)
        expected = peer.fit(features, labels).predict_proba(new)
        np.testing.assert_allclose(softmax(new @ weights.T + intercepts, axis=1), expected, atol=0.005)


@pytest.mark.parametrize("seen", [[0, 2], [1]])
def test_a_class_without_rows_is_never_predicted(seen):
    features, labels = sparse_rows(0, len(seen))
    ((weights, intercepts),) = logistic_path(features, np.array(seen)[labels], 3, False, [3])
    assert set((features @ weights.T + intercepts).argmax(axis=1)) == set(seen)


def test_many_classes_get_scikit_learn_s_probe_and_their_planted_dimensions():
    rng, classes = np.random.default_rng(0), MOST_CLASSES_FACTORED + 2
    labels = np.arange(10 * classes) % classes
    vectors = rng.standard_normal((len(labels), 6)).astype(np.float32)
    vectors[:, [1, 4]] += 5 * rng.standard_normal((classes, 2))[labels]
    scaled = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    rows = Features(np.ascontiguousarray(scaled.T[:, None]), labels, classes)
    found = softmax(logistic.fit(rows.design(), rows, C=1).logits(rows.design()), axis=0).T
    expected = LogisticRegression(tol=1e-7, max_iter=2000).fit(scaled, labels).predict_proba(scaled)
    np.testing.assert_allclose(found, expected, atol=0.005)
    assert set(es.CondensedFeatureSelector(n_features=2).fit(vectors, labels).order_) == {1, 4}
