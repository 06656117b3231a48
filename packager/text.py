"""Text that comes from users: decoding it as they saved it, and showing or quoting it safely."""

from __future__ import annotations

import codecs
import os
import shlex
from collections.abc import Iterable

MAX_TEXT_BYTES = 2**20
"""The most that is parsed of a file that people write by hand."""

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class TextError(ValueError):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def encoding_of(data: bytes) -> str:
    for mark, name in _MARKS:
        if data.startswith(mark):
            return name
    if len(data) >= 2 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8"


def decode(data: bytes, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a file, whatever its byte order mark and line ends."""
    if len(data) > limit:
        raise TextError(f"it is over the limit of {limit // 2**20} MiB")
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TextError(f"line {line} is not UTF-8 or UTF-16 text", line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        return decode(file.read(MAX_TEXT_BYTES + 1))


def printable(text: str, *, keep: str = "") -> str:
    """Escape whatever could steer a terminal or reorder a line, except the characters in `keep`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def quote(word: str | os.PathLike[str]) -> str:
    """One shell word that is safe both to print and to paste."""
    word = os.fspath(word)
    if word.isprintable():
        return shlex.quote(word)
    escaped = (chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in os.fsencode(word))
    return "$'" + "".join(escaped) + "'"


def c_quoted(name: str) -> str:
    """In double quotes with octal escapes, as git's patterns and TensorFlow's state file take a name."""
    escaped = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in os.fsencode(name))
    return '"' + "".join(escaped) + '"'


def command(*words: str | os.PathLike[str]) -> str:
    return " ".join(map(quote, words))


def listing(items: Iterable[object], most: int = 5) -> str:
    """`a, b, c and 7 more`."""
    names = [str(item) for item in items]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A remedy for a mistyped name."""
    import difflib

    known = sorted(known)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(known)}."
