"""An entry's lists of packages: the pins that `init` wrote, and the entrant's own beside them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import tomlkit
import yaml
from packaging.requirements import InvalidRequirement, Requirement
from tomlkit.exceptions import TOMLKitError

from packager.images.tree_files import reads_the_tree, text_of
from packager.text.package_names import has_builds, library_name

PINS_MARK = "# Pinned by `rlsubmit init`."
PINS_FILE = "requirements-pins.txt"
"""Where the pins go when `requirements.txt` is the entrant's."""
NO_DEPS_FILE = "requirements-no-deps.txt"
TORCH_FILE = "requirements-torch.txt"
"""The CPU builds, which have an index of their own."""
REFEREE_FILE = "requirements-referee.txt"
"""What a platform's game needs. It is installed into a folder of its own, below Python's prefix."""
LEAN_FILE = "requirements-lean.txt"
"""All the packages of a lean image."""
FULL_DOCKERFILE = "Dockerfile.full"
"""In a lean entry, the one that it had before."""
EXPORT_FILE = "requirements-export.txt"
"""The converters. Only the run that exports has it."""
OWN_LISTS = ("requirements.txt", "requirements-project.txt")
"""The second is the project's, beside a kit's."""
FRAMEWORKS = {
    **{name: name for name in ("tensorflow", "keras", "jax", "jaxlib", "flax", "optax", "torch", "torchvision")},
    **{name.replace("-", "_"): name for name in ("tf-keras", "tf-agents", "stable-baselines3", "sb3-contrib")},
    "dopamine": "dopamine-rl",
}
"""What a lean image goes without: each module, and its package."""
_NESTED = re.compile(r"""(?:(-c|--constraint)|-r|--requirement)[ =]*["']?(.+?)["']?""")
_CONDA_NAMES = {"pytorch": "torch", "pytorch-cpu": "torch", "pytorch-gpu": "torch", "opencv": "opencv-python"}
CONSTRAINTS_FILE = "constraints-project.txt"
"""The project's own, beside the copy of its list."""


@dataclass(frozen=True)
class Line:
    file: str
    number: int | None
    text: str
    is_constraint: bool = False
    """Whether it only limits the version of a package that something else asks for."""

    @property
    def requirement(self) -> Requirement | None:
        """None for an option, a path or a bare URL."""
        try:
            return Requirement(self.text.partition(" --")[0])
        except InvalidRequirement:
            return None

    @property
    def library(self) -> str | None:
        return library_name(self.requirement.name) if self.requirement else None

    @property
    def is_local(self) -> bool:
        return reads_the_tree(self.text) and not re.search(r"git\+|https?:", self.text)


@dataclass(frozen=True)
class Packages:
    pins: list[Line]
    no_deps: list[Line]
    torch: list[Line]
    own: list[Line]
    """The entrant's, which pip installs after those."""

    @property
    def supplied(self) -> set[str]:
        """The libraries that the entrant's lists are not followed for, because pip would then undo the pins."""
        builds = {line.library for line in self.pins if line.library and has_builds(line.library)}
        return builds | {line.library for line in (*self.no_deps, *self.torch) if line.library}

    @property
    def pinned(self) -> list[Line]:
        return [*self.pins, *self.no_deps, *self.torch]

    @property
    def resolved(self) -> list[Line]:
        """All that pip installs with its dependencies."""
        supplied = self.supplied
        return [*self.pins, *(line for line in self.own if line.library not in supplied and not line.is_constraint)]


def is_ours(tree: Path, name: str) -> bool:
    return text_of(tree, name).startswith(PINS_MARK)


def is_lean(tree: Path) -> bool:
    return LEAN_FILE in text_of(tree, "Dockerfile")


def _full_dockerfile(tree: Path) -> str:
    return text_of(tree, FULL_DOCKERFILE if is_lean(tree) else "Dockerfile")


def pins_file(tree: Path) -> str | None:
    """The list that holds `init`'s pins, if the full image installs one."""
    dockerfile = _full_dockerfile(tree)
    return next((name for name in (PINS_FILE, OWN_LISTS[0]) if name in dockerfile and is_ours(tree, name)), None)


def packages_of(tree: Path) -> Packages:
    """Without `init`'s pins, `requirements.txt` is installed as it stands, and so counts as the pins."""
    pins, dockerfile = pins_file(tree) or OWN_LISTS[0], _full_dockerfile(tree)
    own = [
        line
        for name in (*OWN_LISTS, EXPORT_FILE)
        if name != pins and name in dockerfile
        for line in lines_of(tree, name)
    ]
    return Packages(
        list(lines_of(tree, pins)), list(lines_of(tree, NO_DEPS_FILE)), list(lines_of(tree, TORCH_FILE)), own
    )


def installed_packages(tree: Path) -> Packages:
    """Those of the image that is built, which for a lean entry is not the full one."""
    if not is_lean(tree):
        return packages_of(tree)
    own = [line for name in OWN_LISTS if name in text_of(tree, "Dockerfile") for line in lines_of(tree, name)]
    return Packages(
        [], list(lines_of(tree, LEAN_FILE)), [], [line for line in own if line.library not in FRAMEWORKS.values()]
    )


def lines_in(text: str, name: str) -> Iterator[Line]:
    """The lines of the list `name`, joined where they are continued, and without their comments."""
    pending = ""
    for number, raw in enumerate(text.splitlines(), 1):
        is_comment = raw.lstrip().startswith("#")  # It continues nothing.
        pending += f" {raw}" if is_comment else raw.removesuffix("\\")
        if is_comment or not raw.endswith("\\"):
            line, pending = re.sub(r"(^|\s)#.*", "", pending).strip(), ""
            yield from [Line(name, number, line)] if line else []


def lines_of(tree: Path, name: str, above: tuple[str, ...] = ()) -> Iterator[Line]:
    """A list's lines, with those of the lists that it names."""
    for line in lines_in(text_of(tree, name), name):
        if match := _NESTED.fullmatch(line.text):
            nested = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
            for inner in lines_of(tree, nested, (name, *above)) if nested not in (name, *above) else ():
                yield replace(inner, is_constraint=inner.is_constraint or bool(match[1]))
        else:
            yield line


def flattened(folder: Path, name: str) -> tuple[str, str]:
    """A list that can be read in another folder, and its constraints.

    Its own packages are left out, since their modules are carried.
    """
    lines = [line for line in lines_of(folder, name) if not line.is_local]
    constraints = "".join(f"{line.text}\n" for line in lines if line.is_constraint)
    wanted = "".join(f"{line.text}\n" for line in lines if not line.is_constraint)
    return wanted + (f"-c {CONSTRAINTS_FILE}\n" if constraints else ""), constraints


def conda_lines(tree: Path) -> Iterator[Line]:
    """What `environment.yml` asks for, in pip's terms. `check` reports a file that cannot be read."""
    try:
        for item in yaml.safe_load(text_of(tree, "environment.yml"))["dependencies"]:
            if isinstance(item, dict):
                yield from (Line("environment.yml", None, str(text)) for text in item.get("pip") or ())
            elif match := re.match(r"(?:.*::)?([\w.-]+)\s*(?:=*\s*(\d[\w.]*?)\.?\*?(?:[= ].*)?$|(\S*))", item):
                name = _CONDA_NAMES.get(match[1], match[1])
                ending = "" if re.search(r"==\s*[\w.]*\w(?:=|$)", item) else ".*"  # Only `==` is exact.
                yield Line("environment.yml", None, name + (f"=={match[2]}{ending}" if match[2] else match[3]))
    except (yaml.YAMLError, KeyError, TypeError):
        return


def pipfile_lines(tree: Path) -> Iterator[Line]:
    try:
        packages = tomlkit.parse(text_of(tree, "Pipfile")).unwrap().get("packages", {})
    except TOMLKitError:
        return  # The build reports it.
    for name, wanted in packages.items():
        details = wanted if isinstance(wanted, dict) else {"version": wanted}
        if details.keys().isdisjoint({"git", "path", "file"}):  # Otherwise no index is asked for it.
            yield Line("Pipfile", None, name + str(details.get("version", "")).removeprefix("*"))


def image_markers(python: str, platform: str = "") -> dict[str, str]:
    """What a requirement's marker is held against in the image, which has the newest release of its Python."""
    machine = "aarch64" if "arm64" in platform else "x86_64"
    linux = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix", "platform_machine": machine}
    full = python if python.count(".") > 1 else f"{python}.99"
    return linux | {"python_version": ".".join(python.split(".")[:2]), "python_full_version": full, "extra": ""}
