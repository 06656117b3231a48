"""Which of a repository's files describe its image, in the evaluator's order, and the Dockerfile for them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from packager.images.dockerfile import ImagePlan
from packager.images.packages import conda_lines
from packager.images.tree_files import invalid_file, reads_the_tree, text_of
from packager.settings import Settings

SOURCES = ("Dockerfile", "environment.yml", "Pipfile", "requirements.txt")
CONDA_BASE = "condaforge/miniforge3"
_BUILDKIT = re.compile(
    r"""^\s*RUN\s+--\S+
      | ^\s*(?:COPY|ADD)\s+(?:--\S+\s+)*--(?!from=|chown=)\S+
      | ^\s*(?:RUN|COPY)\s[^\n]*<<-?["']?\w+["']?(?=\s|$)
      | ^\s*FROM\s[^\n]*\$\{?(?:BUILD|TARGET)(?:PLATFORM|OS|ARCH|VARIANT)
      | ^\s*ARG\s+(?:BUILD|TARGET)(?:PLATFORM|OS|ARCH|VARIANT)\s*$""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_PYTHON = re.compile(r"^(?:FROM\s+(?:--\S+\s+)*(?:\S+/)?python:|ARG PYTHON=)(\d+\.\d+)", re.IGNORECASE | re.MULTILINE)
_FIRST_WITH_BOOKWORM = (3, 7)


@dataclass(frozen=True)
class Recipe:
    source: str | None
    """One of SOURCES, or None where the repository has none."""
    dockerfile: str
    python: str | None
    is_rebased: bool = False
    """Whether its base image was exchanged, so that it differs from the committed Dockerfile."""

    @property
    def buildkit_syntax(self) -> str | None:
        """The first instruction that Docker's classic builder does not know."""
        match = _BUILDKIT.search(instructions(self.dockerfile))
        return " ".join(match[0].split())[:80] if match else None


def instructions(dockerfile: str) -> str:
    """A Dockerfile without its comments, and with each instruction on one line."""
    return re.sub(r"\\[ \t]*\n(?:[ \t]*\n)*", "", re.sub(r"(?m)^[ \t]*#.*\n?", "", dockerfile))


def python_image(version: str) -> str:
    """Names the Debian release, since a bare `-slim` moves on to a C library under which old wheels do not load."""
    has_bookworm = tuple(map(int, version.split("."))) >= _FIRST_WITH_BOOKWORM
    return f"python:{version}-slim-bookworm" if has_bookworm else f"python:{version}-slim"


def image_command(settings: Settings) -> list[str]:
    return list(settings.evaluation.command) or [f"/home/aicrowd/{settings.submission.entrypoint}"]


def recipe_for(tree: Path, settings: Settings) -> Recipe:
    source = next((name for name in SOURCES if (tree / name).is_file()), None)
    if source == "Dockerfile":
        dockerfile = text_of(tree, source)
        versions = _PYTHON.findall(dockerfile)
        return Recipe(source, dockerfile, versions[-1] if versions else None)
    python = python_in(tree) or settings.host.default_python
    dockerfile = ImagePlan(
        source=source,
        base_image=settings.image.base or (CONDA_BASE if source == "environment.yml" else python_image(python)),
        apt=apt_packages(text_of(tree, "apt.txt")),
        source_files=[name for name in (source, f"{source}.lock") if name and (tree / name).is_file()],
        source_needs_tree=source is None or reads_the_tree(text_of(tree, source)) or "path" in text_of(tree, "Pipfile"),
        has_start=(tree / "start").is_file(),
        command=image_command(settings),
        has_post_build=(tree / "postBuild").is_file(),
        has_tools=True,
    ).dockerfile()
    return Recipe(source, dockerfile, python)


def python_in(tree: Path) -> str | None:
    """The version that the evaluator would take from the entry's files, if it had no Dockerfile."""
    return _python_of_conda(tree) or _python_of_pipfile(tree) or _runtime(text_of(tree, "runtime.txt"))


def _python_of_conda(tree: Path) -> str | None:
    matches = (re.match(r"python==?(\d+\.\d+)", line.text) for line in conda_lines(tree))
    return next((match[1] for match in matches if match), None)


def _python_of_pipfile(tree: Path) -> str | None:
    text = text_of(tree, "Pipfile.lock") + text_of(tree, "Pipfile")
    match = re.search(r"""python_(?:full_)?version"?\s*[:=]\s*["'](\d+\.\d+)""", text)
    return match[1] if match else None


def _runtime(text: str) -> str | None:
    if text.strip() == "python-3":  # It stands for the builder's default.
        return None
    match = re.fullmatch(r"python-(\d+\.\d+)(?:\.\d+)?", text.strip())
    if text.strip() and not match:
        raise invalid_file("runtime.txt", f"{text.strip()[:40]!r} names no Python version.", "Write: python-3.11", 1)
    return match[1] if match else None


def apt_packages(text: str) -> list[str]:
    packages = []
    for number, line in enumerate(text.splitlines(), 1):
        package = line.partition("#")[0].strip()
        if package and not re.fullmatch(r"[a-z0-9][a-z0-9.+:=~-]*", package):
            raise invalid_file("apt.txt", f"Line {number} is not a package's name.", "Give one name a line.", number)
        packages += [package] if package else []
    return packages
