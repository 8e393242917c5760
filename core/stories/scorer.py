"""A trained scorer as a folder: the encoder as transformers saves it, heads.safetensors and scorer.json."""

from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from core.access import is_shared, require_own_machine
from core.analysis import Frozen
from core.encoders import files
from core.errors import InputError
from core.storage import read_json, workspace, write_json

SETTINGS, HEADS = "scorer.json", "heads.safetensors"
_SAVED, _LEAST_AUC = "scorers.json", 0.9


def weakness(auc: float | None) -> list[str]:
    """In a trial, a scorer at 0.81 agreed with people less than untrained perplexity, and one at 0.94 far more."""
    if auc is None or auc >= _LEAST_AUC:
        return []
    return [
        f"The scorer's held-out AUC is {auc:.2f}. Below {_LEAST_AUC} it may agree with people less than perplexity "
        "does. Train the default encoder on thousands of stories such as rocstories."
    ]


class Blend(Frozen):
    """score = sigmoid(union * logit + perplexity * log perplexity + bias)"""

    language_model: str
    revision: str | None
    union: float
    perplexity: float
    bias: float


class Settings(Frozen):
    """How a scorer reads and scores a story."""

    format: Literal[1] = 1
    about: str = ""
    placeholders: bool
    window: int = Field(ge=4)
    """The tokens that scoring reads at once, which may be more than training did."""
    reconstructs: bool
    sentence_scores: bool = False
    blend: Blend | None = None
    auc: float | None = None
    """On its held-out pairs. Early scorers did not keep it."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not ((folder / SETTINGS).is_file() and (folder / HEADS).is_file()):
            raise InputError(
                f"{folder} is no story scorer: it lacks {SETTINGS} or {HEADS}. "
                "Name a folder that `encoderscope stories train` wrote."
            )
        try:
            return cls(**read_json(folder / SETTINGS))
        except InputError as error:
            raise InputError(
                f"The {SETTINGS} in {folder} is damaged, or of a later version. Copy it again, or upgrade Encoderscope."
            ) from error


class ScorerRef(Frozen):
    path: str
    revision: str

    @classmethod
    def of(cls, source: str | Path) -> Self:
        require_own_machine(source)
        folder = Path(source).expanduser().resolve()
        Settings.read(folder)
        return cls(path=str(folder), revision=files.content_revision(folder))

    def folder(self) -> Path:
        require_own_machine(self.path)
        files.content_revision(Path(self.path), self.revision)
        return Path(self.path)


def _saved_elsewhere() -> list[str]:
    with suppress(OSError, InputError):
        return list(map(str, read_json(workspace() / _SAVED).get("folders", [])))
    return []


def remember_scorer(folder: Path) -> None:
    write_json(workspace() / _SAVED, {"folders": list(dict.fromkeys([*_saved_elsewhere(), str(folder)]))})


def stored_scorers() -> dict[str, str]:
    """The scorers in the workspace and those saved from it, newest first: what each is, by its folder."""
    found = [path for part in ("models", "saved_models") for path in workspace().glob(f"{part}/[!.]*/{SETTINGS}")]
    found += [path for each in _saved_elsewhere() if not is_shared() and (path := Path(each, SETTINGS)).is_file()]
    scorers = {}
    for path in sorted(found, key=lambda path: -path.stat().st_mtime):
        with suppress(InputError):
            scorers[str(path.parent)] = f"{Settings.read(path.parent).about} ({path.parent.name[:12]})"
    return scorers
