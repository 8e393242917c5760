"""What the curve would be if the task did not sit in special dimensions."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd

from core.density import selection
from core.density.condense import select, splits_for
from core.density.spec import SelectionOptions
from core.probes.features import Rows, Scaler
from core.probes.splits import Splits
from core.probes.statistics import bootstrap_means, t95
from core.tasks import Task

DRAWS = 5


class Baselines:
    """Each method gives test hits of (draws, steps, rows), for up to `steps` dimensions."""

    def __init__(
        self, task: Task, vectors: np.ndarray, splits: Splits, options: SelectionOptions, *, steps: int, seed: int
    ) -> None:
        self._task, self._vectors, self._splits, self._options = task, vectors, splits, options
        self._steps, self._seed = steps, seed

    def random(self) -> np.ndarray:
        rng, alive = np.random.default_rng([self._seed, 1]), np.flatnonzero(self._splits.alive)
        paths = [selection.along(self._splits.train, rng.permutation(alive)) for _ in range(DRAWS)]
        return np.array([self._hits(path, self._splits) for path in paths])

    def rotation(self) -> np.ndarray:
        """The same selection in random bases of the same space."""
        rng, scaled = np.random.default_rng([self._seed, 2]), self._standardised()
        draws = []
        for _ in range(DRAWS):
            basis = np.linalg.qr(rng.standard_normal((scaled.shape[-1],) * 2, dtype=np.float32))[0]
            draws.append(self.selected_in(_times(scaled, basis))[0])
        return np.array(draws)

    def pca(self) -> np.ndarray:
        """The leading principal components, in order of variance: no label picks them."""
        train = self._vectors[self._task.in_split("train")].reshape(-1, self._vectors.shape[-1])
        train = train - train.mean(axis=0)
        basis = np.linalg.eigh((train.T @ train).astype(np.float64))[1][:, ::-1][:, : self._steps]
        splits = splits_for(self._task, _times(self._vectors, basis.astype(np.float32)), self._options)
        return np.array([self._hits(selection.along(splits.train, np.flatnonzero(splits.alive)), splits)])

    def selected_in(self, vectors: np.ndarray) -> np.ndarray:
        splits = splits_for(self._task, vectors, self._options)
        return np.array([self._hits(select(splits, self._options), splits)])

    def _hits(self, path: Iterable[selection.Step], splits: Splits) -> list[np.ndarray]:
        return [step.hits(splits.test) for step in islice(path, self._steps)]

    def _standardised(self) -> np.ndarray:
        """Rotating raw vectors would smear a few huge dimensions over all axes, and so flatter the real ones."""
        scaler = Scaler()
        scaler.scaled(self._vectors[self._task.in_split("train")])
        values = scaler.scaled(self._vectors, centre=self._options.preset != "published")[scaler.alive]
        return np.ascontiguousarray(values.T).reshape(*self._vectors.shape[:-1], -1)


def _times(vectors: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return (vectors.reshape(-1, len(basis)) @ basis).reshape(*vectors.shape[:-1], -1)


def lead_over(real_hits: np.ndarray, draws: np.ndarray, rows: Rows, *, seed: int) -> pd.DataFrame:
    """The real curve's lead in accuracy at each step. Its interval covers the test rows and the luck of a draw.

    If the real axes are just one more basis, they differ from the mean of m draws as a new draw would.
    """
    difference = real_hits[: draws.shape[1]] - draws.mean(axis=0)
    by_rows = bootstrap_means(difference, rows.groups, seed=seed).var(axis=0) + 1e-12
    count = len(draws)
    by_draws = draws.mean(axis=2).var(axis=0, ddof=1) * (1 + 1 / count) if count > 1 else np.zeros_like(by_rows)
    freedom = (by_rows + by_draws) ** 2 / (by_rows**2 / len(rows) + by_draws**2 / max(count - 1, 1))  # Satterthwaite
    lead, half = difference.mean(axis=1), t95(freedom) * np.sqrt(by_rows + by_draws)
    return pd.DataFrame({"lead": lead, "lead_low": lead - half, "lead_high": lead + half})
