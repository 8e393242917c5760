"""Compare on noise, choosing among many layers. The true score of every probe is one half.

It claims a finding if the chosen layer has signal. The intervals are those of each layer's score, and of each
compression's gap to the full vector, which is truly zero.
"""

from dataclasses import replace

from benchmarks.noise.data import Condition, Outcome, noise_task
from core.compare import CompareSpec
from core.runs.stages import execute
from core.tasks import Task

RUNS = 100
LAYERS = 13


def layered_noise(seed: int, condition: Condition, layers: int) -> Task:
    """Make a noise task whose vectors have several independent layers of four dimensions."""
    task = noise_task(seed, condition, width=4 * layers)
    assert task.vectors is not None
    return replace(task, vectors=task.vectors.reshape(-1, layers, 1, 4))


def trial(seed: int, condition: Condition) -> Outcome:
    spec = CompareSpec(tasks=[layered_noise(seed, condition, LAYERS)], label_curve=False, seed=seed)
    tables, _, _ = execute(spec)
    layers, compressions = tables["leaderboard"].query("not is_floor"), tables["compression"].query("method != 'full'")
    covered = [
        *((layers["score_low"] <= 0.5) & (layers["score_high"] >= 0.5)),
        *((compressions["gap_low"] <= 0) & (compressions["gap_high"] >= 0)),
    ]
    return Outcome(bool(layers["has_signal"].iloc[0]), covered)
