import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from core.probes import statistics
from core.probes.correlation import kendall, pearson, spearman
from core.probes.statistics import RESAMPLES, bootstrap_counts, bootstrap_means, jackknife_margin, with_interval

seeds = st.integers(0, 10**6)


@given(seeds)
def test_a_weighting_equals_scipy_on_the_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    columns, weightings = rng.integers(6, size=(4, 25)) / 2, rng.integers(4, size=(2, 25)).astype(np.float32)
    found = pearson(columns, weightings), spearman(columns, weightings), kendall(*columns[:2], weightings)
    for counts, r, rho, tau in zip(weightings, *found, strict=True):
        repeated = columns.repeat(counts.astype(int), axis=1)
        np.testing.assert_allclose(r, np.corrcoef(repeated), atol=1e-12)
        np.testing.assert_allclose(rho, stats.spearmanr(repeated.T).statistic, atol=1e-12)
        assert tau == pytest.approx(stats.kendalltau(*repeated[:2]).statistic)


def test_a_column_that_is_constant_in_a_resample_has_no_correlation():
    columns, counts = np.array([[9, 0.1, 0.1, 0.1], [1, 2, 3, 4]]), np.array([[0.0, 1, 1, 1], [1, 1, 1, 1]])
    for found in pearson(columns, counts)[:, 0, 1], spearman(columns, counts)[:, 0, 1], kendall(*columns, counts):
        assert np.isnan(found[0]) and found[1] < 0


def test_groups_are_drawn_whole_and_alike_in_blocks_of_any_size(monkeypatch):
    groups, values = np.array([2, 0, 0, 1, 2, 2, 3]), np.arange(7.0)
    counts = np.vstack(list(bootstrap_counts(7, groups, seed=3)))
    assert counts.shape == (RESAMPLES, 7) and (counts[:, [1, 3, 0, 6]].sum(axis=1) == 4).all()
    assert (counts[:, 0] == counts[:, 5]).all() and (counts[:, 1] == counts[:, 2]).all()
    assert bootstrap_means(values, groups, seed=3)[:, 0] == pytest.approx(counts @ values / counts.sum(axis=1))
    monkeypatch.setattr(statistics, "_BLOCK_CELLS", 50)
    assert (np.vstack(list(bootstrap_counts(7, groups, seed=3))) == counts).all()


def test_undefined_resamples_are_left_out_of_an_interval():
    found = with_interval("r", 50, np.append(np.arange(101.0), np.nan))
    assert found == pytest.approx({"r": 50, "r_low": 2.5, "r_high": 97.5})
    assert np.isnan(with_interval("r", 1, np.full(5, np.nan))["r_low"])


@given(seeds, st.integers(2, 30))
def test_the_jackknife_of_a_mean_is_students_interval(seed, count):
    values = np.random.default_rng(seed).normal(size=(count, 3))
    left_out = (values.sum(axis=0) - values) / (count - 1)
    expected = stats.ttest_1samp(values, 0).confidence_interval().high - values.mean(axis=0)
    assert jackknife_margin(left_out) == pytest.approx(expected)
