"""How the catalogue describes a task and its published files."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class HubFile:
    """A file of a data set on the Hugging Face Hub."""

    repo: str
    path: str
    revision: str = "main"


@dataclass(frozen=True)
class Part:
    """Where one split is published."""

    file: HubFile | str
    """A plain address where it is not on the Hub."""
    columns: tuple[str, ...] = ()
    """The text or texts, then the label. Numbers, from 0, in a file without a header. A treebank has none."""
    member: str | None = None
    """The table inside a zip archive."""
    where: tuple[str, str] | None = None
    """A column and its value, where one table holds every split."""


@dataclass(frozen=True)
class CatalogueEntry:
    title: str
    group: str
    summary: str
    credit: str
    """Who made the data, and who labelled it."""
    licence: str
    source: str
    """The page of the files that are downloaded."""
    parts: Mapping[str, Part]
    """By split. Without a dev part, dev is cut from train."""
    splits: str
    """How the downloaded splits relate to the official ones."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Published label -> class name, in the order of the published codes. Empty for scores and treebanks."""
    drop_repeats: bool = False
    """Keep each text once. Off for benchmarks, whose official splits are kept as they are."""
    local_treebanks: tuple[Mapping[str, tuple[str, ...]], ...] = ()
    """For a treebank: sets of files under ENCODERSCOPE_DATA/ud, by split. The first complete set is read."""

    @property
    def is_treebank(self) -> bool:
        return bool(self.local_treebanks)
