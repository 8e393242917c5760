"""Bytes to text. A wrong guess would garble texts unseen, so only the sure cases are decided here."""

import codecs
import io
import re
from dataclasses import dataclass

from core.errors import InputError
from core.tasks.reading import Log

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_BLOCK = 1 << 20


@dataclass(frozen=True)
class Text:
    """A text file that can be gone through many times without a decoded copy in memory."""

    name: str
    data: bytes
    encoding: str

    def lines(self) -> io.TextIOWrapper:
        """Every kind of line end comes out as a line feed."""
        return io.TextIOWrapper(io.BytesIO(self.data), encoding=self.encoding)

    def line_count(self) -> int:
        return max(self.data.count(b"\n"), self.data.count(b"\r"))


def decode(data: bytes, name: str, encoding: str | None, log: Log) -> Text:
    chosen = _named(encoding) if encoding else _evident(data)
    line = _first_bad_line(data, chosen or "utf-8")
    if line is not None and chosen is None and _is_western(data):
        log.warn(
            f"{name} is not UTF-8 (line {line}), so it was read as Windows-1252. If letters look wrong, set encoding."
        )
        return Text(name, data, "cp1252")
    if line is not None:
        raise InputError(
            f"Line {line} of {name} is not valid {(chosen or 'utf-8').removesuffix('-sig').upper()}. "
            "Save the file as UTF-8, or set the option encoding (such as cp1252, cp1251, gb18030 or shift_jis)."
        )
    text = Text(name, data, chosen or "utf-8")
    start = text.lines().read(4096)
    if len(re.findall("[\0-\x08\x0e-\x1a]", start)) > max(2, len(start) / 20):
        raise InputError(f"{name} is not a text file or a known kind of table. Save it as CSV, Excel or JSON Lines.")
    return text


def _named(encoding: str) -> str:
    try:
        "".encode(encoding)
        name = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise InputError(f"There is no text encoding called '{encoding}'. Try utf-8, utf-16 or cp1252.") from None
    return "utf-8-sig" if name == "utf-8" else name


def _evident(data: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte of each separator and line end.
    even, odd = data[0:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > 4 * min(even, odd) + 2 and (b"\n\0" in data or b"\0\n" in data or b"\r\0" in data):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _first_bad_line(data: bytes, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    for start in range(0, len(data), _BLOCK):
        try:
            decoder.decode(data[start : start + _BLOCK], final=start + _BLOCK >= len(data))
        except UnicodeError as error:
            end = start + getattr(error, "start", 0)
            return 1 + max(data.count(b"\n", 0, end), data.count(b"\r", 0, end))
    return None


def _is_western(data: bytes) -> bool:
    """Accented Latin letters stand among plain ones. Other scripts, and damaged UTF-8, come in runs of high bytes."""
    if b"\0" in data or _first_bad_line(data, "cp1252") is not None:
        return False
    runs = [match.group() for match, _ in zip(re.finditer(rb"[\x80-\xff]+", data), range(5000), strict=False)]
    long_runs = sum(len(run) >= 4 for run in runs)
    utf8_runs = sum(_first_bad_line(run, "utf-8") is None for run in runs)
    return long_runs + utf8_runs <= len(runs) / 10
