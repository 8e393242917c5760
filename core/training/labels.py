"""Find a fine-tuned classifier's labels, and match them to a task's classes. Nothing here needs torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.encoders import Encoder, files
from core.errors import InputError
from core.probes.statistics import sign_test
from core.storage import read_json

_LEVEL = 0.01


class LabelMatch(NamedTuple):
    """Two ways to match a classifier's outputs to a task's classes. Each gives the output for each class in turn."""

    by_name: list[int] | None
    """None where the names do not settle the match."""
    by_answers: list[int]
    """The one-to-one match under which the classifier is right most often."""
    names_contradicted: bool
    """Whether the classifier is right clearly more often under `by_answers` than under `by_name` (sign test, 1%)."""


def classifier_labels(encoder: Encoder) -> list[str]:
    """Return the names of a fine-tuned classifier's outputs, in order. A plain encoder has none."""
    if encoder.family != "model":
        return []
    config = read_json(files.locate(encoder.source, encoder.revision)[0] / "config.json")
    if not any("SequenceClassification" in name for name in config.get("architectures") or ()):
        return []
    names = config.get("id2label") or {number: f"LABEL_{number}" for number in range(config.get("num_labels", 2))}
    return [str(names[key]) for key in sorted(names, key=int)]


def outputs_by_name(
    classes: Sequence[str], labels: Sequence[str], pairs: Sequence[tuple[str, str]] = ()
) -> list[int] | None:
    """Return the classifier's output for each class, or None where the names do not settle it.

    Args:
        classes: The task's classes.
        labels: The names of the classifier's outputs. One matches the class of the same name, whatever its case.
        pairs: The user's own matches, as (class, label). They come before equal names.
    """
    for class_name, label in pairs:
        for name, known, owner in (class_name, classes, "task"), (label, labels, "classifier"):
            if name not in known:
                raise InputError(f"The {owner} has no label '{name}'. Choose from {', '.join(known)}.")
    label_named = {label.casefold(): label for label in labels}
    partners = [dict(pairs).get(name, label_named.get(name.casefold())) for name in classes]
    if sorted(map(str, partners)) == sorted(labels) and len(set(partners)) == len(labels):
        return [labels.index(str(partner)) for partner in partners]
    if pairs:
        raise InputError(
            f"Each of the task's labels needs one of the classifier's ({', '.join(labels)}). Pair them all."
        )
    return None


def match_labels(
    classes: Sequence[str],
    labels: Sequence[str],
    pairs: Sequence[tuple[str, str]] = (),
    *,
    answers: np.ndarray,
    truth: np.ndarray,
    groups: np.ndarray | None = None,
) -> LabelMatch:
    """Match a classifier's outputs to as many classes, both by their names and by what the classifier answers.

    Args:
        classes: The task's classes.
        labels: The names of the classifier's outputs.
        pairs: The user's own matches, as (class, label).
        answers: The number of the highest output on some rows. They must not be test rows.
        truth: The number of each of those rows' class.
        groups: Those rows' entries of `row_groups`, so that repeats count once.
    """
    from scipy.optimize import linear_sum_assignment

    count = len(classes)
    confusion = np.bincount(truth * count + answers, minlength=count**2).reshape(count, count)
    by_answers = linear_sum_assignment(confusion, maximize=True)[1]
    by_name = outputs_by_name(classes, labels, pairs)
    contradicted = False
    if by_name is not None:
        contradicted = sign_test(by_answers[truth] == answers, np.array(by_name)[truth] == answers, groups) < _LEVEL
    return LabelMatch(by_name, by_answers.tolist(), contradicted)


def describe_match(classes: Sequence[str], labels: Sequence[str], outputs: Sequence[int]) -> str:
    """Return a match as a message shows it, such as `'bad' = 'LABEL_0', 'good' = 'LABEL_1'`."""
    return ", ".join(f"'{name}' = '{labels[output]}'" for name, output in zip(classes, outputs, strict=True))
