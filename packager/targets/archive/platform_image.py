"""The test image for an archive, which has only what its platform is known to have, and runs of it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.engines import choose_engine
from packager.engines.job import Job
from packager.engines.model import Build, Engine
from packager.entry.scaffold.image import CPU_INDEX
from packager.images.dockerfile import ImagePlan
from packager.images.packages import FRAMEWORKS, NO_DEPS_FILE, TORCH_FILE
from packager.images.recipe import python_image
from packager.images.wheels import offered_wheels
from packager.play.recording import Recording
from packager.repo.folder import snapshot_of
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome
from packager.settings import Settings
from packager.system.log import Log
from packager.system.paths import VENDOR
from packager.system.python_imports import libraries_in
from packager.trainers.lean import EXPORT_FILE as LEAN_EXPORT
from packager.trainers.stacks import read_pins

_FOR_TORCH = ("filelock", "fsspec", "jinja2", "networkx", "setuptools", "sympy")


@dataclass(frozen=True)
class Platform:
    home: str
    """The folder that the archive is unpacked below."""
    pins: Path | None = None
    """The packages that the platform's own loader needs."""


@dataclass(frozen=True)
class PlatformImage:
    engine: Engine
    build: Build
    settings: Settings

    def play(self, job: Job, listener: object, progress: Callable[[], None], command: Sequence[str]) -> Recording:
        with Log("archive") as log:
            settings = self.settings.having({"evaluation.command": tuple(command)})
            recording = Recording(settings, job, log, [listener])
            self.engine.play(self.build, recording, progress)
        return recording


def imported_in(folders: Sequence[Path], modules: Sequence[str]) -> set[str]:
    """Each of them takes minutes to install, so only those that the code names are."""
    found: set[str] = set()
    for folder in folders:
        for path in folder.rglob("*.py"):
            # The loader and ONNX Runtime name frameworks that they import only if they are asked to.
            is_idle = path.is_relative_to(folder / VENDOR / "onnxruntime") or path.name == "rlsubmit_eval.py"
            if path.is_file() and not is_idle:
                found.update(libraries_in(path.read_bytes(), modules))
    is_lean = all(any(folder.rglob(LEAN_EXPORT)) and (folder / VENDOR / "onnxruntime").is_dir() for folder in folders)
    return found - FRAMEWORKS.keys() if is_lean else found  # What builds its network is there, and is never imported.


def build_platform_image(
    outcome: Outcome, platform: Platform, settings: Settings, folders: Sequence[Path], scratch: Path
) -> PlatformImage:
    """`folders` hold the unpacked archives."""
    files = _image_files(outcome, platform, settings, folders)
    tree = scratch / "image" / settings.host.target
    tree.mkdir(parents=True)
    for name, text in files.items():
        (tree / name).write_text(text, "utf-8")
    cpus = settings.evaluation.cpus and min(settings.evaluation.cpus, os.cpu_count() or 1)
    settings = settings.having({"submission.home": platform.home, "evaluation.stand_ins": (), "evaluation.cpus": cpus})
    engine, digest = choose_engine(settings, outcome.notes.append), hashlib.sha256(ascii(files).encode()).hexdigest()
    with outcome.step(engine.build_step) as step:
        build = engine.build(snapshot_of(tree, digest), tree, outcome.progress)
        step.figure, outcome.figures.image = build.summary, build.image
    outcome.add(*(one for one in build.findings if isinstance(one, NotChecked)))
    return PlatformImage(engine, build, settings)


def files_in(folders: Sequence[Path], scratch: Path) -> dict[str, Path]:
    """By their path below the platform's home."""
    return {path.relative_to(scratch).as_posix(): path for one in folders for path in one.rglob("*") if path.is_file()}


def _image_files(outcome: Outcome, platform: Platform, settings: Settings, folders: Sequence[Path]) -> dict[str, str]:
    known = settings.host.packages
    wanted = {name: known[name] for name in sorted(imported_in(folders, list(known)))} if known else {}
    outcome.add(*_with_other_versions(wanted, settings))
    resolved, no_deps = read_pins(platform.pins) if platform.pins else ({"numpy": ""}, {})
    torch = {name: wanted.pop(name) for name in ("torch",) if name in wanted}
    resolved |= {"tensorflow-cpu" if name == "tensorflow" else name: version for name, version in wanted.items()}
    resolved |= dict.fromkeys(_FOR_TORCH if torch else (), "")
    base = settings.image.base or python_image(settings.host.default_python)
    files = {
        "requirements.txt": "\n".join([*_lines(resolved), *settings.archive.packages]),
        NO_DEPS_FILE: "\n".join(_lines(no_deps)),
        "Dockerfile": ImagePlan(
            base, home=platform.home, pins="requirements.txt", has_cpu_torch=bool(torch)
        ).dockerfile(),
    }
    if torch:
        files[TORCH_FILE] = "\n".join([f"--index-url {CPU_INDEX}", *_lines(torch)])
    return files


def _lines(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" if version else name for name, version in versions.items()]


def _with_other_versions(wanted: dict[str, str], settings: Settings) -> Iterator[NotChecked]:
    """Puts the versions of `--wheels` in the place of the platform's."""
    offered = {wheel.name: wheel.version.public for wheel in offered_wheels(settings, settings.host.default_python)}
    for name, version in list(wanted.items()):
        if offered.get(name, version) != version:
            wanted[name] = offered[name]
            yield NotChecked(f"{name} {version}, which the platform has", f"--wheels supplied {offered[name]}")
        elif not version:
            yield NotChecked(f"the platform's version of {name}", "it is not known, so the newest was installed")
