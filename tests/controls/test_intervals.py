"""Coverage of the intervals, for simulated probes whose true scores are known."""

import numpy as np
import pytest

from core.controls.intervals import Bootstrap
from core.probes.metrics import row_scores

TRIALS = 1000


def covers(estimate, truth):
    _, low, high = estimate.values()
    return low <= truth <= high


def coverage(draw, true_score, true_control):
    """Return how often the intervals of the score and of the selectivity hold the truth."""
    covered = []
    for seed in range(TRIALS):
        labels, groups, real, control = draw(np.random.default_rng(seed))
        bootstrap = Bootstrap(labels, groups, seed)
        resampled, resampled_control = bootstrap.means(np.array([real, control]))
        gap = bootstrap.score_gap("gap", real.mean() - control.mean(), resampled - resampled_control)
        score = bootstrap.score("score", real, resampled)
        covered.append([covers(score, true_score), covers(gap, true_score - true_control)])
    return np.mean(covered, axis=0)


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [1, 10])
def test_accuracy_and_selectivity_cover_with_repeated_rows(repeats):
    def draw(rng):
        groups = np.arange(40).repeat(repeats)
        return rng.integers(2, size=40)[groups], groups, *(1.0 * (rng.random(40) < p)[groups] for p in (0.85, 0.5))

    found = coverage(draw, 0.85, 0.5)
    assert (found >= 0.93).all() and (found <= 0.97).all(), found


@pytest.mark.slow
@pytest.mark.parametrize(("rarest", "recall"), [(0.08, 0.9), (0.03, 0.7)])
def test_several_labels_cover_without_being_too_wide(rarest, recall):
    def values(rng, labels, chance):
        is_right = rng.random(labels.shape) < chance
        return row_scores("balanced_accuracy", np.where(labels == is_right, 1.0, -1.0).T, labels)

    def draw(rng):
        labels, random_labels = rng.random((2, 200, 4)) < np.geomspace(rarest, 0.4, 4)
        return labels, None, values(rng, labels, recall), values(rng, random_labels, 0.5)

    found = coverage(draw, recall, 0.5)
    assert (found >= 0.93).all() and (found <= 0.97).all(), found


def test_a_perfect_score_on_few_groups_is_not_certain():
    groups, hits = np.arange(10).repeat(20), np.ones(200)
    bootstrap = Bootstrap(groups % 2, groups, 0)
    assert bootstrap.score("score", hits, bootstrap.means(hits)[0])["score_low"] == pytest.approx(0.722, abs=1e-3)
    assert bootstrap.score_gap("gap", 0, np.zeros(1000))["gap_high"] == pytest.approx(1.96 / 10, abs=1e-3)
