"""What one real training gave, and its rows in the cells' tables."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from core.tasks import Task
from core.transfer.jobs import LstmJob, SourceJob
from core.transfer.samples import group_numbers
from core.warnings import warn


class Trained(NamedTuple):
    """A trained model with its scores. One that diverged has the defaults."""

    model: Any
    epochs: int = 0
    """The epoch whose weights were retained, or the passes that were made."""
    dev_accuracy: float = np.nan
    hits: np.ndarray | None = None
    """A mask of the test rows that it gets right."""
    loss: float = np.nan
    """Its mean log-loss on the test rows."""

    @property
    def has_diverged(self) -> bool:
        return not self.epochs

    def columns(self, task: Task) -> dict[str, object]:
        """Return its columns in the table `trainings`. `task` is the target that it was tested on."""
        return {
            "status": "diverged" if self.has_diverged else "finished",
            "epochs": self.epochs,
            "dev_score": self.dev_accuracy,
            "score": np.nan if self.hits is None else float(self.hits.mean()),
            "loss": self.loss,
            "base_rate": float(task.rows["label"][task.in_split("test")].value_counts(normalize=True).max()),
        }


def hits_table(trainings: Iterable[Trained], task: Task, **names: str) -> pd.DataFrame:
    """Return one row that holds, for each test row, the share of the trainings that get it right, and its group.

    A gain's interval needs both to allow for the luck of the test rows.
    """
    hits = [each.hits for each in trainings if each.hits is not None]
    if not hits:
        return pd.DataFrame()
    groups = group_numbers(task)[task.in_split("test")].astype(np.int64)
    return pd.DataFrame([{**names, "hits": np.mean(hits, axis=0).tobytes(), "groups": groups.tobytes()}])


def source_row(job: SourceJob | LstmJob, *, obstacle: str = "", has_diverged: bool = False) -> dict[str, object]:
    """Return the row that says how a training on a source ended, and warn if it did not finish."""
    status, note = "finished", ""
    if obstacle:
        status, note = "failed", obstacle
    elif has_diverged:
        status, note = "diverged", "The training diverged. Lower the learning rate."
    if note:
        warn(f"The source {job.name} is left out. {note}", f"source_{status}", about=job.name, cites=obstacle)
    names = {"source": job.name, "seed": str(job.seed), "key": job.key}
    return {**names, "status": status, "note": note, "shared_rows": len(job.sample.without)}


def warn_of_divergence(label: str, target: str) -> None:
    """Say that a training on a target diverged."""
    warn(f"A training on {label} diverged and is left out. Lower the learning rate.", "diverged", about=target)
