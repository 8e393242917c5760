"""Decode bytes as text: a whole file at once, or line by line for a file of any size."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import pyarrow as pa

from core.errors import InputError
from core.tasks.formats.sources import file_source, open_unpacked
from core.tasks.reading import Log
from core.warnings import warn


@dataclass(frozen=True)
class Text:
    """The content of a text file."""

    name: str
    data: bytes
    """UTF-8, with a line feed at the end of each line."""

    def lines(self) -> io.TextIOWrapper:
        """Return the content as a stream, to read or to iterate over."""
        return io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8")


def read_text(path: Path) -> Text:
    """Read and decode a file, which may be compressed."""
    return decode(file_source(path).read(), path.name, None, Log())


def decode(data: bytes, name: str, encoding: str | None, log: Log) -> Text:
    """Return a file's bytes as UTF-8 with line feeds. Without `encoding`, they may be Unicode or Windows-1252."""
    detected = None if encoding else _detected(data)
    try:
        content = data if detected == "utf_8" else data.decode(encoding or detected or "utf_8").encode()
    except UnicodeError as error:
        line = 1 + data.count(b"\n", 0, getattr(error, "start", 0))
        raise InputError(
            f"Line {line} of {name} is not valid {(encoding or 'utf-8').upper()}. "
            "Save the file as UTF-8, or set the option encoding (such as cp1252, cp1251, gb18030 or shift_jis)."
        ) from None
    except (LookupError, ValueError):
        raise InputError(f"There is no text encoding called '{encoding}'. Try utf-8, utf-16 or cp1252.") from None
    start = content[:4096]
    if len(re.findall(b"[\0-\x08\x0e-\x1a]", start)) > max(2, len(start) / 20):
        raise InputError(f"{name} is not a text file or a known kind of table. Save it as CSV, Excel or JSON Lines.")
    if detected == "cp1252":
        message = f"{log.cite(name)} is not UTF-8, so it was read as Windows-1252. If letters look wrong, set encoding."
        log.warn(message, "encoding")
    content = content.removeprefix("\ufeff".encode()).replace(b"\0", b"")
    if b"\r" in content:
        content = re.sub(rb"\r\r?\n|\r\Z", b"\n", content)
        # A few lone carriage returns are slips inside texts. Many are the line ends of an old Mac.
        if content.count(b"\r") > content.count(b"\n") / 10:
            content = content.replace(b"\r", b"\n")
    return Text(name, content)


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line that is not empty, with its number from 1. The file may be compressed, or alone in a zip."""
    with open_unpacked(path) as stream:
        # Published word vectors cut the odd word in the middle of a letter. That must not change or stop the reading.
        encoding = "utf_16" if stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf_8_sig"
        stream.seek(0)
        garbled = False
        for number, line in enumerate(io.TextIOWrapper(stream, encoding, errors="replace"), 1):
            if "\0" in line:
                raise InputError(f"{path.name} is binary, or not UTF-8 (line {number}). Save it as UTF-8 text.")
            if "\ufffd" in line and not garbled:
                garbled = True
                message = f"Line {number} of {path.name} is not UTF-8. Words with such bytes match no text."
                warn(message, "encoding", caution=False, cites=path.name)
            if line.strip():
                yield number, line.rstrip("\n")


def _detected(data: bytes) -> str | None:
    """Return the encoding of the bytes, or None if it is none of those that are recognised."""
    # UTF-16 without a mark shows in its zero bytes. Code pages are too alike to tell apart, so only one is tried.
    is_wide = b"\0" in data[:4096]
    # What is valid UTF-8 is UTF-8. The detector may prefer Windows-1252 for a text that is full of symbols.
    if not is_wide and _is_utf8(data):
        return "utf_8"
    encodings = ["utf_8", "utf_16", "utf_32", *(["utf_16_le", "utf_16_be"] if is_wide else ["cp1252"])]
    # Odd-looking text is a sign of the wrong code page. In UTF-16 it is only a text full of emoji.
    mess = 100 if is_wide else 0.2
    match = charset_normalizer.from_bytes(
        data, threshold=mess, cp_isolation=encodings, preemptive_behaviour=False
    ).best()
    return None if match is None else match.encoding


def _is_utf8(data: bytes) -> bool:
    """Return whether the bytes are valid UTF-8. Arrow checks in place, where Python would make a large copy."""
    text = pa.LargeStringArray.from_buffers(1, pa.array([0, len(data)]).buffers()[1], pa.py_buffer(data))
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
