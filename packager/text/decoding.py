"""Decodes users' files as they saved them."""

from __future__ import annotations

import json
import os

MAX_TEXT_BYTES = 2**20
"""The most that is parsed of a file that people write by hand."""


class TextError(ValueError):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def decode(data: bytes, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a file, whatever its byte order mark and line ends."""
    if len(data) > limit:
        raise TextError(f"it is over the limit of {limit // 2**20} MiB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TextError(f"line {line} is not UTF-8 or UTF-16 text", line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        return decode(file.read(MAX_TEXT_BYTES + 1))
