"""The result of reading a task, and the log in which the readers record warnings and dropped rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Protocol

import pandas as pd

from core.errors import InputError
from core.tasks.options import ReadOptions
from core.tasks.task import Task
from core.warnings import WarningRecord

DROPPED_COLUMNS = ["file", "line", "reason", "content"]


def no_dropped_rows() -> pd.DataFrame:
    """Return an empty table of dropped rows."""
    return pd.DataFrame(columns=DROPPED_COLUMNS)


@dataclass(frozen=True, eq=False)
class Reading:
    """A task, with the warnings, dropped rows and choice of columns from reading it."""

    task: Task
    warnings: list[WarningRecord] = field(default_factory=list)
    dropped: pd.DataFrame = field(default_factory=no_dropped_rows)
    """Each row that was left out: its file, its line (from 1), the reason, and the start of its content."""
    columns: list[str] = field(default_factory=list)
    """The names that the options can refer to: a table's columns, or a treebank's annotations."""
    chosen: ReadOptions = field(default_factory=ReadOptions)
    """The columns that were used, whether they were named or inferred."""
    preview: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The first rows of the file, with all their columns."""

    def binned(self, bins: int | None) -> "Reading":
        """Return the reading with its scores turned into `bins` classes. With None, return it unchanged."""
        if bins is None:
            return self
        if not self.task.is_regression:
            message = f"{self.task.name} has classes and not scores, so the option bins does not apply."
            return self.with_warning(WarningRecord(message, "unused_option", caution=False))
        task = self.task.binned(bins)
        message = f"The scores were binned into {len(task.classes)} classes, with edges from the train split."
        if len(task.classes) < bins:
            message += f" Too many scores are equal for {bins} classes."
        return replace(self, task=task).with_warning(WarningRecord(message, "scores_binned", caution=False))

    def with_warning(self, warning: WarningRecord) -> "Reading":
        """Return the reading with one more warning."""
        return replace(self, warnings=[*self.warnings, warning])


class ChoiceError(InputError):
    """The table was read, but its columns make no task. A page shows `preview`, so that the user can pick others."""

    preview: pd.DataFrame


@dataclass
class Log:
    """Collects the warnings and the dropped rows while a file is read.

    Whatever a message takes from the user's data goes through `cite`, so that it can be removed from a shared report:

        log.note(f"These sheets were not read: {log.cite(listed(sheets))}.", "parts_not_read")
    """

    warnings: list[WarningRecord] = field(default_factory=list)
    dropped: list[tuple[str, int, str, str]] = field(default_factory=list)
    """The file, line, reason and content of each dropped row."""
    _cited: list[str] = field(default_factory=list)

    def cite(self, text: str) -> str:
        """Return `text`, and mark it as the user's data in the next warning."""
        self._cited.append(text)
        return text

    def quote(self, *values: object, most: int = 8) -> str:
        """Return the first `most` values in quotation marks, and mark them as the user's data in the next warning."""
        return self.cite(listed(values, most=most))

    def warn(self, message: str, kind: str = "reading", *, caution: bool = True, cites: Iterable[str] = ()) -> None:
        """Record a warning, unless it is there already. `WarningRecord` describes the arguments."""
        cited = [*self._cited, *([cites] if isinstance(cites, str) else cites)]
        self._cited.clear()
        if message not in self.warnings:
            in_message = dict.fromkeys(text for text in cited if text in message)
            self.warnings.append(WarningRecord(message, kind, caution=caution, cites=in_message))

    def note(self, message: str, kind: str) -> None:
        """Record something that the reader has dealt with, and that does not change how a result should be read."""
        self.warn(message, kind, caution=False)

    def drop(self, file: str, line: int, reason: str, content: str = "") -> None:
        """Record a dropped row. `reason` completes the phrase "a row with ...", and holds none of the user's data."""
        self.dropped.append((file, int(line), reason, content[:120].encode(errors="replace").decode()))

    def dropped_rows(self) -> pd.DataFrame:
        """Return the dropped rows in the order of their files and lines."""
        return pd.DataFrame(sorted(self.dropped), columns=DROPPED_COLUMNS)

    def all_warnings(self) -> list[WarningRecord]:
        """Return the warnings, followed by a note for each file and reason under which rows were dropped."""
        notes = []
        for (file, reason), lines in self.dropped_rows().groupby(["file", "reason"])["line"]:
            where = f"{'line' if len(lines) == 1 else 'lines'} {listed(lines, quote=False)}"
            message = f"Left out {counted(len(lines), 'row')} of {file} with {reason}: {where}."
            notes.append(WarningRecord(message, "rows_dropped", caution=False, cites=str(file)))
        return self.warnings + notes


class _HasLabels(Protocol):
    """A task, or the summary of a stored one."""

    @property
    def is_regression(self) -> bool: ...
    @property
    def is_multilabel(self) -> bool: ...
    @property
    def classes(self) -> list[str]: ...


def labels_in_words(task: _HasLabels) -> str:
    """Describe a task's labels in a few words, such as "3 classes" or "scores"."""
    if task.is_regression:
        return "scores"
    return f"{len(task.classes):,} labels, several a row" if task.is_multilabel else f"{len(task.classes):,} classes"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a count with its noun, such as "1 row" or "1,200 rows". `plural` is for irregular nouns."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(values: Iterable[object], *, most: int = 8, quote: bool = True) -> str:
    """Join the first `most` values with commas for a message, each cut to 60 characters and quoted if `quote`."""
    first = [str(value) for value in islice(values, most + 1)]
    short = [value if len(value) <= 60 else value[:60] + "…" for value in first[:most]]
    return ", ".join(f"'{value}'" if quote else value for value in short) + (" and more" if len(first) > most else "")
