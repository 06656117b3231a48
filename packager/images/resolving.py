"""Finds a conflict between the lists of packages in seconds, where a build would take minutes."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from packaging.specifiers import SpecifierSet

from packager.images.packages import (
    OWN_LISTS,
    Line,
    Packages,
    conda_lines,
    image_markers,
    is_lean,
    packages_of,
    pins_file,
    pipfile_lines,
)
from packager.images.recipe import Recipe, apt_packages
from packager.images.tree_files import text_of
from packager.images.wheels import Wheel
from packager.results.findings import Finding, NotChecked
from packager.settings import Settings
from packager.system.cache import RESOLVED
from packager.system.uv import run_uv
from packager.text.phrases import listing

_RULE = "dependency-conflict"
_PATIENCE_SECONDS = 90
# uv is stricter than pip about old packages, and builds a source package with this machine's Python and tools.
_NOT_A_CONFLICT = re.compile(r"invalid|inconsistent metadata|Failed to (?:build|download|fetch)|could not be queried")


def judge_packages(
    tree: Path, recipe: Recipe, settings: Settings, wheels: list[Wheel]
) -> Iterator[Finding | NotChecked]:
    """For an image that is built from `init`'s pins."""
    if not pins_file(tree) or is_lean(tree):  # A lean image's packages were seen to work together.
        return
    yield from _unread_lists(tree, recipe)
    packages, python, platform = packages_of(tree), recipe.python, settings.image.platform
    others = [line for line in (*conda_lines(tree), *pipfile_lines(tree)) if line.file in recipe.dockerfile]
    conflicts = list(_against_the_pins(packages, [*packages.own, *others], image_markers(python or "3", platform)))
    yield from conflicts
    if python and not conflicts:
        yield from _resolve(packages, python, settings, wheels)


def _unread_lists(tree: Path, recipe: Recipe) -> Iterator[Finding]:
    dockerfile = recipe.dockerfile
    unread = [name for name in OWN_LISTS if (tree / name).is_file() and name not in dockerfile]
    if "apt.txt" not in dockerfile and any(one not in dockerfile for one in apt_packages(text_of(tree, "apt.txt"))):
        unread.append("apt.txt")
    for name in unread:
        fix = "Delete the Dockerfile, and run rlsubmit init again: it then writes one that does."
        yield Finding("list-unread", name, "The Dockerfile does not install what this list names.", fix, "warning")


def _against_the_pins(packages: Packages, own: list[Line], markers: dict[str, str]) -> Iterator[Finding]:
    def applying(lines: list[Line]) -> list[Line]:
        named = [(line, line.requirement) for line in lines]
        return [line for line, one in named if one and (not one.marker or one.marker.evaluate(markers))]

    pins = {line.library: line for line in applying(packages.pinned)}
    for line in applying(own):
        pin = pins.get(line.library)
        version = pin and re.search(r"==([\w.+!]+)", pin.text)
        # A pin names no build, such as +cpu, and `pip freeze` does.
        allowed = SpecifierSet(re.sub(r"\+[\w.]+", "", str(line.requirement.specifier)) if line.requirement else "")
        if pin and version and not allowed.contains(version[1], True):
            message = f"This line asks for {line.requirement}, and {pin.file}, line {pin.number}, pins {pin.library} "
            message += f"{version[1]} for the trained agent."
            fix = "Loosen this line if the kit works with that version. Otherwise train with the kit's, "
            fix += f"delete {pin.file} and run init with --python; or change the pin, and let the smoke test judge."
            yield Finding(_RULE, line.file, message, fix, line=line.number)


def _resolve(
    packages: Packages, python: str, settings: Settings, wheels: list[Wheel]
) -> Iterator[Finding | NotChecked]:
    # A package of the entry's own, or one behind a URL, would have to be fetched and run to be known.
    lines = [line for line in packages.resolved if not line.is_local and not re.search(r"git\+|@ *\w+:", line.text)]
    texts = [line.text.partition(" --hash")[0] for line in lines]
    texts += [f"{wheel.name} @ {wheel.path.as_uri()}" for wheel in wheels if wheel.library not in packages.supplied]
    machine = image_markers(python, settings.image.platform)["platform_machine"]
    options = [f"--python-version={python}", f"--python-platform={machine}-manylinux_2_36"]
    if RESOLVED.find((texts, options)):
        return
    complaint = _ask_uv(texts, options, [line.library for line in packages.torch if line.library])
    if complaint is None:
        RESOLVED.put((texts, options), lambda folder: None)
    elif "No solution found" in complaint and not _NOT_A_CONFLICT.search(complaint):
        words = set(re.findall(r"[\w.-]+\w", complaint))
        named = [line for line in reversed(lines) if line.requirement and {line.library, line.requirement.name} & words]
        places = listing(f"{line.text} ({line.file}, line {line.number})" for line in named)
        message = f"{complaint[complaint.find('Because') :] if 'Because' in complaint else complaint}\nSee {places}."
        first = (named or lines)[0]
        yield Finding(_RULE, first.file, message, "Change one of those lines.", line=first.number)
    else:
        yield NotChecked(f"{_RULE}, before the build", complaint[:300])


def _ask_uv(requirements: list[str], options: list[str], installed: list[str]) -> str | None:
    """Returns its complaint, if it has one. Looking at the `installed` torch would mean gigabytes of CUDA."""
    arguments = ["compile", "--index-strategy=unsafe-best-match", "--prerelease=allow", *options]
    try:
        result = run_uv(arguments, requirements, installed, _PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        return f"the index did not answer in {_PATIENCE_SECONDS} s"
    text = re.sub(r"[^\x20-\x7e]|\s+", " ", result.stderr.partition("hint:")[0])
    return " ".join(text.split())[:1500] if result.returncode else None
