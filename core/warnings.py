"""Warnings as records, raised from deep inside a computation and collected by whoever started it."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

LEFT_OUT = "[left out with the texts]"
FAILURE = "failure"
"""The kind of the warning that gives the cause of a failed cell."""
AGREEMENT = "annotator_agreement"
"""The kind of the note on how well a task's annotators agreed, which pages show beside the scores."""


class WarningRecord(str):
    """A warning's message, together with the facts about it that code may act on. No code reads the wording.

    Args:
        message: The sentences that the user reads.
        kind: A stable name in snake case, such as "few_test_rows". Tests and scripts match on this.
        caution: Whether it changes how the result should be read. A caution stands beside the finding. Anything that
            the product has already dealt with is a note, with `caution=False`.
        about: The names of the tasks or sets that it concerns. Empty means the whole run.
        cites: The stretches of the message that come from the user's data, exactly as they stand in it, quotation
            marks included. They are removed wherever the texts are.
    """

    kind: str
    caution: bool
    about: tuple[str, ...]
    cites: tuple[str, ...]

    def __new__(
        cls,
        message: str,
        kind: str,
        *,
        caution: bool = True,
        about: str | Iterable[str] = (),
        cites: str | Iterable[str] = (),
    ) -> Self:
        record = super().__new__(cls, message)
        record.kind, record.caution = kind, caution
        record.about, record.cites = _as_tuple(about), _as_tuple(cites)
        return record

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        """Let a record be copied, cached and sent between processes. Its other attributes follow as its state."""
        return str(self), self.kind

    def as_dict(self) -> dict[str, Any]:
        """Return the record as JSON holds it. `WarningRecord(**fields)` reads it back."""
        return {"message": str(self), **vars(self)}

    def changed(self, **fields: Any) -> "WarningRecord":
        """Return a copy with some of the constructor's arguments replaced."""
        return WarningRecord(**self.as_dict() | fields)

    def about_task(self, name: str) -> "WarningRecord":
        """Return a copy that concerns the named task, and opens with its name."""
        return self.changed(message=f"{name}: {self}", about=name)

    def without_citations(self) -> "WarningRecord":
        """Return a copy in which a mark stands for everything that it cites from the user's data."""
        message = str(self)
        for cited in sorted(self.cites, key=len, reverse=True):
            message = message.replace(cited, LEFT_OUT)
        return self.changed(message=message, cites=())


def _as_tuple(texts: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, [texts] if isinstance(texts, str) else texts))


_collected: ContextVar[list[WarningRecord] | None] = ContextVar("collected_warnings", default=None)


def warn(
    message: str,
    kind: str,
    *,
    caution: bool = True,
    about: str | Iterable[str] = (),
    cites: str | Iterable[str] = (),
) -> None:
    """Tell the reader of the result something that qualifies it. `WarningRecord` describes the arguments."""
    pass_on(WarningRecord(message, kind, caution=caution, about=about, cites=cites))


def pass_on(record: WarningRecord) -> None:
    """Raise a warning that is a record already. Outside `collecting_warnings` it becomes one of Python's."""
    collected = _collected.get()
    if collected is None:
        warnings.warn(str(record), stacklevel=3)
    elif record not in collected:
        collected.append(record)


@contextmanager
def collecting_warnings() -> Iterator[list[WarningRecord]]:
    """Collect the warnings of a block in the list that is yielded, each once."""
    collected: list[WarningRecord] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
