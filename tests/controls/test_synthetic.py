import numpy as np
import pytest
from scipy.stats import entropy

from benchmarks.studies.known_loss import decomposition

NOISES = [0, 0.4, 1]
TRUE_INFORMATION = [2 - entropy([1 - 0.75 * noise, *[noise / 4] * 3], base=2) for noise in NOISES]


def test_the_identities_hold_for_a_badly_overfitted_probe():
    terms = decomposition(width=64, train_rows=100, early_stopping=False, noises=NOISES)
    np.testing.assert_allclose(terms["mutual_information"], TRUE_INFORMATION, atol=1e-12)
    np.testing.assert_allclose(terms["cross_entropy"], terms.eval("label_entropy - mutual_information + kl"))
    np.testing.assert_allclose(terms["t_ent_error"], terms.eval("control_task_kl - kl"), atol=1e-9)
    np.testing.assert_allclose(terms["information_gain_error"], terms.eval("control_function_kl - kl"), atol=1e-9)
    assert (terms["mi_bound"] < terms["mutual_information"]).all()
    assert terms["information_gain_error"][0] > 1


def test_information_gain_approaches_the_truth_given_rows_and_capacity():
    terms = decomposition(width=16, train_rows=10_000, early_stopping=True, noises=NOISES)
    np.testing.assert_allclose(terms["information_gain"], TRUE_INFORMATION, atol=0.05)
    np.testing.assert_allclose(terms["t_ent"], TRUE_INFORMATION, atol=0.05)


def test_a_linear_probe_misses_the_xor_bit():
    terms = decomposition(width=0, train_rows=10_000, early_stopping=True, noises=[0])
    assert terms["kl"].item() == pytest.approx(1, abs=0.15)
