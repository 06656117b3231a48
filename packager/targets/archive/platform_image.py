"""The test image for an archive, which has only what its platform is known to have, and runs of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from packager.engines import choose_engine
from packager.engines.job import Job
from packager.engines.model import Build, Engine
from packager.engines.own_image import build_own_image
from packager.entry.scaffold.image import CPU_INDEX, TORCH_BUILDS
from packager.images.dockerfile import ImagePlan
from packager.images.packages import FRAMEWORKS, NO_DEPS_FILE, OWN_LISTS, PINS_MARK, REFEREE_FILE, TORCH_FILE
from packager.images.recipe import python_image
from packager.images.wheels import offered_wheels
from packager.play.recording import Recording
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome
from packager.settings import Settings
from packager.system.paths import LOADER_FILE, VENDOR
from packager.system.python_imports import libraries_in
from packager.text.package_names import library_name
from packager.text.phrases import listing
from packager.trainers.lean import EXPORT_FILE as LEAN_EXPORT
from packager.trainers.stacks import read_pins

_FOR_TORCH = ("filelock", "fsspec", "jinja2", "networkx", "setuptools", "sympy")


@dataclass(frozen=True)
class Package:
    name: str
    version: str = ""
    """Empty if the platform's is not known."""
    rests_on: Sequence[str] = ()
    """Modules whose version must be the platform's too."""


@dataclass(frozen=True)
class Platform:
    home: str
    """The folder that the archive is unpacked below."""
    python: str
    packages: Mapping[str, Package]
    """Those that it has, by their module. Only the ones that an archive imports are installed."""
    pins: Path | None = None
    """The packages that the platform's own loader needs."""
    referee_pins: Path | None = None
    """Those of its game, which no archive sees."""
    apt: Sequence[str] = ()
    modules: Set[str] = frozenset()
    """To install even if no archive names them."""


@dataclass(frozen=True)
class PlatformImage:
    engine: Engine
    build: Build
    settings: Settings
    modules: Set[str]

    def play(self, job: Job, listener: object, progress: Callable[[], None], command: Sequence[str]) -> Recording:
        settings = self.settings.having({"evaluation.command": tuple(command)})
        return Recording(settings, job, listener).play(self.engine, self.build, progress)


def imported_in(folders: Sequence[Path], platform: Platform) -> set[str]:
    """Some take minutes to install, so only those that the entrant's own code names are."""
    found: set[str] = set()
    # The platform's loader has imported its own packages by then, so a copy of one never runs.
    unused = {name for pins in read_pins(platform.pins) for name in pins} if platform.pins else set()
    for folder in folders:
        own: set[str] = set()
        for path in filter(Path.is_file, folder.rglob("*.py")):
            # The loader and libraries name frameworks that they import only if they are asked to.
            top = path.relative_to(folder).parts[0]
            if path.name != LOADER_FILE and top != VENDOR and library_name(top) not in unused:
                own.update(libraries_in(path.read_bytes(), platform.packages))
        is_lean = any(folder.rglob(LEAN_EXPORT)) and (folder / VENDOR / "onnxruntime").is_dir()
        found |= own - FRAMEWORKS.keys() if is_lean else own  # What builds its network is there, and is never imported.
    return found


def build_platform_image(
    outcome: Outcome, platform: Platform, settings: Settings, folders: Sequence[Path], scratch: Path
) -> PlatformImage:
    """`folders` hold the unpacked archives."""
    modules = imported_in(folders, platform) | platform.modules
    modules |= {below for module in modules for below in platform.packages[module].rests_on}
    files = _image_files(outcome, platform, settings, [platform.packages[module] for module in sorted(modules)])
    cpus = settings.evaluation.cpus and min(settings.evaluation.cpus, os.cpu_count() or 1)
    settings = settings.having({"submission.home": platform.home, "evaluation.stand_ins": (), "evaluation.cpus": cpus})
    engine = choose_engine(settings, outcome.notes.append)
    with outcome.step(engine.build_step) as step:
        build = build_own_image(engine, files, scratch / "image" / settings.host.target, outcome.progress)
        step.figure, outcome.figures.image = build.summary, build.image
    outcome.add(*(one for one in build.findings if isinstance(one, NotChecked)))
    return PlatformImage(engine, build, settings, modules)


def files_in(folders: Sequence[Path], scratch: Path) -> dict[str, Path]:
    """By their path below the platform's home."""
    return {path.relative_to(scratch).as_posix(): path for one in folders for path in one.rglob("*") if path.is_file()}


def _image_files(outcome: Outcome, platform: Platform, settings: Settings, packages: list[Package]) -> dict[str, str]:
    """The layers go from what every archive needs to what only this one does."""
    pins, no_deps = read_pins(platform.pins) if platform.pins else ({}, {})
    without_dependencies = set(no_deps)
    wanted = {one.name: one.version for one in packages if one.name not in pins}
    given = dict(text.partition("==")[::2] for text in settings.archive.packages)
    replaced = {library_name(name) for name, version in given.items() if version}
    pins, no_deps, wanted = (
        {name: version for name, version in one.items() if library_name(name) not in replaced}
        for one in (pins, no_deps, wanted)
    )
    outcome.add(*_with_other_versions(wanted, platform, settings))
    wanted = given | wanted
    torch = {name: wanted.pop(name) for name in sorted(TORCH_BUILDS) if name in wanted}
    no_deps |= {name: wanted.pop(name) for name in list(wanted) if library_name(name) in without_dependencies}
    wanted = {"tensorflow-cpu" if name == "tensorflow" else name: version for name, version in wanted.items()}
    wanted = dict.fromkeys(_FOR_TORCH if torch else (), "") | wanted
    plan = ImagePlan(
        settings.image.base or python_image(platform.python),
        home=platform.home,
        apt=platform.apt,
        pins=OWN_LISTS[0],
        has_cpu_torch=bool(torch),
        has_referee=bool(platform.referee_pins),
        own_lists=OWN_LISTS[1:] if wanted else (),
    )
    return {
        "Dockerfile": plan.dockerfile(),
        OWN_LISTS[0]: "\n".join([PINS_MARK, *_lines(pins)]),
        NO_DEPS_FILE: "\n".join(_lines(no_deps)),
        TORCH_FILE: "\n".join([f"--index-url {CPU_INDEX}", *_lines(torch)]) if torch else "",
        REFEREE_FILE: platform.referee_pins.read_text() if platform.referee_pins else "",
        OWN_LISTS[1]: "\n".join(_lines(wanted)),
    }


def _lines(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" if version else name for name, version in versions.items()]


def _with_other_versions(wanted: dict[str, str], platform: Platform, settings: Settings) -> Iterator[NotChecked]:
    """Puts the versions of `--wheels` in the place of the platform's."""
    offered = {wheel.name: wheel.version.public for wheel in offered_wheels(settings, platform.python)}
    for name, version in list(wanted.items()):
        if offered.get(name, version) != version:
            wanted[name] = offered[name]
            yield NotChecked(f"{name} {version}, which the platform has", f"--wheels supplied {offered[name]}")
    if unknown := [name for name, version in wanted.items() if not version]:
        yield NotChecked(
            f"the platform's version of {listing(unknown)}", "it is not known, so the newest was installed"
        )
