"""Explore on noise, choosing among several layers. The true score of every probe is one half.

It claims a finding if it says that the chosen layer predicts the labels. The intervals are of each layer's score.
"""

from dataclasses import replace
from unittest.mock import patch

from benchmarks.noise.compare import layered_noise
from benchmarks.noise.data import Condition, Outcome
from core.explore import ExploreSpec, analysis
from core.runs.stages import execute

RUNS = 60
LAYERS = 4


def trial(seed: int, condition: Condition) -> Outcome:
    spec = ExploreSpec(tasks=[layered_noise(seed, condition, LAYERS)], seed=seed)
    # Layouts and suspect labels decide no claim, and would take nearly all of the time.
    maps_alone = replace(analysis.ANALYSIS, stages=analysis.ANALYSIS.stages[:1])
    with (
        patch("core.explore.projection.tsne_layout", lambda neighbours, start, **_: start),
        patch.object(analysis, "ANALYSIS", maps_alone),
    ):
        layers = execute(spec)[0]["layers"]
    covered = (layers["score_low"] <= 0.5) & (layers["score_high"] >= 0.5)
    return Outcome(bool(layers.loc[layers["is_best"], "has_signal"].iloc[0]), covered.tolist())
