"""How well a probe reads the concept. It is fitted on rows that no eraser has seen, on which erasure is no given."""

from dataclasses import replace

import numpy as np

from core.errors import InputError
from core.probes.full_probe import fit_full, has_signal
from core.probes.metrics import base_scores
from core.probes.splits import MIN_ROWS, Scoring, label_codes, prepare, require_rows
from core.tasks import Task

_PROBE_SHARE = 1 / 3


def divided(concept: Task, seed: int) -> np.ndarray:
    """A mask of the training rows that erasers are fitted on and units are picked on. The probes get all other rows."""
    require_rows(concept)
    if (count := int(concept.in_split("train").sum())) < (least := 3 * MIN_ROWS["train"]):
        raise InputError(f"{concept.name} has {count} training rows, and removing it needs {least} or more. Add rows.")
    for_probes = replace(concept, vectors=None).capped(round(_PROBE_SHARE * count), seed=seed + 1, splits=("train",))
    return ~concept.rows.index.isin(for_probes.rows.index)


def part(task: Task, mask: np.ndarray) -> Task:
    return replace(task, rows=task.rows[mask], vectors=None)


def read(held: Task, vectors: np.ndarray, scoring: Scoring, name: str) -> dict[str, float]:
    """The test score with its interval under `name`, and whether dev or test shows a signal."""
    try:
        splits = prepare(held, vectors, scoring=scoring)
    except InputError:  # every text has the same states, so nothing can be read
        base = base_scores(scoring.metric, label_codes(held)[held.in_split("test")]).mean()
        return {f"{name}{end}": base for end in ("", "_low", "_high")} | {f"{name}_signal": False, "read_base": base}
    full = fit_full(splits.train, splits.dev)
    low, high = splits.test.interval(scores := full.probe.scores(splits.test))
    found = {name: scores.mean(), f"{name}_low": low, f"{name}_high": high, "read_base": splits.test.base_scores.mean()}
    on_test = replace(full, dev_scores=scores), splits.train, splits.test
    return found | {f"{name}_signal": has_signal(full, splits.train, splits.dev) or has_signal(*on_test)}
