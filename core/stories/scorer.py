"""A trained scorer as a folder: the encoder as transformers saves it, our heads, and the files that describe them."""

import hashlib
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from core.access import is_shared, require_own_machine
from core.analysis import Frozen
from core.encoders import files
from core.errors import InputError
from core.migrations import stories as migrations
from core.outputs import user_path
from core.storage import read_json, workspace, write_json

SETTINGS, HEADS, TRAINED_ON = "scorer.json", "heads.safetensors", "trained_on.safetensors"
_SAVED_FOLDERS = "scorers.json"
# In a trial, a scorer at 0.81 agreed with people less than untrained perplexity did, and one at 0.94 far more.
_LEAST_AUC = 0.9


def weak_scorer_cautions(auc: float | None) -> list[str]:
    """Return a caution if a scorer's held-out AUC is too low to trust, or else nothing."""
    if auc is None or auc >= _LEAST_AUC:
        return []
    return [
        f"The scorer's held-out AUC is {auc:.2f}. Below {_LEAST_AUC} it may agree with people less than perplexity "
        "does. Train the default encoder on thousands of stories such as rocstories."
    ]


class Blend(Frozen):
    """The weights of the second signal: score = sigmoid(union * logit + perplexity * log perplexity + bias)."""

    language_model: str
    revision: str | None
    union: float
    perplexity: float
    bias: float


class ScorerSettings(Frozen):
    """The content of scorer.json: how a scorer reads and scores a story."""

    format: Literal[2] = 2
    about: str = ""
    placeholders: bool
    window: int = Field(ge=4)
    """The number of tokens that scoring reads at once, which may be more than training did."""
    reconstructs: bool
    sentence_scores: bool
    blend: Blend | None = None
    auc: float | None
    """The AUC on its held-out pairs, if that is known."""
    checksums: dict[str, str]
    """The SHA-256 of each safetensors file in the folder."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read the settings in a scorer's folder, or say why it is none."""
        if not ((folder / SETTINGS).is_file() and (folder / HEADS).is_file()):
            raise InputError(
                f"{folder} is no story scorer: it lacks {SETTINGS} or {HEADS}. "
                "Name the folder to which a trained scorer was saved."
            )
        try:
            return cls(**migrations.scorer_settings(read_json(folder / SETTINGS)))
        except InputError as error:
            raise InputError(
                f"The {SETTINGS} in {folder} is damaged, or of a later version. Copy it again, or upgrade Encoderscope."
            ) from error


def checksum_of(file: Path) -> str:
    """Return the SHA-256 of a file."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _has_usable_weights(file: Path) -> bool:
    """Tell whether a safetensors file can be read, holds only finite numbers, and has no zeroed matrix."""
    import numpy as np
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(file, framework="numpy") as tensors:
            for name in tensors.keys():  # noqa: SIM118
                tensor = tensors.get_tensor(name)
                # Models that were trained without segments, such as RoBERTa, may have zeros for their embedding.
                is_zeroed = tensor.ndim == 2 and not tensor.any() and "token_type" not in name
                if is_zeroed or not np.isfinite(tensor).all():
                    return False
    except (SafetensorError, TypeError):
        return False
    return True


@lru_cache(maxsize=16)
def _require_intact(folder: Path, revision: str) -> None:
    """Refuse a scorer whose weights are damaged. `revision` changes with the files, so each version is read once."""
    checksums = ScorerSettings.read(folder).checksums
    for name in sorted({*checksums, *(file.name for file in folder.glob("*.safetensors"))}):
        file = folder / Path(name).name
        is_as_saved = file.is_file() and (name not in checksums or checksum_of(file) == checksums[name])
        if not (is_as_saved and _has_usable_weights(file)):
            raise InputError(f"The {file.name} in {folder} is damaged, or of another model. Copy the folder again.")


class ScorerRef(Frozen):
    """A saved scorer, pinned by the content of its folder."""

    path: str
    revision: str

    @classmethod
    def of(cls, source: str | Path) -> Self:
        """Pin the scorer in a folder, or refuse it if it is damaged."""
        require_own_machine(user_path(source))
        folder = user_path(source).resolve()
        ScorerSettings.read(folder)
        revision = files.content_revision(folder)
        _require_intact(folder, revision)
        return cls(path=str(folder), revision=revision)

    def folder(self) -> Path:
        """Return the scorer's folder, after checking that it still holds the pinned scorer."""
        require_own_machine(self.path)
        folder = Path(self.path)
        _require_intact(folder, files.content_revision(folder, self.revision))
        return folder


def _remembered_folders() -> list[str]:
    with suppress(OSError, InputError):
        return list(map(str, read_json(workspace() / _SAVED_FOLDERS).get("folders", [])))
    return []


def remember_scorer(folder: Path) -> None:
    """Note a folder to which a scorer was saved, so that the page can offer it."""
    write_json(workspace() / _SAVED_FOLDERS, {"folders": list(dict.fromkeys([*_remembered_folders(), str(folder)]))})


def stored_scorers() -> dict[str, str]:
    """Return a label for each scorer in the workspace or saved from it, by its folder and with the newest first."""
    found = [path for part in ("models", "saved_models") for path in workspace().glob(f"{part}/[!.]*/{SETTINGS}")]
    if not is_shared():
        found += filter(Path.is_file, (Path(folder, SETTINGS) for folder in _remembered_folders()))
    scorers = {}
    for path in sorted(found, key=lambda path: -path.stat().st_mtime):
        with suppress(InputError):
            scorers[str(path.parent)] = _label(path.parent)
    return scorers


def _label(folder: Path) -> str:
    """Return a scorer's date, AUC, encoder, corpus and steps. A narrow picker shows only the start."""
    settings = ScorerSettings.read(folder)
    parts = [f"{datetime.fromtimestamp((folder / SETTINGS).stat().st_mtime):%d %b %H:%M}"]
    if settings.auc is not None:
        parts.append(f"AUC {settings.auc:.2f}")
    return " · ".join([*parts, f"{settings.about} ({folder.name[-12:]})"])
