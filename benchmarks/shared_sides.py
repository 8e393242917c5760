"""Whether training pairs that share one side with a test pair flatter a probe on noise.

    python -m benchmarks.shared_sides

The sides are random vectors, and each first side is used by three pairs on average. A pair takes the random label of
its first side with some probability, and otherwise draws its own. A new first side says nothing, so the true accuracy
on new texts is one half.
"""

import numpy as np
import pandas as pd

from core.probes.full_probe import fit_full
from core.probes.splits import prepare
from core.tasks import Task
from core.tasks.held_out import label_agreement, side_numbers, without_leaks

PAIRS, WIDTH, RUNS = 600, 128, 20


def noise_pairs(seed: int, follows_side: float) -> Task:
    rng = np.random.default_rng(seed)
    first = rng.integers(PAIRS // 3, size=PAIRS)
    of_side, of_pair = rng.choice(["no", "yes"], (2, PAIRS))
    labels = np.where(rng.random(PAIRS) < follows_side, of_side[first], of_pair)
    vectors = rng.standard_normal((PAIRS, 2, WIDTH), dtype=np.float32)
    vectors[:, 0] = vectors[first, 0]
    splits = rng.choice(["train", "dev", "test"], PAIRS, p=[0.7, 0.15, 0.15])
    return Task("pairs", pd.DataFrame({"split": splits, "label": labels}), vectors)


def accuracy_of(task: Task) -> float:
    splits = prepare(task, task.vectors_at(0))
    return float(fit_full(splits.train, splits.dev).probe.hits(splits.test).mean())


def measured(follows_side: float, seed: int) -> dict[str, float]:
    task = noise_pairs(seed, follows_side)
    return {
        "follows its side": follows_side,
        "agreement": label_agreement(task, side_numbers(task))[0],
        "all training pairs": accuracy_of(task),
        "as analyses load it": accuracy_of(without_leaks(task)),
    }


if __name__ == "__main__":
    runs = pd.DataFrame([measured(share, seed) for share in (0, 0.3, 0.6, 0.8, 1) for seed in range(RUNS)])
    print(runs.groupby("follows its side").mean().round(3))
