"""SHA-256 of files, in hexadecimal."""

from __future__ import annotations

import functools
import hashlib
from pathlib import Path
from typing import BinaryIO

from packager import __version__
from packager.text.templating import PACKAGE, TEMPLATES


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


@functools.cache
def this_release() -> str:
    """rlsubmit's version, with a digest of its own files. Two commits of it may have the same number."""
    paths = {*PACKAGE.rglob("*.py"), *TEMPLATES.rglob("[!.]*")}
    digests = sorted(filter(None, (digest_of(path) for path in paths if "__pycache__" not in path.parts)))
    return f"{__version__}+{hashlib.sha256(''.join(digests).encode()).hexdigest()[:12]}"
