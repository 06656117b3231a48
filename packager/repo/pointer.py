"""Git LFS pointers, read as leniently as git-lfs reads them."""

from __future__ import annotations

import re
from typing import NamedTuple

MAX_POINTER_BYTES = 1023
_VERSIONS = (
    b"https://git-lfs.github.com/spec/v1",
    b"https://hawser.github.com/spec/v1",
    b"http://git-media.io/v/2",
)
_CANONICAL = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize (\d{1,18})\n")
_OID = re.compile(rb"sha256:([0-9a-f]{64})")
_EXTENSION = re.compile(rb"ext-(\d)-\w+")
_MEANT = re.compile(
    rb"(?:\xef\xbb\xbf|\s|<<<<<<<[^\n]*\n)*(?:version https?://(?:git-lfs|hawser|git-media)|oid sha256:)"
)


class Pointer(NamedTuple):
    oid: str
    size: int

    def serialize(self) -> bytes:
        return b"version %s\noid sha256:%s\nsize %d\n" % (_VERSIONS[0], self.oid.encode(), self.size)


def parse_pointer(data: bytes) -> Pointer | None:
    if match := _CANONICAL.fullmatch(data):
        return Pointer(match[1].decode(), int(match[2]))
    if len(data) > MAX_POINTER_BYTES:
        return None
    expected, values, extensions = [b"version", b"oid", b"size"], [], {}
    for line in data.strip().split(b"\n"):
        key, space, value = line.removesuffix(b"\r").partition(b" ")
        if not key and not space:
            continue
        if not space or not expected:
            return None
        if key == expected[0]:
            expected.pop(0)
            values.append(value)
        elif _EXTENSION.match(key):
            extensions[key] = value
        else:
            return None
    if expected or values[0] not in _VERSIONS or not all(map(_OID.fullmatch, extensions.values())):
        return None
    oid = _OID.fullmatch(values[1])
    distinct = len({key[4] for key in extensions}) == len(extensions)
    if oid and distinct and re.fullmatch(rb"[+-]?\d+", values[2]) and 0 <= int(values[2]) < 2**63:
        return Pointer(oid[1].decode(), int(values[2]))
    return None


def looks_like_pointer(data: bytes) -> bool:
    """Whether a blob was meant as a pointer, valid or not."""
    return _MEANT.match(data) is not None
