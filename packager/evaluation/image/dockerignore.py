"""`.dockerignore`, as Docker reads it. The Python SDK's reading ignores case, and differs in its wildcards."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from pathlib import Path

from packager.evaluation.image.recipe import text_of
from packager.results.errors import SubmissionError
from packager.results.findings import Finding

_TOKEN = re.compile(r"\*\*/?|\\.|\[[^]]+]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}


def read_dockerignore(tree: Path) -> Callable[[str], bool]:
    """Returns a function that says whether a path is kept out of the build."""
    rules = []
    for number, line in enumerate(text_of(tree, ".dockerignore").splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            is_exception = line.strip().startswith("!")
            rules.append((_compiled(line.strip().removeprefix("!").strip(), number), not is_exception))

    def is_ignored(path: str) -> bool:
        # The last line that matches the path, or a folder above it, decides.
        return next((ignores for pattern, ignores in reversed(rules) if pattern.match(path)), False)

    return is_ignored


def _compiled(pattern: str, line: int) -> re.Pattern[str]:
    tokens = _TOKEN.findall(posixpath.normpath(pattern).lstrip("/"))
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
