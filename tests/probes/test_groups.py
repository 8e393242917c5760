"""Rows that repeat count once in every interval and test."""

import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.noise.data import noise_task
from core.probes.full_probe import fit_full, has_signal
from core.probes.metrics import permutation_p, unseen_variance
from core.probes.splits import Scoring, prepare
from core.probes.statistics import accuracy_interval, effective_rows, shuffled_by_group, sign_test

TENFOLD = np.arange(200).repeat(10)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy"])
def test_repeated_noise_has_no_signal_and_its_intervals_cover_chance(metric):
    signals = misses = 0
    for seed in range(40):
        task = noise_task(seed, "repeats", width=4)
        splits = prepare(task, task.vectors, scoring=Scoring(metric))
        full = fit_full(splits.train, splits.dev, C=1)
        low, high = splits.test.interval(full.probe.scores(splits.test))
        signals += has_signal(full, splits.train, splits.dev)
        misses += not low <= 0.5 <= high
    assert signals <= 1 and misses <= 4


def test_ten_copies_of_each_row_say_no_more_than_one():
    rng = np.random.default_rng(0)
    hits, others = rng.random((2, 200)) < [[0.7], [0.6]]
    expected = binomtest((hits & ~others).sum(), (hits != others).sum(), alternative="greater").pvalue
    assert sign_test(hits[TENFOLD], others[TENFOLD], TENFOLD) == pytest.approx(expected)
    expected = binomtest(hits.sum(), 200).proportion_ci(method="wilson")
    assert accuracy_interval(hits[TENFOLD], TENFOLD) == pytest.approx(tuple(expected))
    labels, logits = hits.astype(int), rng.standard_normal((2, 200))
    assert unseen_variance("macro_f1", labels[TENFOLD], TENFOLD) == unseen_variance("macro_f1", labels)
    repeated = permutation_p("macro_f1", logits[:, TENFOLD], labels[TENFOLD], TENFOLD)
    assert repeated == permutation_p("macro_f1", logits, labels)


def test_groups_whose_rows_are_independent_lose_little():
    assert effective_rows(np.random.default_rng(0).random(2000) < 0.7, TENFOLD) > 1500


def test_half_of_the_rows_is_half_of_the_groups():
    assert len(set(TENFOLD[shuffled_by_group(2000, TENFOLD, np.random.default_rng(0))[:1000]])) == 100
