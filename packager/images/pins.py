"""Will the evaluator's build, hours or weeks later, get the packages that ours got?"""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from packager.images.packages import conda_lines, lines_of, pipfile_lines
from packager.images.recipe import Recipe, instructions
from packager.results.findings import Finding
from packager.text.package_names import library_name
from packager.text.phrases import listing

_INSTALLERS = {"pip", "setuptools", "wheel", "uv", "pipenv", "poetry"}
_PIP_INSTALL = re.compile(r"\bpip[\d.]*\s+install\s+((?:\"[^\"\n]*\"|'[^'\n]*'|[^;&|\n])*)")
_FLAGS_WITH_A_VALUE = re.compile(
    r"-[eift]|--(?:editable|(?:extra-)?index-url|find-links|target|prefix|root|trusted-host|(?:no|only)-binary|python"
    r"|platform|(?:default-)?timeout|retries|cache-dir|progress-bar|upgrade-strategy|root-user-action|config-settings)"
)
_FLAGS_WITH_A_LIST = ("-r", "--requirement", "-c", "--constraint")
_NAMED = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^]]*])?\s*([<>=!~].*)?")


def unpinned_packages(tree: Path, recipe: Recipe) -> Iterator[Finding]:
    requirements = list(_requirements(tree, recipe))
    pinned = {library_name(name) for name, is_pinned in requirements if is_pinned} | _INSTALLERS
    if loose := list(dict.fromkeys(name for name, _ in requirements if library_name(name) not in pinned)):
        message = f"No exact version is given for {listing(loose, 8)}, so the evaluator's build may get another."
        fix = "Pin each as name==version, or to a commit, as the training interpreter's `pip freeze` shows it."
        yield Finding("unpinned-packages", recipe.source, message, fix, "warning")


def _requirements(tree: Path, recipe: Recipe) -> Iterator[tuple[str, bool]]:
    """Each package that the build asks for by name, and whether its version is exact."""
    if recipe.source == "Dockerfile":
        for match in _PIP_INSTALL.finditer(instructions(recipe.dockerfile)):
            yield from _from_arguments(tree, _words(match[1]), set())
    elif recipe.source == "requirements.txt":
        yield from _from_list(tree, recipe.source, set())
    elif recipe.source == "environment.yml":
        for line in conda_lines(tree):
            is_exact = line.library == "python" or re.search(r"\d+\.\d+\.\d", line.text)  # As `numpy=1.26.4` is.
            yield from _from_line(line.text.removesuffix(".*") if is_exact else line.text)
    elif recipe.source == "Pipfile" and not (tree / "Pipfile.lock").is_file():
        for line in pipfile_lines(tree):
            yield from _from_line(line.text)


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return []


def _from_arguments(tree: Path, words: list[str], seen: set[str], folder: str = "") -> Iterator[tuple[str, bool]]:
    remaining = iter(words)
    for word in remaining:
        flag, _, value = word.partition("=")
        if flag in _FLAGS_WITH_A_LIST:
            yield from _from_list(tree, posixpath.join(folder, value or next(remaining, "")), seen)
        elif _FLAGS_WITH_A_VALUE.fullmatch(word):
            value = next(remaining, "")
            yield from _from_line(value if value.startswith("git+") else "")
        else:
            yield from _from_line(word)


def _from_list(tree: Path, path: str, seen: set[str]) -> Iterator[tuple[str, bool]]:
    # A Dockerfile names the file by its place in the image, whose end is its place in the repository.
    parts = posixpath.normpath(path).strip("/").split("/")
    name = next((end for n in range(len(parts)) if (tree / (end := "/".join(parts[n:]))).is_file()), None)
    if name is None or name in seen:
        return
    seen.add(name)
    for line in lines_of(tree, name):
        if line.text.startswith("-"):
            yield from _from_arguments(tree, _words(line.text), seen, posixpath.dirname(line.file))
        else:
            yield from (one for one in _from_line(line.text) if one[1] or not line.is_constraint)


def _from_line(line: str) -> Iterator[tuple[str, bool]]:
    requirement = re.split(r";| --", line)[0].strip()
    if url := re.search(r"git\+\S+", requirement):
        yield re.sub(r"//[^/]*@", "//", url[0]), re.search(r"@([0-9a-f]{7,40}|v?\d[\w.]*)(#|$)", url[0]) is not None
    elif (match := _NAMED.fullmatch(requirement)) and not match[1].endswith((".whl", ".gz", ".zip")):
        yield match[1], re.search(r"==[^*,]+(,|$)", match[2] or "") is not None
