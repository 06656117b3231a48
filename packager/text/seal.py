"""A first line with a digest of the rest, by which any clone can tell that a generated file was not edited."""

from __future__ import annotations

import hashlib


def sealed(notice: str, body: str) -> str:
    """`notice` is a comment, in the file's own syntax."""
    return f"{notice} {hashlib.sha256(body.encode()).hexdigest()[:16]}\n{body}"


def is_untouched(notice: str, content: bytes) -> bool:
    """Whatever git has made of its line ends."""
    text = content.decode(errors="replace").replace("\r\n", "\n")
    return text == sealed(notice, text.partition("\n")[2])
