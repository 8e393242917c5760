"""Which of a run's warnings stand beside its finding."""

from collections.abc import Sequence
from typing import NamedTuple

from core.runs import Result
from core.warnings import FAILURE

_MOST_BESIDE_THE_FINDING = 3


class Warnings(NamedTuple):
    """A run's warnings in two groups: those that stand beside the finding, and the others."""

    cautions: list[str]
    others: list[str]


def warnings_of(result: Result, task: str | None = None, own: Sequence[str] = ()) -> Warnings:
    """Sort a run's warnings into the cautions that stand beside its finding, and the others.

    Args:
        result: The run.
        task: The task on screen. A warning that is only about other tasks is no caution.
        own: The analysis's cautions about what is on screen, which come first.
    """
    warnings = [each for each in result.warnings if each.kind != FAILURE]
    # What the analysis itself found comes last, and is the most telling.
    cautions: list[str] = [
        each for each in warnings if each.caution and (not (task and each.about) or task in each.about)
    ]
    cautions = list(dict.fromkeys([*own, *cautions[-_MOST_BESIDE_THE_FINDING:]]))
    return Warnings(cautions, [each for each in warnings if each not in cautions])
