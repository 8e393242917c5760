"""A task together with the account of how it was read."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING

import pandas as pd

from core.errors import InputError
from core.tasks.options import ReadOptions
from core.tasks.task import Task

if TYPE_CHECKING:
    from core.tasks.store import TaskInfo

DROPPED_COLUMNS = ["file", "line", "reason", "content"]


def no_dropped_rows() -> pd.DataFrame:
    return pd.DataFrame(columns=DROPPED_COLUMNS)


@dataclass(frozen=True, eq=False)
class Reading:
    task: Task
    warnings: list[str] = field(default_factory=list)
    dropped: pd.DataFrame = field(default_factory=no_dropped_rows)
    """Each row that was left out: its file, its line (from 1), the reason, and the start of its content."""
    columns: list[str] = field(default_factory=list)
    """What the options can name: a table's columns, or a treebank's annotations."""
    chosen: ReadOptions = field(default_factory=ReadOptions)
    """The columns that were used, whether named or guessed."""
    preview: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The first rows with all their columns, as the file has them."""

    def binned(self, bins: int | None) -> "Reading":
        if bins is None:
            return self
        if not self.task.is_regression:
            unused = f"{self.task.name} has classes and not scores, so the option bins does not apply."
            return replace(self, warnings=[*self.warnings, unused])
        task = self.task.binned(bins)
        done = f"The scores were binned into {len(task.classes)} classes, with edges from the train split."
        if len(task.classes) < bins:
            done += f" Too many scores are equal for {bins} classes."
        return replace(self, task=task, warnings=[*self.warnings, done])


class ChoiceError(InputError):
    """The table was read, but its columns make no task. The preview lets a page offer other columns."""

    preview: pd.DataFrame


@dataclass
class Log:
    """Collects what the user should know while a task is read."""

    warnings: list[str] = field(default_factory=list)
    dropped: list[tuple[str, int, str, str]] = field(default_factory=list)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def drop(self, file: str, line: int, reason: str, content: str = "") -> None:
        self.dropped.append((file, int(line), reason, content[:120].encode(errors="replace").decode()))

    def dropped_rows(self) -> pd.DataFrame:
        return pd.DataFrame(sorted(self.dropped), columns=DROPPED_COLUMNS)

    def all_warnings(self) -> list[str]:
        return self.warnings + [
            f"Left out {counted(len(lines), 'row')} of {file} with {reason}: "
            f"{'line' if len(lines) == 1 else 'lines'} {listed(lines, quote=False)}."
            for (file, reason), lines in self.dropped_rows().groupby(["file", "reason"])["line"]
        ]


def labels_in_words(task: "Task | TaskInfo") -> str:
    if task.is_regression:
        return "scores"
    return f"{len(task.classes):,} labels, several a row" if task.is_multilabel else f"{len(task.classes):,} classes"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(values: Iterable[object], *, most: int = 8, quote: bool = True) -> str:
    """The first few values, for a message."""
    first = [str(value) for value in islice(values, most + 1)]
    short = [value if len(value) <= 60 else value[:60] + "…" for value in first[:most]]
    return ", ".join(f"'{value}'" if quote else value for value in short) + (" and more" if len(first) > most else "")
