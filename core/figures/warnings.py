"""Which of a run's warnings stand beside its finding."""

from collections.abc import Sequence
from typing import NamedTuple

from core.runs import Result
from core.warnings import FAILURE

_MOST_BESIDE_THE_FINDING = 2


class Warnings(NamedTuple):
    """A run's warnings in two groups: those that stand beside the finding, and the others."""

    cautions: list[str]
    others: list[str]


def warnings_of(result: Result, task: str | None = None, analysis_cautions: Sequence[str] = ()) -> Warnings:
    """Sort a run's warnings into the cautions that stand beside its finding, and the others.

    Args:
        result: The run.
        task: The task on screen. Warnings that are only about other tasks are left out.
        analysis_cautions: The analysis's cautions about what is on screen, which come first.
    """
    warnings = [each for each in result.warnings if each.kind != FAILURE]
    warnings = [each for each in warnings if not (task and each.about) or task in each.about]
    # What the analysis itself found was raised last, and is the most telling.
    cautions = list(dict.fromkeys([*analysis_cautions, *(each for each in reversed(warnings) if each.caution)]))
    notes = [each for each in warnings if each not in cautions]
    return Warnings(cautions[:_MOST_BESIDE_THE_FINDING], [*cautions[_MOST_BESIDE_THE_FINDING:], *notes])
