"""Intervals for what a removal costs. They allow for related rows, the luck of a random draw, and many comparisons."""

import numpy as np

from core.probes.statistics import group_sums
from core.tasks.held_out import effective_groups

DRAWS = 20
"""The number of random removals that stand against a real one. The test rows are dealt out among them."""
_LEVEL = 0.05


def draw_numbers(rows: int, groups: np.ndarray | None) -> np.ndarray:
    """Return the number of each row's random removal. The rows of a group get the same one."""
    units = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    return np.random.default_rng(0).permutation(units.max() + 1)[units] % DRAWS


def _variance_of_mean(values: np.ndarray, groups: np.ndarray | None) -> float:
    """Return the cluster-robust variance of a mean: G / (G - 1) * sum((group's sum of deviations)²) / n²."""
    sums = group_sums(values - values.mean(), groups)
    return float(np.square(sums).sum() / len(values) ** 2 * len(sums) / max(len(sums) - 1, 1))


def _variance_between_draws(costs: np.ndarray, groups: np.ndarray | None) -> float:
    """Estimate how much the cost varies from one random removal to another, beyond what its rows explain."""
    draws = draw_numbers(len(costs), groups)
    masks = [draws == draw for draw in np.unique(draws)]
    if len(masks) < 2:
        return 0.0
    within = [_variance_of_mean(costs[mask], None if groups is None else groups[mask]) for mask in masks]
    return max(0.0, float(np.var([costs[mask].mean() for mask in masks], ddof=1) - np.mean(within)))


def mean_with_interval(
    differences: np.ndarray,
    groups: np.ndarray | None,
    *,
    unseen_variance: float,
    comparisons: int,
    draw_variance: float = 0.0,
) -> np.ndarray:
    """Return the mean of the rows' differences, and the low and the high end of its Student's t interval.

    Args:
        differences: One score minus another, for each test row.
        groups: A number that dependent rows share, or None.
        unseen_variance: The variance from differences that no row happened to show.
        comparisons: The number of such intervals that must hold together at 95% (Bonferroni).
        draw_variance: The variance that the choice of random removals adds.
    """
    from scipy.special import stdtrit

    units = len(differences) if groups is None else effective_groups(groups)
    row_variance = _variance_of_mean(differences, groups) + unseen_variance
    variance = row_variance + draw_variance
    # The degrees of freedom of a sum of two estimated variances, after Welch and Satterthwaite.
    freedom = variance**2 / (row_variance**2 / max(units - 1, 1) + draw_variance**2 / (DRAWS - 1))
    margin = stdtrit(freedom, 1 - _LEVEL / 2 / comparisons) * np.sqrt(variance)
    return differences.mean() + np.array([0, -margin, margin])


def removal_costs(
    intact: np.ndarray,
    real: np.ndarray,
    random: np.ndarray,
    groups: np.ndarray | None,
    *,
    unseen_variance: float,
    comparisons: int,
) -> dict[str, float]:
    """Return the three scores and three costs of one removal, from each test row's scores.

        cost        = intact - real
        random_cost = intact - random
        excess      = cost - max(random_cost, 0)

    So a random removal that happens to help adds nothing to the excess. Each cost has `_low` and `_high`, and the other
    arguments are those of `mean_with_interval`.
    """

    def estimate(differences: np.ndarray, draw_variance: float = 0.0) -> np.ndarray:
        return mean_with_interval(
            differences, groups, unseen_variance=unseen_variance, comparisons=comparisons, draw_variance=draw_variance
        )

    between_draws = _variance_between_draws(intact - random, groups)
    cost = estimate(intact - real)
    # If the real removal were just one more random one, it would differ from their mean as any of them does.
    beyond_random = estimate(random - real, between_draws * (1 + 1 / DRAWS))
    costs = {
        "cost": cost,
        "random_cost": estimate(intact - random, between_draws / DRAWS),
        "excess": np.minimum(cost, beyond_random),
    }
    row = {"score": real.mean(), "intact_score": intact.mean(), "random_score": random.mean()}
    for name, (value, low, high) in costs.items():
        row |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return row
