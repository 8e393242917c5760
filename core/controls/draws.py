"""The random numbers of a training run. They come from its own seed and from nothing else."""

from collections.abc import Iterator

import numpy as np

from core.controls.probe import Training

_WEIGHTS, _BATCHES, _MASKS = range(3)


def first_weights(training: Training, sizes: list[tuple[int, int]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Weight and bias of each layer, uniform within 1 / sqrt(inputs) as in torch.nn.Linear."""
    rng = np.random.default_rng([training.seed, _WEIGHTS])
    for outputs, inputs in sizes:
        values = (rng.uniform(-1, 1, (outputs, inputs + 1)) / np.sqrt(inputs)).astype(np.float32)
        yield values[:, :-1], values[:, -1]


def batches(training: Training, batch_size: int) -> Iterator[np.ndarray]:
    """Row numbers, shuffled anew for each pass. A batch runs on into the next pass, so all are one size."""
    rng = np.random.default_rng([training.seed, _BATCHES])
    waiting = np.zeros(0, dtype=np.int64)
    while True:
        while len(waiting) < batch_size:
            waiting = np.concatenate([waiting, rng.permutation(training.train_size or 0)])
        yield waiting[:batch_size]
        waiting = waiting[batch_size:]


class Masks:
    def __init__(self, training: Training) -> None:
        self._rng = np.random.default_rng([training.seed, _MASKS])
        self._dropout = training.dropout

    def draw(self, rows: int, units: int) -> np.ndarray:
        """Zero for a dropped unit; the others are scaled up so that the mean stays."""
        kept = self._rng.random((rows, units), dtype=np.float32) >= self._dropout
        return kept * np.float32(1 / (1 - self._dropout))
