"""What an analysis tells the runner."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from pydantic import BaseModel

from core import __version__
from core.analysis.spec import Spec
from core.storage import fingerprint

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Cell:
    """One restartable piece of work: `compute(*arguments)`, with frozen models as the arguments."""

    label: str
    compute: Callable[..., Tables]
    arguments: tuple[BaseModel, ...]
    seconds: Callable[[], float] = lambda: 1.0
    """A rough cost, for the estimate and the progress bar."""
    is_light: Callable[[], bool] = lambda: False
    """Whether the work is small array operations that one core does best, and is safe beside others in threads."""

    @property
    def key(self) -> str:
        """The same work has the same key in every run, so it is done once."""
        function = f"{self.compute.__module__}.{self.compute.__name__}"
        return fingerprint([__version__, function, [argument.model_dump(mode="json") for argument in self.arguments]])


@dataclass(frozen=True)
class Analysis:
    spec: type[Spec]
    stages: tuple[Callable[[Any, Tables], list[Cell]], ...]
    """Each gets the spec and the tables of the stages before it. The cells of one stage are independent."""
    combine: Callable[[Any, Tables], Tables] = lambda spec, tables: tables
    """From the cells' tables, stacked, to the result. It must be quick, and cope with cells that failed."""
    later_seconds: Callable[[Any], float] = lambda spec: 0.0
    """A rough cost of the stages after the first, whose cells are not known beforehand."""
    tables_with_data: frozenset[str] = field(default_factory=frozenset)
    """Tables that quote the task's texts or labels, and so may not be published with the figures."""
    shows_partial: bool = False
    """Whether the cells finished so far are worth drawing while the others run."""
    fields_with_data: frozenset[str] = field(default_factory=frozenset)
    """Optional fields of the spec that hold the user's texts. They are left out wherever those tables are."""


def joined(parts: Iterable[Tables]) -> Tables:
    """Stack tables of the same name. Empty ones are left out, so a name that is present has rows."""
    pieces: dict[str, list[pd.DataFrame]] = {}
    for tables in parts:
        for name, table in tables.items():
            if len(table):
                pieces.setdefault(name, []).append(table)
    return {name: pd.concat(each, ignore_index=True) for name, each in pieces.items()}
