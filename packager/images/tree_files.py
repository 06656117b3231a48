"""Reads the files of a tree from which its image is built."""

from __future__ import annotations

import re
from pathlib import Path

from packager.results.errors import SubmissionError
from packager.results.findings import Finding
from packager.text.decoding import TextError, read_text

# These make pip read files other than the list itself.
_LOCAL_REQUIREMENT = re.compile(
    r"""^[ \t-]*(?:
        -[ercf] | --(?:editable|requirement|constraint|find-links)
      | \.{1,2}(?:/|\s|\[|$) | [\w.-]+/ | [\w.+-]+\.(?:whl|zip|tar\.gz) | [^\n#]*file:
    )""",
    re.MULTILINE | re.VERBOSE,
)


def reads_the_tree(requirements: str) -> bool:
    """Whether installing a list of packages reads other files of the repository."""
    return _LOCAL_REQUIREMENT.search(requirements) is not None


def text_of(tree: Path, name: str) -> str:
    path = tree / name
    try:
        return read_text(path) if path.is_file() and path.resolve().is_relative_to(tree.resolve()) else ""
    except TextError as error:
        if name == "Dockerfile":
            return path.read_text(errors="replace")
        raise invalid_file(name, f"{name} cannot be read: {error}.", "Save it as UTF-8.", error.line) from None


def invalid_file(name: str, message: str, fix: str, line: int | None) -> SubmissionError:
    return SubmissionError(Finding("manifest-invalid", name, message, fix, line=line))
