"""Which of a repository's files describe its image, in the evaluator's order, and the Dockerfile for them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from packager.results.errors import SubmissionError
from packager.results.findings import Finding
from packager.settings import Settings
from packager.text.decoding import TextError, read_text
from packager.text.templating import render

SOURCES = ("Dockerfile", "environment.yml", "Pipfile", "requirements.txt")
CONDA_BASE = "condaforge/miniforge3"
_BUILDKIT = re.compile(
    r"^#\s*syntax\s*=|^\s*(?:RUN\s+--|(?:COPY|ADD)\s+(?:--\S+\s+)*--(?:chmod|link|parents|exclude|checksum))"
    r"|^\s*(?:RUN|COPY)\s[^\n]*<<-?[\"']?\w+[\"']?(?:\s|$)",
    re.IGNORECASE | re.MULTILINE,
)
# These make pip read files other than the list itself.
_LOCAL_REQUIREMENT = re.compile(
    r"^[\s-]*(?:-[erc]\b|--(?:editable|requirement|constraint)|\.{1,2}(?:/|\s|$)|file:)", re.M
)


@dataclass(frozen=True)
class Recipe:
    source: str | None
    """One of SOURCES, or None where the repository has none."""
    dockerfile: str
    python: str | None
    needs_tree: bool
    """Whether installing the packages reads more of the repository than the list of them."""

    @property
    def needs_buildkit(self) -> bool:
        return _BUILDKIT.search(self.dockerfile) is not None


def text_of(tree: Path, name: str) -> str:
    path = tree / name
    try:
        return read_text(path) if path.is_file() and path.resolve().is_relative_to(tree.resolve()) else ""
    except TextError as error:
        if name == "Dockerfile":
            return path.read_text(errors="replace")
        raise _invalid(name, f"It cannot be read: {error}.", "Save it as UTF-8.", error.line) from None


def _invalid(name: str, message: str, fix: str, line: int | None) -> SubmissionError:
    return SubmissionError(Finding("manifest-invalid", name, message, fix, line=line))


def recipe_for(tree: Path, settings: Settings) -> Recipe:
    source = next((name for name in SOURCES if (tree / name).is_file()), None)
    if source == "Dockerfile":
        dockerfile = text_of(tree, source)
        versions = re.findall(r"^FROM\s+(?:--\S+\s+)*(?:\S+/)?python:(\d+\.\d+)", dockerfile, re.I | re.M)
        local = bool(_LOCAL_REQUIREMENT.search(text_of(tree, "requirements.txt")))
        return Recipe(source, dockerfile, versions[-1] if versions else None, local)
    python = _runtime(text_of(tree, "runtime.txt")) or settings.default_python
    needs_tree = source is None or bool(_LOCAL_REQUIREMENT.search(text_of(tree, source)))
    dockerfile = render(
        "entry/Dockerfile",
        source=source,
        base_image=settings.base_image or (CONDA_BASE if source == "environment.yml" else f"python:{python}-slim"),
        apt=_apt_packages(text_of(tree, "apt.txt")),
        files=[name for name in (source, f"{source}.lock") if name and (tree / name).is_file()],
        needs_tree=needs_tree,
        entrypoint=settings.entrypoint,
        post_build=(tree / "postBuild").is_file(),
    )
    return Recipe(source, dockerfile, python, needs_tree)


def _runtime(text: str) -> str | None:
    match = re.fullmatch(r"python-(\d+\.\d+)(?:\.\d+)?", text.strip())
    if text.strip() and not match:
        raise _invalid("runtime.txt", f"{text.strip()[:40]!r} names no Python version.", "Write: python-3.11", 1)
    return match[1] if match else None


def _apt_packages(text: str) -> list[str]:
    packages = []
    for number, line in enumerate(text.splitlines(), 1):
        package = line.partition("#")[0].strip()
        if package and not re.fullmatch(r"[a-z0-9][a-z0-9.+:=~-]*", package):
            raise _invalid("apt.txt", f"Line {number} is not a package's name.", "Give one name a line.", number)
        packages += [package] if package else []
    return packages
