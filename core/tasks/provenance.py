"""What a task remembers of the file that it was read from. None of it enters the task's digest."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

import numpy as np
import pandas as pd

from core.storage import fingerprint

LabelValue = bool | int | float | str


@dataclass(frozen=True)
class Agreement:
    """How well several annotators agreed, over the items that at least two of them labelled, ties included."""

    annotators: int
    items: int
    ties: int
    """The number of items that were left out because no answer had a majority."""
    level: Literal["nominal", "interval"]
    """Classes and sets of labels are nominal, and scores are interval."""
    alpha: float | None
    """Krippendorff's alpha at that level. It is None where all answers are the same, which leaves it undefined."""
    raw: float
    """The share of an item's pairs of answers that are equal, averaged over the items."""

    def describe(self) -> str:
        """Return the agreement in a sentence that cites none of the user's data."""
        alpha = "undefined" if self.alpha is None else f"{self.alpha:.2f}"
        scope = f"over {self.items:,} {'item' if self.items == 1 else 'items'} with several answers"
        if self.level == "interval":
            return f"The {self.annotators:,} annotators' scores have a Krippendorff's alpha of {alpha}, {scope}."
        return (
            f"The {self.annotators:,} annotators agree in {self.raw:.0%} of their pairs of answers "
            f"(Krippendorff's alpha {alpha}), {scope}."
        )


@dataclass(frozen=True, eq=False)
class Provenance:
    """Where a task's rows stood in the user's file, and what else that file said about them."""

    rows: pd.DataFrame
    """Under the index of the task's rows: `position` among the file's data rows from 0, and `text_length`."""
    other_columns: pd.DataFrame
    """Under the same index: the columns of the file that the task does not use, as text."""
    label_values: dict[str, LabelValue] = field(default_factory=dict)
    """The value that the user gave for each class, in the user's order."""
    agreement: Agreement | None = None
    text_columns: tuple[str, ...] = ()
    """The heading of the texts, or the two of a pair. Empty where the file had no header."""

    def as_dict(self) -> dict[str, Any]:
        """Return everything but the two tables, as JSON holds it."""
        return {
            "label_values": list(self.label_values.items()),
            "agreement": asdict(self.agreement) if self.agreement else None,
            "text_columns": self.text_columns,
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any], rows: pd.DataFrame, other_columns: pd.DataFrame) -> "Provenance":
        """Rebuild a provenance from its two tables and what `as_dict` returned."""
        agreement = Agreement(**fields["agreement"]) if fields["agreement"] else None
        return cls(rows, other_columns, dict(fields["label_values"]), agreement, tuple(fields["text_columns"]))

    @cached_property
    def digest(self) -> str:
        """A hash of the content, under which it is stored."""
        columns = [self.rows["position"], *(cells for _, cells in self.other_columns.items())]
        hashes = (pd.util.hash_pandas_object(cells, index=False, categorize=False) for cells in columns)
        content = [sha256(each.to_numpy().tobytes()).hexdigest() for each in hashes]
        lengths = sha256(self.rows["text_length"].to_numpy().tobytes()).hexdigest()
        return fingerprint([content, lengths, list(self.other_columns), self.as_dict()])

    def for_rows(self, rows: pd.DataFrame) -> "Provenance | None":
        """Return the part that describes these rows of a task, or None if they are not the rows that were read.

        A program may have shuffled and renumbered the rows since. The lengths of their texts then no longer match.
        """
        part = self
        if not rows.index.equals(self.rows.index):
            if not rows.index.isin(self.rows.index).all():
                return None
            part = replace(self, rows=self.rows.loc[rows.index], other_columns=self.other_columns.loc[rows.index])
        return part if np.array_equal(part.rows["text_length"], text_lengths(rows)) else None

    def with_index(self, index: pd.Index) -> "Provenance":
        """Return a copy whose rows, in their present order, are numbered by `index`."""
        return replace(self, rows=self.rows.set_axis(index), other_columns=self.other_columns.set_axis(index))


def text_lengths(rows: pd.DataFrame) -> np.ndarray:
    """Return the number of characters in each row's text, or zeros for a task of vectors."""
    if "text" not in rows:
        return np.zeros(len(rows), dtype=np.int64)
    return rows["text"].astype("str").str.len().fillna(0).to_numpy(np.int64)
