"""The lines of a text file of any size, without holding it in memory."""

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from core.errors import InputError
from core.progress import warn


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that holds something, with its number from 1. The file may be gzipped, or alone in a zip."""
    try:
        with ExitStack() as files:
            stream = _unpacked(path, files)
            is_wide = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            # Published files cut the odd word in the middle of a letter, so bad bytes must not stop the reading.
            lines = files.enter_context(io.TextIOWrapper(stream, "utf-16" if is_wide else "utf-8-sig", "replace"))
            garbled = False
            for number, line in enumerate(lines, 1):
                if "\0" in line:
                    raise InputError(f"{path.name} is binary, or not UTF-8 (line {number}). Save it as UTF-8 text.")
                if "\ufffd" in line and not garbled:
                    garbled = True
                    warn(f"Line {number} of {path.name} is not UTF-8. Words with such bytes match no text.")
                if line.strip():
                    yield number, line.rstrip("\n")
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path.name} is a damaged archive ({error}). Download it again.") from error


def _unpacked(path: Path, files: ExitStack) -> Any:
    stream = files.enter_context(path.open("rb"))
    if stream.peek(2).startswith(b"\x1f\x8b"):
        return files.enter_context(gzip.GzipFile(fileobj=stream))
    if not stream.peek(4).startswith(b"PK\x03\x04"):
        return stream
    archive = files.enter_context(zipfile.ZipFile(stream))
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise InputError(f"{path.name} is a zip of {len(names)} files. Unpack it, and name the one to read.")
    return files.enter_context(archive.open(names[0]))
