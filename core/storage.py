"""The workspace's folders, and how anything is written into them: whole or not at all."""

import filecmp
import hashlib
import io
import json
import os
import re
import shutil
import time
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from core.access import is_read_only, require_own_machine, require_writable
from core.errors import InputError
from core.home import home

FORMAT_VERSION = 2
_RENAME_TRIES = 20
SCRATCH = "." + "[0-9a-f]" * 32 + "*"
EARLIER_MODELS = "earlier_models"


def workspace(part: str = "") -> Path:
    """A folder of the workspace, made on first use. A workspace of a newer format is refused untouched."""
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
    """A hidden name that nothing else has. Those that a killed process leaves behind match SCRATCH."""
    return target.with_name(f".{uuid.uuid4().hex}{target.suffix}")


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path to fill, as a file or a folder. It becomes `target` only if the block succeeds.

    A file replaces an older one. Folders are named after their content, so one that is there already stays.
    """
    if is_read_only() and target.resolve().is_relative_to(home().resolve()):
        require_writable()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_beside(target)
    try:
        yield scratch
        _move_into_place(scratch, target)
    finally:
        remove(scratch)


def _move_into_place(scratch: Path, target: Path) -> None:
    """Windows refuses while another process is reading the target, as a page that watches a run often is."""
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
    return workspace("cache") / "checkpoints" / f"{key}.safetensors"


def remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def holds_model(folder: Path) -> bool:
    """The same command again finds its own model there, which saving checks file by file."""
    return bool([*folder.glob("*.safetensors"), *folder.glob("*/probe.safetensors")])


def require_free(folder: Path) -> None:
    """Refuse a place for a model that holds anything, or that cannot be written to."""
    require_own_machine(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is there already and would be overwritten. Name a new or empty folder.")
    nearest = next(each for each in folder.absolute().parents if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{folder} cannot be made, since {nearest} is no folder that you may write to. Name another.")


def model_to_save(key: str) -> Path:
    """While a run is run again, its tables are the earlier ones, and so are the models that go with them."""
    return next(workspace("runs").glob(f"*/{EARLIER_MODELS}/{key}"), workspace("models") / key)


def copy_model(key: str, target: str | Path) -> Path:
    """Copy a model that a run trained out of the workspace. A target that is that very model already stays."""
    require_own_machine(target)
    if not re.fullmatch("[0-9a-f]+", key) or not (stored := model_to_save(key)).is_dir():
        raise InputError("This run's model is not in this workspace. Run it again here to train the model.")
    folder = Path(target).expanduser().resolve()
    names = [path.relative_to(stored).as_posix() for path in stored.rglob("*") if path.is_file()]
    if filecmp.cmpfiles(stored, folder, names, shallow=False)[0] == names:
        return folder
    require_free(folder)
    with atomic(folder) as scratch:
        shutil.copytree(stored, scratch)
        if folder.is_dir():
            folder.rmdir()
    return folder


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


def write_file(path: str | Path, content: bytes) -> Path:
    """For a file that the user names."""
    if (target := Path(path).expanduser()).is_dir():
        raise InputError(f"{target} is a folder. Name a file to write.")
    with atomic(target) as scratch:
        scratch.write_bytes(content)
    return target


def disk_bytes(folder: str | Path) -> int:
    total = 0
    # A worker may rename a file at any moment.
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                total += disk_bytes(entry.path) if entry.is_dir(follow_symlinks=False) else entry.stat().st_size
    return total


def zipped(folder: Path, *names: str) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.write(folder / name, name)
    return buffer.getvalue()
