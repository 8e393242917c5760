"""Checks for what could flatter or spoil a score: repeats, conflicts, overlap between splits, and rare classes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.tasks.held_out import NOTABLE_AGREEMENT, input_numbers, label_agreement, leaking_rows, side_numbers
from core.tasks.reading import counted, listed
from core.tasks.splits import combined
from core.tasks.task import SPLITS, LeftOut, Task
from core.tasks.unlabelled import has_labels
from core.warnings import WarningRecord

RARE_BELOW = 10
CHECKS = ("duplicates", "conflicts", "overlap", "shared texts", "rare classes", "missing classes", "empty splits")
_EXAMPLES = 200
_INPUT_NAMES = {"single": "text", "pair": "pair", "word": "word in its sentence", "vectors": "vector"}


@dataclass(frozen=True, eq=False)
class Finding:
    """One thing that is amiss in a task, with some of the rows or classes that it concerns."""

    check: str
    """One of CHECKS."""
    count: int
    message: WarningRecord
    examples: pd.DataFrame


def check_health(task: Task) -> list[Finding]:
    """Return everything that is amiss in a task, or nothing for a clean one. Case and spacing are ignored."""
    sides = side_numbers(task)
    findings = (*_repeats(task, sides), *_overlap(task, sides), *_thin_classes(task))
    return [finding for finding in findings if finding.count]


def _examples(task: Task, mask: np.ndarray, inputs: np.ndarray) -> pd.DataFrame:
    """Return the first of the marked rows, with equal inputs next to each other."""
    positions = np.flatnonzero(mask)
    return task.rows.iloc[positions[np.argsort(inputs[positions], kind="stable")[:_EXAMPLES]]]


def _repeats(task: Task, sides: np.ndarray) -> Iterator[Finding]:
    inputs = input_numbers(task, sides, ordered=True)
    labelled = combined(np.column_stack([inputs, pd.factorize(task.rows["label"])[0]]))
    what = _INPUT_NAMES[task.kind]

    count = len(task.rows) - len(np.unique(labelled))
    message = WarningRecord(
        f"Duplicates: {counted(count, 'row')} with the {what} and label of an earlier row. "
        "Within a split they are kept, and intervals and tests treat them as one.",
        "duplicate_rows",
        caution=False,
    )
    yield Finding("duplicates", count, message, _examples(task, np.bincount(labelled)[labelled] > 1, inputs))

    labels_of_input = np.bincount(inputs[np.unique(labelled, return_index=True)[1]])
    conflicting = labels_of_input[inputs] > 1
    count = int(conflicting.sum())
    message = WarningRecord(
        f"Conflicting labels: {counted(count, 'row')} whose {what} also has another label. They are kept.",
        "conflicting_labels",
        caution=False,
    )
    yield Finding("conflicts", count, message, _examples(task, conflicting, inputs))


def _overlap(task: Task, sides: np.ndarray) -> Iterator[Finding]:
    """Report the rows that an analysis has left out of this task, or would leave out of it."""
    inputs = input_numbers(task, sides)
    train = task.in_split("train")
    if task.left_out:
        left_out = task.left_out
        copies = sharing = np.zeros(len(train), dtype=bool)
    else:
        copies, sharing = leaking_rows(task)
        left_out = LeftOut(int((copies & train).sum()), int((copies & ~train).sum()), int(sharing.sum()))

    amounts = {"train": left_out.train_copies, "dev": left_out.dev_copies}
    rows = " and ".join(counted(count, f"{split} row") for split, count in amounts.items() if count)
    message = WarningRecord(
        f"Overlap between splits: analyses leave out {rows} whose {_INPUT_NAMES[task.kind]} is also held out in a "
        "later split. The test split stays whole.",
        "copies_left_out",
        caution=False,
    )
    yield Finding("overlap", sum(amounts.values()), message, _examples(task, np.isin(inputs, inputs[copies]), inputs))
    if not task.is_pair:
        return

    message = WarningRecord(
        f"Shared texts: analyses leave out {counted(left_out.sharing_a_side, 'training pair')} with a side that is "
        "also in a dev or test pair.",
        "shared_sides_left_out",
        caution=False,
    )
    yield Finding("shared texts", left_out.sharing_a_side, message, _examples(task, sharing, inputs))

    partly_seen = ~train & np.isin(sides, sides[train & ~copies & ~sharing]).any(axis=1)
    count = int(partly_seen.sum())
    if count:
        message = WarningRecord(
            f"Shared texts: {counted(count, 'pair')} of dev or test with a side that is also in train. This task "
            "reuses its texts, so its scores are for new pairs of known texts.",
            "shared_sides_kept",
            caution=bool(label_agreement(task, sides).max() >= NOTABLE_AGREEMENT),
        )
        yield Finding("shared texts", count, message, _examples(task, partly_seen, inputs))


def _thin_classes(task: Task) -> Iterator[Finding]:
    if not has_labels(task):  # such texts need no splits
        return
    counts = task.label_counts().pivot(index="label", columns="split", values="count")
    empty = [split for split in SPLITS if split not in counts]
    counts = counts.reindex(columns=list(SPLITS)).fillna(0).astype(int).rename_axis(columns=None)
    message = WarningRecord(
        f"Empty splits: too few distinct rows to fill {' and '.join(empty)}. Add rows.", "empty_splits"
    )
    yield Finding("empty splits", len(empty), message, counts.reset_index())
    if task.is_regression:
        return

    sizes = counts.sum(axis=1).sort_values(kind="stable")
    sizes = sizes[sizes < max(RARE_BELOW, sizes.mean() / 10)]
    named = listed((f"'{label[:40]}' ({counted(size, 'row')})" for label, size in sizes.items()), quote=False)
    message = WarningRecord(
        f"Rare classes: {named}. Scores on them are uncertain. Check also that none is a misspelling.",
        "rare_classes",
        caution=False,
        cites=named,
    )
    yield Finding("rare classes", len(sizes), message, counts.loc[sizes.index].reset_index())

    missing = counts[(counts.drop(columns=empty) == 0).any(axis=1)]
    lacking, unlearnable = listed(missing.index), listed(missing.index[missing["train"] == 0])
    words = f"Classes that some split lacks: {lacking}."
    if unlearnable:
        words += f" No probe can learn those that train lacks: {unlearnable}."
    message = WarningRecord(words, "missing_classes", caution=False, cites=(lacking, unlearnable))
    yield Finding("missing classes", len(missing), message, missing.reset_index())
