"""Pins the versions that the training interpreter has."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from packager.entry.scaffold.image import TORCH_BUILDS
from packager.images.packages import FRAMEWORKS, image_markers
from packager.results.errors import UsageError
from packager.system.protection import protected
from packager.text.package_names import library_name
from packager.text.templating import PROBE_MODULES
from packager.trainers.model import Trainer
from packager.trainers.stacks import Stack, known_stack

_ALWAYS_RECORDED = ("numpy", "gym", "gymnasium", "ale-py")
_SUPPLIED_BY_IMAGE = {"pip", "wheel"}
_FOR_CUDA = re.compile(r"nvidia-|cuda-|triton$|jax-cuda")
"""With `--gpu`, the framework's own package brings these."""


# Libraries load these if they are installed, and do as well without.
_OPTIONAL = frozenset(
    "tensorflow keras tf-keras jax jaxlib torch tensorboard wandb ipython matplotlib pandas rich tqdm pytest".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Wanted:
    """What is known of the packages that the entry needs."""

    imported: Set[str]
    """The top-level modules that the entrant's code names."""
    used: Set[str] | None = None
    """Those that were loaded while the training side played, if it was watched."""
    listed: Set[str] = frozenset()
    """The libraries in her own lists."""
    by_url: str = ""
    """The lines of those lists that give a URL or a path, spelled like libraries' names."""
    left_out: Collection[str] = ()
    """The libraries that the target pins by itself."""

    def has(self, name: str, package: Any) -> bool:
        modules = set(package["modules"] if package else ())
        if name in self.listed:
            return True
        if self.used is None:
            return not modules.isdisjoint(self.imported)
        return not modules.isdisjoint(self.used & self.imported if name in _OPTIONAL else self.used)


def stack_of(
    python: str, trainer: Trainer, wanted: Wanted, extra_pins: Sequence[Path], *, needs_library: bool
) -> tuple[Stack, list[str]]:
    """The library, what the entrant's code uses, and all that they need. Also gives notes for the user."""
    found, library = _ask(python), trainer.library
    packages = {library_name(package["name"]): package for package in reversed(found["packages"])}
    packages = {name: package for name, package in packages.items() if name not in wanted.left_out}
    if library not in packages and needs_library:
        raise UsageError(f"{python} does not have {library}.", "Give the interpreter that you trained with.")
    # What the known stacks pin covers the packages that a trainer imports without declaring them.
    is_used = needs_library or wanted.used is None or wanted.has(library, packages.get(library))
    related = [known_stack(pins.name, extra_pins) for pins in trainer.pins] if is_used else []
    pending = [library_name(name) for stack in related for name in stack.resolved | stack.no_deps]
    pending += [name for name, package in packages.items() if wanted.has(name, package)]
    # The entrant's own list says where these come from, and the index may have another package by that name.
    packages = {name: one for name, one in packages.items() if not (one.get("from_source") and name in wanted.by_url)}
    chosen = _with_dependencies(pending, packages, found["python"])

    versions = {name: packages[name]["version"].partition("+")[0] for name in chosen}
    names = {name: str(canonicalize_name(packages[name]["name"])) for name in chosen}
    names.update({"opencv-python": "opencv-python-headless", "tensorflow": "tensorflow"})

    def resolves(requirement: Requirement) -> bool:
        name = library_name(requirement.name)
        if name in _SUPPLIED_BY_IMAGE:
            return True
        fits = name in versions and requirement.specifier.contains(versions[name], prereleases=True)
        return fits and name not in ("opencv-python", "tensorflow") and name not in no_deps

    # Whatever requires a package that must go without its dependencies must do so too, or pip would resolve it.
    no_deps = set(TORCH_BUILDS & chosen.keys())
    while more := {name for name, needs in chosen.items() if not all(map(resolves, needs))} - no_deps:
        no_deps |= more
    recorded = (library, *trainer.recorded_libraries, *_ALWAYS_RECORDED)
    stack = Stack(
        ".".join(found["python"].split(".")[:2]),
        library,
        {names[name]: version for name, version in versions.items() if name not in no_deps},
        {names[name]: version for name, version in versions.items() if name in no_deps},
        {"python": found["python"], **{name: versions[name] for name in recorded if name in versions}},
    )
    notes = [
        f"{name} came from source, and the image takes the published {versions[name]}. Commit yours if it differs."
        for name in sorted(chosen)
        if packages[name].get("from_source") and name not in TORCH_BUILDS
    ]
    return stack, notes


def _with_dependencies(pending: list[str], packages: dict[str, Any], python: str) -> dict[str, list[Requirement]]:
    """Those of the libraries that are installed, and all that they require, each with its requirements."""
    chosen: dict[str, list[Requirement]] = {}
    while pending:
        name = pending.pop()
        if name in packages and name not in chosen and name not in _SUPPLIED_BY_IMAGE and not _FOR_CUDA.match(name):
            chosen[name] = list(_requirements(packages[name], python))
            pending += [library_name(requirement.name) for requirement in chosen[name]]
    return chosen


def libraries_of(python: str, modules: Set[str]) -> dict[str, tuple[str, bool]]:
    """The packages of these modules, each with its version and whether it is pure Python."""
    packages = (package for package in _ask(python)["packages"] if not modules.isdisjoint(package["modules"]))
    return {library_name(one["name"]): (one["version"].partition("+")[0], bool(one.get("is_pure"))) for one in packages}


def lean_pins(found: Any, used: Set[str]) -> dict[str, str]:
    """From what `distributions.py` found in the full image: the packages of these modules, without any framework."""
    packages = {library_name(package["name"]): package for package in reversed(found["packages"])}
    packages = {name: package for name, package in packages.items() if name not in FRAMEWORKS.values()}
    wanted = [name for name, package in packages.items() if not used.isdisjoint(package["modules"])]
    # ONNX Runtime declares what only its tools for converting models import.
    chosen = [
        *_with_dependencies([name for name in wanted if name != "onnxruntime"], packages, found["python"]),
        "onnxruntime",
    ]
    return {
        str(canonicalize_name(packages[name]["name"])): packages[name]["version"].partition("+")[0] for name in chosen
    }


def _ask(python: str) -> Any:
    script = (PROBE_MODULES / "distributions.py").read_bytes()
    try:
        # The interpreter may start code of hers, such as a sitecustomize.py.
        with protected([shutil.which(python) or python, "-"], writable=[]) as command:
            result = subprocess.run(command, input=script, capture_output=True, timeout=120, check=True)
        return json.loads(result.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        fix = "Give the python program of the training environment, such as .venv/bin/python."
        raise UsageError(f"{python} did not answer as Python 3.6 or newer does.", fix) from None


def _requirements(package: Any, python: str) -> Iterator[Requirement]:
    for text in package["requires"]:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        if requirement.marker is None or requirement.marker.evaluate(image_markers(python)):
            yield requirement
