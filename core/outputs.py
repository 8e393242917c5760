"""Write files and folders at paths that the user names, without losing anything that is there.

Every command and Python call that writes outside the workspace goes through `OutputFile` or `copy_to_folder`.
"""

import filecmp
import io
import os
import re
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from core.access import require_own_machine, require_writable_at
from core.errors import InputError

_STANDARD_STREAM = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+")
_UNFINISHED = ".encoderscope-saving"


def user_path(given: object) -> Path:
    """Return a path as a user types or pastes it, without the quotation marks that "Copy as path" adds."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A path is needed here, and {given!r} is not one. Name a file or a folder.")
    typed = os.fsdecode(given).strip().strip('"“”')
    if len(typed) > 1 and typed[0] == typed[-1] == "'":
        typed = typed[1:-1]
    if not typed or "\0" in typed:
        raise InputError(f"{given!r} is not a path. Name a file or a folder.")
    return Path(os.path.expanduser(typed))  # noqa: PTH111 (pathlib raises where ~name is no user)


class FileKind(NamedTuple):
    """A kind of file that a command writes, and may therefore replace."""

    description: str
    """What a message calls it, such as "a report of Encoderscope"."""
    recognises: Callable[[Path], bool]
    """Tells whether an existing file is of this kind. It may raise OSError or ValueError for one that is not."""


class OutputFile:
    """A file that is about to be written. Create it before the work starts, so that a refusal comes early.

    Args:
        path: Where to write. A symbolic link is written through, and a pipe or a device is written into.
        kind: What will be written. An existing file of this kind is replaced.
        inputs: The files and folders that the work reads. None of their files is replaced, even with `force`.
        force: Whether to replace an existing file of another kind.
    """

    def __init__(
        self, path: str | Path, kind: FileKind, *, inputs: Iterable[str | Path] = (), force: bool = False
    ) -> None:
        self.path, self._kind, self._force = user_path(path), kind, force
        self._inputs = [user_path(each) for each in inputs if each]
        if isinstance(path, str) and path.endswith(("/", os.sep)):
            raise InputError(f"{path} is a folder. Name a file to write.")
        self._check()

    def write(self, content: bytes) -> Path:
        """Write the file whole or not at all, and return its path."""
        self._check()  # a file may have appeared there while the work ran
        if is_stream(self.path):
            with self.path.open("ab") as stream:
                stream.write(content)
            return self.path
        target = _without_links(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.with_name(f".{uuid.uuid4().hex}")
        try:
            scratch.write_bytes(content)
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
        return self.path

    def _check(self) -> None:
        path = self.path
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.is_file() and any(each.is_file() and each.samefile(path) for each in self._inputs):
            raise InputError(f"{path} is an input, which is never replaced. Name another file.")
        if is_stream(self.path):
            return
        target = _without_links(path)
        _require_permission(target, target.parent)
        if not target.exists():
            return
        if not os.access(target, os.W_OK):
            raise InputError(f"{path} is write-protected. Name another file.")
        if not target.stat().st_size or self._is_of_the_same_kind():
            return
        for folder in filter(Path.is_dir, self._inputs):
            parents = [*target.parents, *Path(os.path.abspath(path)).parents]  # noqa: PTH100 (it keeps links)
            if any(parent.exists() and folder.samefile(parent) for parent in parents):
                raise InputError(f"{path} is in the input folder {folder}, so it is never replaced. Name another file.")
        if not self._force:
            raise InputError(
                f"{path} exists, and is not {self._kind.description}. Name another file, or replace this one with "
                "--force (force=True in Python)."
            )

    def _is_of_the_same_kind(self) -> bool:
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
            return self._kind.recognises(self.path)
        return False


def is_stream(path: Path) -> bool:
    """Tell whether a path names standard output, a pipe or a device, which is written into and never replaced."""
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or bool(_STANDARD_STREAM.fullmatch(str(path)))


def start_of(path: Path, size: int = 65_536) -> bytes:
    """Return the first bytes of a file, by which its kind is recognised."""
    with path.open("rb") as file:
        return file.read(size)


def check_model_folder(given: str | Path, *, may_hold_model: bool = False) -> Path:
    """Return the folder in which a model is to be saved, or refuse one that holds anything or cannot be written.

    Args:
        given: The path as the user gave it.
        may_hold_model: Whether to accept a folder with a model in it. That is for a command that was run before, and
            so may find its own model there. `copy_to_folder` then compares the files.
    """
    path = user_path(given)
    require_own_machine(path)
    folder = _without_links(path)
    if may_hold_model and any([*folder.glob("*.safetensors"), *folder.glob("*/probe.safetensors")]):
        return folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise _occupied(folder)
    _require_permission(folder, folder)
    return folder


def copy_to_folder(source: Path, given: str | Path) -> Path:
    """Copy a model's files into a new or empty folder, and return that. A folder that holds them already is accepted.

    An existing folder is filled and never replaced, since it may be a working directory. The copies get the
    permissions of new files.
    """
    folder = check_model_folder(given, may_hold_model=True)
    names = [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
    if folder.is_dir() and filecmp.cmpfiles(source, folder, names, shallow=False)[0] == names:
        return folder
    check_model_folder(folder)
    staging = folder / _UNFINISHED
    try:
        staging.mkdir(parents=True)  # of two saves at once, only one can make it
    except FileExistsError:
        raise _occupied(folder) from None
    try:
        if list(folder.iterdir()) != [staging]:
            raise _occupied(folder)
        for name in names:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, staging / name)
        for entry in list(staging.iterdir()):
            entry.rename(folder / entry.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return folder


def zip_of(files: Mapping[str, bytes]) -> bytes:
    """Return a zip of these contents by name, whose files unpack with ordinary permissions."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
            archive.getinfo(name).external_attr = 0o100644 << 16
    return buffer.getvalue()


def _without_links(path: Path) -> Path:
    """Return the absolute path that a path leads to. Nothing needs to exist there."""
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise InputError(f"{path} is a link that leads back to itself. Name another path.")
    return target


def _occupied(folder: Path) -> InputError:
    return InputError(f"{folder} is there already and would be overwritten. Name a new or empty folder.")


def _require_permission(target: Path, folder: Path) -> None:
    """Refuse a target that cannot be written because of `folder`, or of its nearest parent that exists."""
    require_writable_at(target)
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{target} cannot be made, since {nearest} is no folder that you may write to. Name another.")
