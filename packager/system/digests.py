"""SHA-256 of files, in hexadecimal."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import BinaryIO


def file_sha256(file: BinaryIO) -> str:
    sha256 = hashlib.sha256()
    while chunk := file.read(2**20):
        sha256.update(chunk)
    return sha256.hexdigest()


def digest_of(path: Path) -> str | None:
    """None where there is no file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return file_sha256(file)
