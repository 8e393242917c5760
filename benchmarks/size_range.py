"""How often the range of a condensed set's size covers a planted truth.

    python -m benchmarks.size_range [SIMULATIONS]

The labels follow a logistic model of Gaussian vectors. The truth is the fewest dimensions whose best possible accuracy
retains 80% of the best possible gain, worked out by quadrature.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, roots_hermitenorm
from scipy.stats import halfnorm

from core.density.condense import condense, splits_for
from core.density.relative_scores import relative_scores
from core.density.spec import DensityOptions
from core.density.summary import size_range
from core.tasks import Task

WIDTH, TRAINING_ROWS, RETENTION = 100, 2000, 0.8
WEIGHTS = {
    "3 equal": np.full(3, 2.0),
    "12 equal": np.ones(12),
    "falling": 2.5 / np.arange(1, 41) ** 0.6,
    "40 equal": np.full(40, 0.6),
}


def best_accuracy(known: float, unknown: float) -> float:
    """Return the Bayes accuracy, given the standard deviations of the logit's part that is read and of the rest."""
    rest, shares = roots_hermitenorm(61)
    read = halfnorm.ppf((np.arange(2000) + 0.5) / 2000)
    return float((expit(known * read[:, None] + unknown * rest) @ shares).mean() / shares.sum())


def true_size(weights: np.ndarray) -> int:
    """Return the fewest dimensions whose Bayes accuracy retains the wanted share of the gain."""
    explained = np.cumsum(np.square(weights))
    gains = np.array([best_accuracy(each**0.5, (explained[-1] - each) ** 0.5) for each in explained]) - 0.5
    return 1 + int(np.argmax(gains >= RETENTION * gains[-1]))


def simulated_range(weights: np.ndarray, dev_rows: int, seed: int) -> tuple[int, int]:
    """Simulate one task, and return the range that density gives for its set's size."""
    rng, split = np.random.default_rng(seed), np.repeat(["train", "dev"], [TRAINING_ROWS, dev_rows])
    vectors = rng.standard_normal((len(split), WIDTH), dtype=np.float32)
    labels = (vectors[:, : len(weights)] @ weights + rng.logistic(size=len(split)) > 0).astype(str)
    task, options = Task("planted", pd.DataFrame({"split": split, "label": labels}), vectors), DensityOptions()
    found = condense(splits := splits_for(task, vectors, options), options)
    on_dev = relative_scores(found.dev_outcomes, found.full.dev_scores, splits.dev, seed=seed, has_signal=True)
    low, high = size_range(found.sizes, on_dev["gain_low"].to_numpy(), on_dev["gain_high"].to_numpy(), RETENTION)
    return low or 1, high or WIDTH


def main() -> None:
    rows = []
    for name, weights in WEIGHTS.items():
        for dev_rows in 200, 1000:
            truth, seeds = true_size(weights), range(int(sys.argv[1]) if sys.argv[1:] else 100)
            low, high = np.array([simulated_range(weights, dev_rows, seed) for seed in seeds]).T
            shares = {"covered": (low <= truth) & (truth <= high), "too high": low > truth, "too low": high < truth}
            row = {
                "weights": name,
                "dev rows": dev_rows,
                "truth": truth,
                "low": np.median(low),
                "high": np.median(high),
            }
            rows.append(row | {name: each.mean() for name, each in shares.items()})
    print((table := pd.DataFrame(rows)).to_string(index=False), f"\nCovered in all: {table['covered'].mean():.1%}")


if __name__ == "__main__":
    main()
