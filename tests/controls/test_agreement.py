import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

from core.controls.findings import describe_agreement
from core.controls.summary import CRITERIA, RUN_COLUMNS, spearman_table


def probes(values):
    table = pd.DataFrame(values, columns=CRITERIA).assign(diverged=False, **dict.fromkeys(RUN_COLUMNS, 0))
    return table.assign(seed=table.index)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(20, 60))
def test_correlations_match_scipy_with_ties(seed, count):
    rng = np.random.default_rng(seed)
    values = rng.integers(6, size=(count, 4))
    expected = spearmanr(values).statistic[np.triu_indices(4, 1)]
    np.testing.assert_allclose(spearman_table(probes(values), seed=0)["spearman"], expected, atol=1e-12)


def test_checkpoints_of_one_run_do_not_narrow_the_interval():
    once = probes(np.random.default_rng(0).normal(size=(30, 4)))
    alone, repeated = (spearman_table(table, seed=0) for table in (once, pd.concat([once] * 10)))
    assert repeated[["probes", "runs"]].iloc[0].tolist() == [300, 30]
    np.testing.assert_allclose(repeated[["spearman_low", "spearman_high"]], alone[["spearman_low", "spearman_high"]])


@pytest.mark.parametrize(("shared", "verdict"), [(10, "about as well"), (0, "less well")])
def test_the_verdict_on_the_two_controls(shared, verdict):
    rng = np.random.default_rng(0)
    by_control = rng.normal(size=(200, 2)).repeat(2, axis=1)
    values = shared * rng.normal(size=(200, 1)) + by_control + 0.5 * rng.normal(size=(200, 4))
    assert verdict in describe_agreement(spearman_table(probes(values), seed=0))


def test_too_few_runs_or_a_constant_criterion_give_no_correlation():
    values = np.random.default_rng(0).normal(size=(30, 4))
    assert spearman_table(probes(values[:4]), seed=0).empty
    assert "not defined" in describe_agreement(spearman_table(probes(values).assign(selectivity=0.5), seed=0))
