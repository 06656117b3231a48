"""Lines for `.gitignore` and `.gitattributes` that match a path and nothing else, whatever it holds."""

from __future__ import annotations

import fnmatch
import json
import re
from collections.abc import Iterable

from packager.text.decoding import decode
from packager.text.portable import encode_name
from packager.text.quoting import c_quoted

LFS = "filter=lfs diff=lfs merge=lfs -text"
_PLAIN_FILES = ("rlsubmit-manifest.json", "sentinel_*", "checkpoint", ".coach_checkpoint")


def ignore_pattern(path: str) -> str:
    # A line end cannot be escaped in a pattern, but `?` matches it.
    escaped = re.sub(r"[\r\n]", "?", re.sub(r"([\\*?\[])", r"\\\1", path))
    return "/" + re.sub(r" \Z", r"\\ ", escaped)


def attribute_line(path: str, attributes: str, suffix: str = "") -> str:
    pattern = ignore_pattern(path) + suffix
    if not re.fullmatch(r"[!#-~]+", pattern):
        pattern = c_quoted(pattern)
    return f"{pattern} {attributes}"


def checkpoint_attributes(folder: str) -> list[str]:
    plain = [attribute_line(folder, "!filter !diff !merge -text", f"/{name}") for name in _PLAIN_FILES]
    return [attribute_line(folder, LFS, "/**"), *plain]


def is_plain_checkpoint_file(name: str) -> bool:
    """The small text files, which stay out of LFS so that they can be read in any clone."""
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in _PLAIN_FILES)


def with_lines(content: bytes | None, lines: Iterable[str], *, last: bool = False) -> bytes:
    """The file with those of the lines appended that it lacks. With `last` they must end it, as later lines win."""
    content = content or b""
    if json.detect_encoding(content).startswith(("utf-16", "utf-32")):
        content = decode(content).encode()  # Git reads no rule from such a file.
    wanted = list(dict.fromkeys(map(encode_name, lines)))
    present = set(content.splitlines()[-len(wanted) if last else 0 :])
    added = [line for line in wanted if line not in present]
    if not added:
        return content
    end = b"\r\n" if b"\r\n" in content else b"\n"
    return content + (end if content and not content.endswith(b"\n") else b"") + end.join(added) + end
