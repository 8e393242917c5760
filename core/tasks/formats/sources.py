"""List the files behind a path, whether it is a file, a folder or a zip archive, and read their unpacked bytes."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO, Any

from core.errors import InputError
from core.tasks import limits

_UNPACKERS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY&SY": bz2.open, rb"\xfd7zXZ\x00": lzma.open}
_UNPACKING_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError)
_UTF8_FLAG = 0x800
_SYSTEM_FILES = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """One file, named by its path below what the user gave."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]

    @property
    def parts(self) -> tuple[str, ...]:
        return PurePosixPath(self.name).parts

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        """Open the file as a stream, which is decompressed if it is gzip, bzip2 or xz."""
        with _readable(self.name), self.open() as stream:
            start = stream.read(10)
            stream.seek(0)
            yield next((unpack(stream) for magic, unpack in _UNPACKERS.items() if re.match(magic, start)), stream)

    def read(self) -> bytes:
        """Return all the unpacked bytes, unless they are over the size limit."""
        limits.check_bytes(self.size, self.name)
        with self.unpacked() as stream:
            if not isinstance(stream, gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile):
                return stream.read()
            # Measured first, so that a file past the limit is refused without filling the memory.
            size = 0
            while block := stream.read(1 << 18):
                size += len(block)
                limits.check_bytes(size, self.name)
            stream.seek(0)
            return stream.read(size)


def file_source(path: Path, name: str | None = None) -> Source:
    """Return the source for one file on disk. It is called `name`, or else by the file's own name."""
    with _readable(str(path)):
        return Source(name or path.name, path.stat().st_size, lambda: path.open("rb"))


@contextmanager
def open_unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Open one file of any size as a stream of unpacked bytes. It may be alone in a zip."""
    with sources_at(path) as sources:
        if len(sources) != 1:
            raise InputError(f"{path.name} holds {len(sources)} files. Unpack it, and name the one to read.")
        with sources[0].unpacked() as stream:
            yield stream


@contextmanager
def sources_at(path: Path) -> Iterator[list[Source]]:
    """Yield every file that the path stands for, in the order of their names."""
    with _readable(str(path)):
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"There is no file or folder at {path}. Check the path.")
        archive = None if path.is_dir() else _open_archive(path)
    if archive is None:
        yield _below_common_folder(_folder_sources(path), path) if path.is_dir() else [file_source(path)]
        return
    with archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        limits.check_files(len(members), path.name)
        sources = [Source(_member_name(m), m.file_size, partial(archive.open, m)) for m in members]
        yield _below_common_folder(sources, path)


def zip_members(data: bytes, name: str) -> list[str]:
    """Return the names inside a workbook or an .npz, unless its unpacked size is over the limit."""
    with _readable(name), zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()), name)
        return archive.namelist()


def _open_archive(path: Path) -> zipfile.ZipFile | None:
    """Open a zip of files, or return None. Workbooks and .npz files are zips too, but each is one document."""
    with path.open("rb") as stream:
        if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            return None
    archive = zipfile.ZipFile(path)
    names = archive.namelist()
    if {"[Content_Types].xml", "mimetype"} & set(names) or (names and all(name.endswith(".npy") for name in names)):
        archive.close()
        return None
    return archive


def _member_name(member: zipfile.ZipInfo) -> str:
    """Return the path of a file in a zip. macOS writes names in UTF-8 without saying so, and they may be classes."""
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _folder_sources(root: Path) -> list[Source]:
    """Return the files in a folder and its subfolders, except for hidden folders."""
    sources = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not _SYSTEM_FILES.fullmatch(name)]
        paths = [Path(folder, name) for name in names]
        sources += [file_source(path, path.relative_to(root).as_posix()) for path in paths if path.is_file()]
        limits.check_files(len(sources), str(root))
    return sources


def _below_common_folder(sources: list[Source], path: Path) -> list[Source]:
    """Drop the system's own files, and name the others by their path below the folder that holds them all."""
    sources = [s for s in sources if s.parts and not any(map(_SYSTEM_FILES.fullmatch, s.parts))]
    if not sources:
        raise InputError(f"{path.name} holds no files. Put the task's files into it.")
    levels = zip(*(source.parts[:-1] for source in sources), strict=False)
    depth = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return [Source("/".join(s.parts[depth:]), s.size, s.open) for s in sorted(sources, key=lambda s: s.parts)]


@contextmanager
def _readable(name: str) -> Iterator[None]:
    """Turn a failure to open or unpack a file into an InputError."""
    try:
        yield
    except InputError:
        raise
    except _UNPACKING_ERRORS as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(
                f"{name} cannot be opened ({error.strerror}). Check the path and its permissions."
            ) from error
        raise InputError(
            f"{name} cannot be unpacked: it is damaged, cut short or locked with a password. "
            "Download it again, or unpack it yourself."
        ) from error
