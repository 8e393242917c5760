"""Where the workspace lives, and how anything is written into it: whole or not at all."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from core.errors import InputError

FORMAT_VERSION = 1


def workspace(part: str = "") -> Path:
    """A folder of the workspace, made on first use. A workspace of a newer format is refused untouched."""
    root = Path(os.environ.get("ENCODERSCOPE_HOME") or platformdirs.user_data_path("encoderscope")).expanduser()
    marker = root / "workspace.json"
    if not marker.exists():
        write_json(marker, {"format": FORMAT_VERSION})
    elif (found := read_json(marker).get("format", FORMAT_VERSION)) > FORMAT_VERSION:
        raise InputError(
            f"The workspace at {root} has format {found}, and this version of Encoderscope reads up to "
            f"{FORMAT_VERSION}. Upgrade Encoderscope, or point ENCODERSCOPE_HOME at another folder."
        )
    folder = root.resolve() / part
    folder.mkdir(exist_ok=True)
    return folder


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path to fill, as a file or a folder. It becomes `target` only if the block succeeds.

    A file replaces an older one. Folders are named after their content, so one that is there already stays.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        try:
            scratch.replace(target)
        except OSError:
            if not (scratch.is_dir() and target.is_dir()):
                raise
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            scratch.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1), encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Restore the file, or delete it.") from error
    if not isinstance(value, dict):
        raise InputError(f"{path} does not hold a JSON object. Restore the file, or delete it.")
    return value


def fingerprint(value: Any) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def disk_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
