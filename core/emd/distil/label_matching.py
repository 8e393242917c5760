"""Which output of a ready classifier stands for which class of the task, and whether it knows the task at all."""

from collections.abc import Sequence

import numpy as np

from core.errors import InputError
from core.probes.statistics import sign_test
from core.warnings import warn

_LEVEL = 0.01
_CURE = "Pick a teacher for this task, or have this one fine-tuned first (--fine-tune-teacher)."


def given_outputs(classes: Sequence[str], labels: Sequence[str], pairs: Sequence[tuple[str, str]]) -> list[int] | None:
    """The match that the user's pairs and equal names give, whatever their case. None where they do not settle it."""
    for ours, theirs in pairs:
        for name, known, whose in (ours, classes, "task"), (theirs, labels, "teacher"):
            if name not in known:
                raise InputError(f"The {whose} has no label '{name}'. Choose from {', '.join(known)}.")
    by_name = {label.casefold(): label for label in labels}
    partners = [dict(pairs).get(name, by_name.get(name.casefold())) for name in classes]
    if sorted(map(str, partners)) == sorted(labels) and len(set(partners)) == len(labels):
        return [labels.index(str(partner)) for partner in partners]
    if pairs:
        raise InputError(f"Each of the task's labels needs one of the teacher's ({', '.join(labels)}). Pair them all.")
    return None


def best_outputs(answers: np.ndarray, truth: np.ndarray, classes: int) -> list[int]:
    """The one-to-one match under which the teacher's answers are right most often."""
    from scipy.optimize import linear_sum_assignment

    counts = np.bincount(truth * classes + answers, minlength=classes**2).reshape(classes, classes)
    return linear_sum_assignment(counts, maximize=True)[1].tolist()


def matched_outputs(
    classes: Sequence[str],
    labels: Sequence[str],
    pairs: Sequence[tuple[str, str]],
    *,
    answers: np.ndarray,
    truth: np.ndarray,
) -> list[int]:
    """For each class, the teacher's output. `answers` are its outputs on non-test rows whose classes are `truth`."""
    named, best = given_outputs(classes, labels, pairs), best_outputs(answers, truth, len(classes))
    outputs = named or best
    hits, best_hits = (np.array(order)[truth] == answers for order in (outputs, best))
    majority = truth == np.bincount(truth).argmax()
    match = ", ".join(f"'{ours}' = '{labels[output]}'" for ours, output in zip(classes, best, strict=True))
    if sign_test(best_hits, hits) < _LEVEL and sign_test(best_hits, majority) < _LEVEL:
        raise InputError(
            f"The teacher's labels seem to be swapped: it scores {hits.mean():.2f} as they are paired, and "
            f"{best_hits.mean():.2f} with {match}. Check the labels, or pair them that way (--teacher-label)."
        )
    is_clear = sign_test(hits, majority) < _LEVEL
    if hits.mean() <= majority.mean() or not (named or is_clear):
        raise InputError(
            f"The teacher scores {hits.mean():.2f} on {len(truth):,} rows of this task, which is not clearly above the "
            f"base rate of {majority.mean():.2f}, so its labels ({', '.join(labels[:6])}) may mean something else. "
            + _CURE
        )
    if not named:
        warn(f"The teacher's labels have other names than the task's, and were matched by its answers: {match}.")
    return outputs


def check_scores(answers: np.ndarray, truth: np.ndarray) -> None:
    """Refuse a teacher whose scores do not clearly rise with the task's."""
    from scipy.stats import linregress

    fit = linregress(truth, answers, alternative="greater")
    if not fit.pvalue < _LEVEL:
        raise InputError(f"The teacher's scores do not clearly rise with the task's (r = {fit.rvalue:.2f}). {_CURE}")
    if not 0.5 < answers.std() / truth.std() < 2:
        warn("The teacher's scores are on another scale than the task's, and its students learn the teacher's.")
