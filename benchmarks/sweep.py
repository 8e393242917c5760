"""Time a sweep of probes against a plain PyTorch loop over the same probes.

    python -m benchmarks.sweep [--features N] [--classes N] [--steps N...] [--widths N...] [--fused]

The grid is the published preset's, less its two-layer MLPs so that the loop ends in minutes. Both sides train each
probe and its two controls from the same first weights on the same batches, share checkpoints, stop early on dev, and
score train, dev and test; their losses are compared. Our time is a whole run from an empty workspace, so it includes
the intervals and the writing of tables, which the loop is spared. Exits 1 if a target is missed.
"""

import argparse
import copy
import os
import platform
import resource
import sys
import tempfile
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from torch import nn

from core.controls import ControlsSpec, stack
from core.controls.data import ProbeData
from core.controls.plan import PlannedRun, planned_runs, validation_steps
from core.controls.sweep import probe_name
from core.controls.training import Layout
from core.runs import run
from core.tasks import SPLITS, Task

MIN_SPEED_UP = 8
MAX_GIGABYTES = 4
MAX_MEDIAN_DIFFERENCE = 1e-3


def gaussian_task(rows: int, features: int, classes: int) -> Task:
    """Make a task of Gaussian classes. The time of either side depends on the sizes alone, so no encoder is needed."""
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=3 * rows)
    vectors = 0.15 * rng.normal(size=(classes, features))[labels] + rng.normal(size=(3 * rows, features))
    table = pd.DataFrame({"split": np.repeat(SPLITS, rows), "label": labels.astype(str)})
    return Task("gaussian", table, vectors.astype(np.float32))


def plain_probe(
    planned: PlannedRun, inputs: torch.Tensor, labels: torch.Tensor, layout: Layout, *, batch_size: int, fused: bool
) -> Iterator[tuple[int, float]]:
    """Train one probe with torch.nn and torch.optim, and yield each checkpoint with its test loss in bits."""
    settings, checkpoints = planned
    sizes = settings.shape.layer_sizes(inputs.shape[1], layout.outputs)
    layers = [nn.Linear(before, after) for after, before in sizes]
    for layer, (weight, bias) in zip(layers, stack.initial_weights(settings, sizes), strict=True):
        layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    model = nn.Sequential(*[module for layer in layers for module in (layer, nn.ReLU())][:-1])
    weights: dict = {"params": [layer.weight for layer in layers], "weight_decay": settings.weight_decay}
    biases: dict = {"params": [layer.bias for layer in layers]}
    optimiser = torch.optim.Adam([weights, biases], lr=settings.learning_rate, fused=fused or None)

    @torch.no_grad()
    def score(probe: nn.Module, rows: slice) -> tuple[float, float]:
        logits = probe(inputs[rows])
        loss = nn.functional.cross_entropy(logits, labels[rows]).item() / np.log(2)
        return loss, (logits.argmax(dim=1) == labels[rows]).float().mean().item()

    best_loss, best, test_loss = np.inf, model, None
    candidates = validation_steps(checkpoints[-1]).union(checkpoints)
    for step, batch in zip(range(1, checkpoints[-1] + 1), stack.batches(settings, batch_size), strict=False):
        rows = torch.from_numpy(batch)
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
        optimiser.step()
        if step in candidates:
            loss, _ = score(model, layout.dev)
            if loss < best_loss:
                best_loss, best, test_loss = loss, copy.deepcopy(model), None
        if step in checkpoints:
            if test_loss is None:
                score(best, layout.train)
                test_loss = score(best, layout.test)[0]
            yield step, test_loss


def plain_loop(spec: ControlsSpec, *, fused: bool) -> pd.Series:
    """Train the spec's probes one after another, and return their test losses by probe and control."""
    data = ProbeData(spec.jobs()[0])
    real, noise = (torch.from_numpy(data.inputs(name, standardize=False)) for name in ("real", "example_noise"))
    rows, losses = data.layout.train.stop, {}
    torch.set_flush_denormal(True)
    for control, inputs in ("real", real), ("example_labels", real), ("example_noise", noise):
        labels = torch.from_numpy(data.labels(control)).long()
        for planned in planned_runs(spec, train_rows=rows):
            for step, loss in plain_probe(
                planned, inputs, labels, data.layout, batch_size=spec.batch_size, fused=fused
            ):
                losses[probe_name(planned.settings, step, rows), control] = loss
    return pd.Series(losses)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=4000, help="in each split")
    parser.add_argument("--features", type=int, default=384, help="384 is the default encoder's width")
    parser.add_argument("--classes", type=int, default=6)
    parser.add_argument("--widths", type=int, nargs="+", default=[10, 20, 40, 80])
    parser.add_argument("--steps", type=int, nargs="+", default=[512], help="powers of two, from 16")
    parser.add_argument("--fused", action="store_true", help="give the loop PyTorch's fused Adam")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with OMP_NUM_THREADS=1")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter

    with tempfile.TemporaryDirectory() as home:
        os.environ["ENCODERSCOPE_HOME"] = home
        spec = ControlsSpec(
            tasks=[gaussian_task(arguments.rows, arguments.features, arguments.classes)],
            preset="published",
            depths=(1,),
            widths=arguments.widths,
            steps=arguments.steps,
            description_length=False,
        )
        torch.optim.Adam(nn.Linear(1, 1).parameters())  # its first use imports a good part of PyTorch
        started = clock()
        ours = run(spec).tables["fits"].set_index(["probe", "control"])["test_cross_entropy"]
        our_seconds = clock() - started
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        started = clock()
        theirs = plain_loop(spec, fused=arguments.fused)
        their_seconds = clock() - started

    differences = (ours - theirs.reindex(ours.index)).abs()
    speed_up = their_seconds / our_seconds
    print(f"{platform.processor() or platform.machine()}, {torch.get_num_threads()} threads, {vars(arguments)}")
    print(f"{spec.size} probes with two controls each: {len(ours)} fits, of which {ours.isna().sum()} diverged")
    print(f"plain loop {their_seconds:.1f} s, sweep {our_seconds:.1f} s: {speed_up:.1f} times as fast")
    print(f"peak memory of the sweep's process {gigabytes:.2f} GB")
    print(f"test losses differ by {differences.median():.1e} bits at the median, {differences.max():.1e} at most")
    same = differences.median() < MAX_MEDIAN_DIFFERENCE
    return 0 if speed_up >= MIN_SPEED_UP and gigabytes < MAX_GIGABYTES and same else 1


if __name__ == "__main__":
    sys.exit(main())
