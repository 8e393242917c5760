"""Density on noise, at four layers. The true score of every probe is one half.

It claims a finding if any layer has signal. The intervals are those of each layer's full probe and first dimension.
"""

from benchmarks.noise.compare import layered_noise
from benchmarks.noise.data import Condition, Outcome
from core.density import DensitySpec
from core.runs.stages import execute

RUNS = 100
LAYERS = 4


def trial(seed: int, condition: Condition) -> Outcome:
    spec = DensitySpec(tasks=[layered_noise(seed, condition, LAYERS)], max_dims=1, baselines=(), resamples=0, seed=seed)
    tables, _, _ = execute(spec)
    summary, curve = tables["summary"], tables["curve"]
    covered = [
        *((summary["full_score_low"] <= 0.5) & (summary["full_score_high"] >= 0.5)),
        *((curve["score_low"] <= 0.5) & (curve["score_high"] >= 0.5)),
    ]
    return Outcome(bool((summary["status"] != "no_signal").any()), covered)
