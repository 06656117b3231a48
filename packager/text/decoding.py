"""Decodes users' files as they saved them."""

from __future__ import annotations

import codecs
import os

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
