"""Which of a run's warnings stand beside its finding."""

from collections.abc import Sequence
from typing import NamedTuple

from core.runs import Result
from core.warnings import FAILURE

_MOST_BESIDE_THE_FINDING = 3


class Warnings(NamedTuple):
    cautions: list[str]
    others: list[str]


def warnings_of(result: Result, task: str | None = None, own: Sequence[str] = ()) -> Warnings:
    """With the task on screen, what is only about another task is among the others.

    `own` are the analysis's cautions about what is shown, and come first.
    """
    warnings = [each for each in result.warnings if each.kind != FAILURE]
    # What the analysis itself found comes last, and is the most telling.
    cautions: list[str] = [
        each for each in warnings if each.caution and (not (task and each.about) or task in each.about)
    ]
    cautions = list(dict.fromkeys([*own, *cautions[-_MOST_BESIDE_THE_FINDING:]]))
    return Warnings(cautions, [each for each in warnings if each not in cautions])
