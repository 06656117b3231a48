"""What differs on Windows. Each function takes the system as an argument, so that any system can test it."""

from __future__ import annotations

import os
import re
import sys
from urllib.parse import unquote, urlsplit

IS_WINDOWS = os.name == "nt"
_NAMES = sys.getfilesystemencoding()


def decode_name(data: bytes) -> str:
    """For names from git, which may be any bytes. On Windows, `os.fsdecode` refuses those that are not UTF-8."""
    return data.decode(_NAMES, "surrogateescape")


def encode_name(name: str) -> bytes:
    return name.encode(_NAMES, "surrogateescape")


def path_of_file_url(url: str, *, windows: bool = IS_WINDOWS) -> str:
    parts = urlsplit(url)
    path = unquote(parts.path)
    if not windows:
        return path
    if re.fullmatch(r"[A-Za-z]:", parts.netloc):
        path = parts.netloc + path
    elif parts.netloc not in ("", "localhost"):
        path = f"//{parts.netloc}{path}"
    return re.sub(r"^/(?=[A-Za-z]:)", "", path).replace("/", "\\")
