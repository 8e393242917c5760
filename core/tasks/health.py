"""What could flatter or spoil a score: duplicates, conflicts, overlap between splits, and rare classes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.tasks.reading import counted, listed
from core.tasks.splits import combined, text_numbers, vector_numbers
from core.tasks.task import SPLITS, Task

RARE_BELOW = 10
CHECKS = ("duplicates", "conflicts", "overlap", "shared texts", "rare classes", "missing classes", "empty splits")
_EXAMPLES = 200


@dataclass(frozen=True, eq=False)
class Finding:
    check: str
    """One of CHECKS."""
    count: int
    message: str
    examples: pd.DataFrame


def check_health(task: Task) -> list[Finding]:
    """Everything that is amiss; nothing for a clean task. Texts are compared ignoring case and spacing."""
    return [finding for finding in (*_repeats(task), *_thin_classes(task)) if finding.count]


def _repeats(task: Task) -> Iterator[Finding]:
    rows = task.rows
    sides = text_numbers(rows) if task.vectors is None else vector_numbers(task.vectors)
    inputs = combined(np.column_stack([sides, rows["start"], rows["end"]]) if task.kind == "word" else sides)
    labelled = combined(np.column_stack([inputs, pd.factorize(rows["label"])[0]]))
    what = {"single": "text", "pair": "pair", "word": "word in its sentence", "vectors": "vector"}[task.kind]

    def examples(mask: np.ndarray) -> pd.DataFrame:
        positions = np.flatnonzero(mask)
        return rows.iloc[positions[np.argsort(inputs[positions], kind="stable")[:_EXAMPLES]]]

    count = len(rows) - len(np.unique(labelled))
    message = f"Duplicates: {counted(count, 'row')} with the {what} and label of an earlier row. They are kept."
    yield Finding("duplicates", count, message, examples(np.bincount(labelled)[labelled] > 1))

    labels_of_input = np.bincount(inputs[np.unique(labelled, return_index=True)[1]])
    conflicting = labels_of_input[inputs] > 1
    count = int(conflicting.sum())
    message = f"Conflicting labels: {counted(count, 'row')} whose {what} also has another label. They are kept."
    yield Finding("conflicts", count, message, examples(conflicting))

    split = rows["split"].map({name: number for number, name in enumerate(SPLITS)}).to_numpy(dtype=int)
    overlapping = _in_earlier_split(inputs[:, None], split)
    count = int(overlapping.sum())
    message = (
        f"Overlap between splits: {counted(count, 'row')} of dev or test whose {what} is also in an earlier split. "
        "They are kept, and may flatter the scores."
    )
    yield Finding("overlap", count, message, examples(np.isin(inputs, inputs[overlapping])))

    if task.is_pair:
        sharing = _in_earlier_split(sides, split) & ~overlapping
        count = int(sharing.sum())
        message = f"Shared texts: {counted(count, 'pair')} of dev or test with a side that is also in an earlier split."
        yield Finding("shared texts", count, message, examples(sharing))


def _in_earlier_split(numbers: np.ndarray, split: np.ndarray) -> np.ndarray:
    earliest = np.full(numbers.max(initial=0) + 1, len(SPLITS))
    for side in numbers.T:
        np.minimum.at(earliest, side, split)
    return (earliest[numbers] < split[:, None]).any(axis=1)


def _thin_classes(task: Task) -> Iterator[Finding]:
    counts = task.label_counts().pivot(index="label", columns="split", values="count")
    empty = [split for split in SPLITS if split not in counts]
    counts = counts.reindex(columns=list(SPLITS)).fillna(0).astype(int).rename_axis(columns=None)
    message = f"Empty splits: too few distinct rows to fill {' and '.join(empty)}. Add rows."
    yield Finding("empty splits", len(empty), message, counts.reset_index())
    if task.is_regression:
        return

    sizes = counts.sum(axis=1).sort_values(kind="stable")
    sizes = sizes[sizes < max(RARE_BELOW, sizes.mean() / 10)]
    rare = counts.loc[sizes.index]
    named = listed((f"'{label[:40]}' ({counted(size, 'row')})" for label, size in sizes.items()), quote=False)
    message = f"Rare classes: {named}. Scores on them are unsure; check too that none is a misspelling."
    yield Finding("rare classes", len(rare), message, rare.reset_index())

    missing = counts[(counts.drop(columns=empty) == 0).any(axis=1)]
    unlearnable = missing.index[missing["train"] == 0]
    message = f"Classes that some split lacks: {listed(missing.index)}."
    if len(unlearnable):
        message += f" No probe can learn those that train lacks: {listed(unlearnable)}."
    yield Finding("missing classes", len(missing), message, missing.reset_index())
