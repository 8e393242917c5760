"""Controls on random vectors. Any probe's accuracy is then 0.5, and its gap in accuracy to either control is 0."""

from benchmarks.noise.data import Condition, Outcome, noise_task
from core.controls import ControlsSpec
from core.controls.findings import has_signal
from core.runs.stages import execute

RUNS = 150
_TRUE_VALUES = {"accuracy": 0.5, "selectivity": 0.0, "f_acc": 0.0}


def trial(seed: int, condition: Condition) -> Outcome:
    """Sweep four probes, and check the one that the finding reports."""
    task = noise_task(seed, condition)
    spec = ControlsSpec(tasks=[task], kinds=["linear"], steps=[32], description_length=False, seed=seed)
    tables, _, _ = execute(spec)
    layer = tables["layers"].iloc[0]
    covered = [layer[f"{name}_low"] <= truth <= layer[f"{name}_high"] for name, truth in _TRUE_VALUES.items()]
    return Outcome(has_signal(layer, "classes"), covered)
