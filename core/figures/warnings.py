"""Which of a run's warnings stand beside its finding."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from core.runs import Result
from core.runs.privacy import LEFT_OUT

# Any other warning is taken to change how the result should be read, so a new one is never hidden by mistake.
_ROUTINE = re.compile(
    "Duplicates: |Conflicting labels: |Shared texts: |constant dimensions are set aside|The minutes allow "
    "|means of the heads are compared|left out of training| share texts: |takes the place of"
    r"|Overlap between splits: \d row|under 1% of the texts|Rare classes: \[left out"
)
_MOST_BESIDE_THE_FINDING = 3


class Warnings(NamedTuple):
    cautions: list[str]
    others: list[str]


def warnings_of(result: Result, task: str | None = None, own: Sequence[str] = ()) -> Warnings:
    """With the task on screen, what is only about another task is among the others.

    `own` are the analysis's cautions about what is shown, and come first.
    """
    warnings = [warning for warning in result.warnings if warning not in result.about.failures]
    if not result.about.with_texts:  # format 1 wrote this mark
        warnings = [warning.replace("'…'", LEFT_OUT) for warning in warnings]
    names = {ref.name for ref in (*result.spec.task_refs(), *getattr(result.spec, "stories", ()))}

    def is_elsewhere(warning: str) -> bool:
        named = {name for name in names if re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", warning)}
        return task in names and bool(named) and task not in named

    # What the analysis itself found comes last, and is the most telling.
    cautions = [each for each in warnings if not (_ROUTINE.search(each) or is_elsewhere(each))]
    cautions = list(dict.fromkeys([*own, *cautions[-_MOST_BESIDE_THE_FINDING:]]))
    return Warnings(cautions, [each for each in warnings if each not in cautions])
