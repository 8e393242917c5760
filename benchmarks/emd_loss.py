"""The EMD loss against M x N separate mean squared errors, backward pass included, on the same tensors.

    python -m benchmarks.emd_loss

Both contenders solve the same flow. They are timed from states that are mapped to the teacher's width already, and
again with those maps, which cost both the same.
"""

import statistics
import time
from collections.abc import Callable

import pandas as pd
import torch

from core.emd.distil.loss import Maps, layer_losses
from core.emd.distil.states import States
from core.emd.transport import Weights

# Teacher layers and width, student layers and width, rows, tokens a row.
SHAPES = [(12, 768, 4, 312, 32, 64), (12, 768, 6, 768, 32, 32), (12, 384, 3, 384, 32, 32), (6, 768, 4, 384, 32, 32)]
_HEADS, _ROUNDS = 12, 9
Distances = Callable[[Maps, States, States], dict[str, torch.Tensor]]


def separately(maps: Maps, teacher: States, student: States) -> dict[str, torch.Tensor]:
    error = torch.nn.functional.mse_loss

    def matrix(theirs: torch.Tensor, ours: torch.Tensor) -> torch.Tensor:
        layers = ours.unbind()
        return torch.stack([torch.stack([error(layer, taught) for layer in layers]) for taught in theirs])

    embeddings, layers = student.hidden.split([1, len(student.hidden) - 1])
    return {
        "embedding": error(maps.embedding(embeddings), teacher.hidden[:1]),
        "hidden": matrix(teacher.hidden[1:], maps.hidden(layers)),
        "attention": matrix(teacher.scores, student.scores),
    }


def _states(layers: int, width: int, rows: int, tokens: int, *, learns: bool) -> States:
    hidden = torch.randn(1 + layers, rows * tokens, width, requires_grad=learns)
    scores = torch.randn(layers, rows * tokens**2, _HEADS, requires_grad=learns)
    return States(hidden, scores, torch.ones(rows * tokens**2, dtype=torch.bool))


def _timed(distances: Distances, maps: Maps, teacher: States, student: States) -> tuple[float, float]:
    student.hidden.grad = student.scores.grad = None
    started = time.perf_counter()
    weights = Weights.uniform(len(teacher.scores), len(student.scores))
    loss = torch.stack(list(layer_losses(distances(maps, teacher, student), weights, "emd", 1)[0].values())).sum()
    torch.autograd.backward(loss)
    return time.perf_counter() - started, loss.item()


def _compare(shape: tuple[int, ...], *, with_maps: bool) -> dict[str, object]:
    m, teacher_width, n, width, rows, tokens = shape
    maps = Maps(width, teacher_width)
    if not with_maps:
        for name in "embedding", "hidden":
            maps.add_module(name, torch.nn.Identity())
    teacher = _states(m, teacher_width, rows, tokens, learns=False)
    student = _states(n, width if with_maps else teacher_width, rows, tokens, learns=True)
    contenders = Maps.distances, separately
    rounds = [[_timed(each, maps, teacher, student) for each in contenders] for _ in range(1 + _ROUNDS)][1:]
    ours, theirs = (statistics.median(each[place][0] for each in rounds) for place in (0, 1))
    names = {"teacher": f"{m} x {teacher_width}", "student": f"{n} x {width}", "tokens": rows * tokens}
    times = {"with_maps": with_maps, "ms": 1000 * ours, "separate_ms": 1000 * theirs, "ratio": theirs / ours}
    return {**names, **times, "loss_gap": f"{abs(rounds[0][0][1] / rounds[0][1][1] - 1):.0e}"}


def main() -> None:
    torch.manual_seed(0)
    lines = [_compare(shape, with_maps=with_maps) for with_maps in (False, True) for shape in SHAPES]
    print(pd.DataFrame(lines).to_string(index=False, float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
