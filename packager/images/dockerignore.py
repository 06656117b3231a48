"""`.dockerignore`, as Docker reads it. The Python SDK's reading ignores case, and differs in its wildcards."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Callable
from pathlib import Path

from packager.images.tree_files import text_of
from packager.results.errors import SubmissionError
from packager.results.findings import Finding
from packager.system.paths import is_below

_TOKEN = re.compile(r"\*\*/?|\\.|\[[^]]+]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}


def read_dockerignore(tree: Path) -> Callable[[str], bool]:
    """Returns a function that says whether a path is kept out of the build."""
    rules, exceptions = [], []
    for number, line in enumerate(text_of(tree, ".dockerignore").splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            is_exception = line.strip().startswith("!")
            pattern = posixpath.normpath(line.strip().removeprefix("!").strip()).lstrip("/")
            rules.append((_compiled(pattern, number), not is_exception))
            exceptions += [pattern] if is_exception else []

    def is_matched(path: str) -> bool:
        # The last line that matches the path, or a folder above it, decides.
        return next((ignores for pattern, ignores in reversed(rules) if pattern.match(path)), False)

    @functools.cache
    def is_skipped(folder: str) -> bool:
        # The classic builder looks into an ignored folder only for an exception that spells out its name.
        if not folder:
            return False
        is_entered = any(is_below(exception, folder) for exception in exceptions)
        return is_skipped(posixpath.dirname(folder)) or (is_matched(folder) and not is_entered)

    return lambda path: is_matched(path) or is_skipped(posixpath.dirname(path))


def _compiled(pattern: str, line: int) -> re.Pattern[str]:
    tokens = _TOKEN.findall(pattern)
    pieces = [
        _WILDCARDS.get(token) or (token if token[0] == "[" and token != "[" else re.escape(token[-1]))
        for token in tokens
    ]
    if tokens[-1:] == ["**"]:
        pieces[-1] = ".*"
    try:
        return re.compile("".join(pieces) + r"(?:/|\Z)", re.DOTALL)
    except re.error:
        finding = Finding("manifest-invalid", ".dockerignore", f"Line {line} is no pattern.", "Correct it.", line=line)
        raise SubmissionError(finding) from None
