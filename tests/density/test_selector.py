import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from core.density import CondensedFeatureSelector
from core.errors import InputError


def arrays(task):
    return task.vectors, task.rows["label"].to_numpy(dtype=str)


def test_it_passes_scikit_learns_checks():
    outcomes = check_estimator(CondensedFeatureSelector(), on_skip=None)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 30


@given(seed=st.integers(0, 10_000))
def test_planted_dimensions_come_back_in_order_of_strength_at_any_scale(planted, seed):
    rng = np.random.default_rng(seed)
    places = rng.permutation(30)[:3].tolist()
    X, y = arrays(planted(dict(zip(places, [4, -2, 1], strict=True)), seed=seed))
    X = X * 10.0 ** rng.uniform(-1.5, 1.5, 30) + rng.uniform(-5, 5, 30)
    assert CondensedFeatureSelector(3).fit(X, y).order_.tolist() == places


def test_a_copy_and_a_constant_are_passed_over(planted):
    X, y = arrays(planted({4: 3, 9: 1}))
    X[:, 5], X[:, 0] = X[:, 4], 7
    selector = CondensedFeatureSelector(2).fit(X, y)
    assert selector.order_[0] in (4, 5)
    assert selector.order_[1] == 9
    assert selector.dead_.tolist() == [0]
    np.testing.assert_array_equal(selector.transform(X), X[:, sorted(selector.order_)])


def test_the_whole_path_is_kept(planted):
    X, y = arrays(planted({4: 3, 9: 2, 1: 1}))
    selector = CondensedFeatureSelector(3).fit(X, y)
    for k in 1, 2, 3:
        columns = X[:, selector.order_[:k]]
        expected = LogisticRegression().fit(columns, y).score(columns, y)
        assert selector.train_accuracy_[k - 1] == pytest.approx(expected, abs=0.003)
        assert selector.coef_path_[k - 1].shape == (2, k)


def test_77_classes():
    rng = np.random.default_rng(0)
    y, X = np.arange(2310) % 77, rng.standard_normal((2310, 40))
    X[:, 10:15] += 2 * rng.standard_normal((77, 5))[y]
    assert sorted(CondensedFeatureSelector(5).fit(X, y).order_) == [10, 11, 12, 13, 14]


@pytest.mark.parametrize("pair_model", ["products", "bilinear"])
def test_a_pair_gets_its_dimension_on_both_sides(pair_model):
    u, v = np.random.default_rng(0).standard_normal((2, 1500, 12))
    selector = CondensedFeatureSelector(2, pair_model=pair_model).fit(
        np.hstack([u, v]), 2 * u[:, 7] * v[:, 7] > u[:, 2] * v[:, 2]
    )
    assert selector.order_.tolist() == [7, 2]
    assert selector.get_support(indices=True).tolist() == [2, 7, 14, 19]


@pytest.mark.parametrize("classes", [2, 3])
def test_the_published_preset_picks_what_scikit_learn_picks(classes):
    rng = np.random.default_rng(classes)
    X = rng.standard_normal((400, 7))
    y = (X @ rng.standard_normal((7, classes)) + rng.gumbel(size=(400, classes))).argmax(axis=1)
    order = CondensedFeatureSelector(3, preset="published", cv=3).fit(X, y).order_
    for k in 1, 2, 3:
        peer = SequentialFeatureSelector(LogisticRegression(tol=1e-8), n_features_to_select=k, cv=3).fit(X, y)
        assert sorted(order[:k]) == peer.get_support(indices=True).tolist()


@pytest.mark.parametrize(
    ("strengths", "status", "picked"),
    [({3: 5}, "reached", 1), (dict.fromkeys(range(20), 1), "not_reached", 2), ({}, "no_signal", 0)],
)
def test_it_stops_at_the_retention_ratio_or_says_why_not(planted, strengths, status, picked):
    selector = CondensedFeatureSelector(2, retention=0.8).fit(*arrays(planted(strengths)))
    assert (selector.status_, len(selector.order_)) == (status, picked)


@pytest.mark.parametrize("options", [{"n_features": 0}, {"retention": 1.5}, {"preset": "fast"}, {"C": 0}])
def test_a_bad_option_is_named(planted, options):
    with pytest.raises(InputError, match=next(iter(options))):
        CondensedFeatureSelector(**options).fit(*arrays(planted({})))


def test_repeated_noise_is_no_signal(planted):
    X, y = arrays(planted({}, rows=60, width=40))
    selector = CondensedFeatureSelector(2, retention=0.8).fit(X.repeat(10, axis=0), y.repeat(10))
    assert selector.status_ == "no_signal"
