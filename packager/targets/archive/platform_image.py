"""The test image for an archive, which has only what its platform is known to have, and runs of it."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.engines import open_engine
from packager.engines.job import Job
from packager.engines.model import Build, Engine
from packager.entry.scaffold.image import CPU_INDEX
from packager.images.packages import FRAMEWORKS, NO_DEPS_FILE, TORCH_FILE
from packager.images.recipe import python_image
from packager.images.wheels import offered_wheels
from packager.play.recording import Recording
from packager.play.runtime import runtime_source
from packager.repo.folder import snapshot_of
from packager.results.findings import NotChecked
from packager.settings import Settings
from packager.system.log import Log
from packager.targets.kaggle.vendoring import KAGGLE_PINS, VENDOR
from packager.text.sizes import GB
from packager.text.templating import RUNTIME_PARTS, render
from packager.trainers.lean import EXPORT_FILE as LEAN_EXPORT
from packager.trainers.stacks import read_pins

HOMES = {"kaggle": "/kaggle_simulations", "codabench": "/app"}
_MOST_SEATS = 4
_FOR_TORCH = ("filelock", "fsspec", "jinja2", "networkx", "setuptools", "sympy")


@dataclass(frozen=True)
class Bench:
    engine: Engine
    build: Build
    settings: Settings
    gaps: list[NotChecked]

    def play(self, job: Job, listener: object, progress: Callable[[], None], command: Sequence[str] = ()) -> Recording:
        with Log("archive") as log:
            settings = replace(self.settings, command=tuple(command) or self.settings.command)
            recording = Recording(settings, job, log, [listener])
            self.engine.play(self.build, recording, progress)
        return recording


def imported_in(folders: Sequence[Path], modules: Sequence[str]) -> set[str]:
    """Each of them takes minutes to install, so only those that the code names are."""
    pattern = re.compile(rf"""(?:import\s[\w\s,.]*?|from\s+|import_module\(["'])\b({"|".join(modules)})\b""".encode())
    found: set[str] = set()
    for folder in folders:
        for path in folder.rglob("*.py"):
            # The runtime and ONNX Runtime name frameworks that they import only if they are asked to.
            is_idle = path.is_relative_to(folder / VENDOR / "onnxruntime") or path.name == "rlsubmit_eval.py"
            if path.is_file() and not is_idle:
                found.update(name.decode() for name in pattern.findall(path.read_bytes()))
    is_lean = all(any(folder.rglob(LEAN_EXPORT)) and (folder / VENDOR / "onnxruntime").is_dir() for folder in folders)
    return found - FRAMEWORKS.keys() if is_lean else found  # What builds its network is there, and is never imported.


def open_bench(
    engine_name: str, settings: Settings, folders: Sequence[Path], scratch: Path, progress: Callable[[str], None]
) -> Bench:
    """`folders` hold the unpacked archives."""
    known = settings.platform_packages
    wanted = {name: known[name] for name in sorted(imported_in(folders, list(known)))} if known else {}
    gaps = list(_with_other_versions(wanted, settings))
    resolved, no_deps = read_pins(KAGGLE_PINS) if settings.target == "kaggle" else ({"numpy": ""}, {})
    torch = {name: wanted.pop(name) for name in ("torch",) if name in wanted}
    resolved |= {"tensorflow-cpu" if name == "tensorflow" else name: version for name, version in wanted.items()}
    resolved |= dict.fromkeys(_FOR_TORCH if torch else (), "")
    files = {
        "requirements.txt": "\n".join([*_lines(resolved), *settings.present_packages]),
        NO_DEPS_FILE: "\n".join(_lines(no_deps)),
        "arena.py": runtime_source([RUNTIME_PARTS / "arena.py"], base=()),
        "Dockerfile": render(
            "entry/arena.Dockerfile",
            base_image=settings.base_image or python_image(settings.default_python),
            has_torch=bool(torch),
            home=HOMES[settings.target],
        ),
    }
    if torch:
        files[TORCH_FILE] = "\n".join([f"--index-url {CPU_INDEX}", *_lines(torch)])
    tree = scratch / "bench" / settings.target
    tree.mkdir(parents=True)
    for name, text in files.items():
        (tree / name).write_text(text, "utf-8")
    # Kaggle's limits are each seat's. The seats take turns, so they can share the processors.
    whole = replace(
        settings,
        home=HOMES[settings.target],
        command=("python", "arena.py"),
        stand_ins=(),
        memory=settings.memory * _MOST_SEATS + GB if settings.target == "kaggle" else settings.memory,
        cpus=settings.cpus and min(settings.cpus, os.cpu_count() or 1),
    )
    engine, digest = open_engine(engine_name, whole), hashlib.sha256(ascii(files).encode()).hexdigest()
    build = engine.build(snapshot_of(tree, digest), tree, progress)
    return Bench(engine, build, whole, [*gaps, *(one for one in build.findings if isinstance(one, NotChecked))])


def _lines(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" if version else name for name, version in versions.items()]


def _with_other_versions(wanted: dict[str, str], settings: Settings) -> Iterator[NotChecked]:
    """Puts the versions of `--wheels` in the place of the platform's."""
    offered = {wheel.name: wheel.version.public for wheel in offered_wheels(settings, settings.default_python)}
    for name, version in list(wanted.items()):
        if offered.get(name, version) != version:
            wanted[name] = offered[name]
            yield NotChecked(f"{name} {version}, which the platform has", f"--wheels supplied {offered[name]}")
        elif not version:
            yield NotChecked(f"the platform's version of {name}", "it is not known, so the newest was installed")
