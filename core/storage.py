"""The workspace's folders, and how files are written into them: whole or not at all."""

import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from core.access import is_read_only, require_writable_at
from core.errors import InputError
from core.home import home
from core.outputs import copy_to_folder, zip_of

FORMAT_VERSION = 2
_RENAME_TRIES = 20
SCRATCH = "." + "[0-9a-f]" * 32 + "*"
EARLIER_MODELS = "earlier_models"


def workspace(part: str = "") -> Path:
    """Return a folder of the workspace, which is made on first use. A workspace of a newer format is refused."""
    root = home()
    marker = root / "workspace.json"
    found = read_json(marker).get("format", FORMAT_VERSION) if marker.exists() else 0
    if not isinstance(found, int) or found > FORMAT_VERSION:
        raise InputError(
            f"The workspace at {root} has format {found}, and this version of Encoderscope reads up to "
            f"{FORMAT_VERSION}. Upgrade Encoderscope, or point ENCODERSCOPE_HOME at another folder."
        )
    if found < FORMAT_VERSION and not is_read_only() and (not found or os.access(root, os.W_OK)):
        write_json(marker, {"format": FORMAT_VERSION})
    folder = root.resolve() / part
    if not is_read_only():
        folder.mkdir(exist_ok=True)
    return folder


def scratch_beside(target: Path) -> Path:
    """Return a new hidden path in the target's folder. Those that a killed process leaves behind match SCRATCH."""
    return target.with_name(f".{uuid.uuid4().hex}{target.suffix}")


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path to fill, as a file or a folder. It becomes `target` only if the block succeeds.

    A file replaces an older one. Folders are named after their content, so an existing folder is left as it is.
    """
    require_writable_at(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_beside(target)
    try:
        yield scratch
        _move_into_place(scratch, target)
    finally:
        remove(scratch)


def _move_into_place(scratch: Path, target: Path) -> None:
    """Rename `scratch` to `target`, with retries: Windows refuses while a page is reading the target."""
    for tries_left in reversed(range(_RENAME_TRIES)):
        try:
            scratch.replace(target)
            return
        except OSError as error:
            if scratch.is_dir() and target.is_dir():
                return
            if not (tries_left and isinstance(error, PermissionError)):
                raise
        time.sleep(0.05)


def checkpoint_path(key: str) -> Path:
    """Return the file in which the training with this key saves its progress."""
    return workspace("cache") / "checkpoints" / f"{key}.safetensors"


def remove(path: Path) -> None:
    """Delete a file or a folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def model_to_save(key: str) -> Path:
    """Return the workspace's folder for the trained model with this key.

    While a run is computed again it still shows its earlier tables, so the earlier model comes first.
    """
    return next(workspace("runs").glob(f"*/{EARLIER_MODELS}/{key}"), workspace("models") / key)


def copy_model(key: str, target: str | Path) -> Path:
    """Copy a model that a run trained from the workspace to a folder that the user names, and return that."""
    stored = model_to_save(key) if re.fullmatch("[0-9a-f]+", key) else None
    if stored is None or not stored.is_dir():
        raise InputError("This run's model is not in this workspace. Run it again here to train the model.")
    return copy_to_folder(stored, target)


def write_json(path: Path, value: Any) -> None:
    """Write a value as a JSON file, whole or not at all."""
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1), encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """Read a file that holds a JSON object."""
    try:
        value = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Restore the file, or delete it.") from error
    if not isinstance(value, dict):
        raise InputError(f"{path} does not hold a JSON object. Restore the file, or delete it.")
    return value


def fingerprint(value: Any) -> str:
    """Return a short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def disk_bytes(folder: str | Path) -> int:
    """Return the total size of the files in a folder and its subfolders."""
    total = 0
    # A worker may rename a file at any moment.
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                total += disk_bytes(entry.path) if entry.is_dir(follow_symlinks=False) else entry.stat().st_size
    return total


def zipped(folder: Path, *names: str) -> bytes:
    """Return a zip of the named files of a folder."""
    return zip_of({name: (folder / name).read_bytes() for name in names})
