"""The files that go into the entry's checkpoint folder with the weights. They are private like any others."""

from __future__ import annotations

from pathlib import Path

from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.manifest import sound_manifest
from packager.entry.project.model import Original, Project
from packager.entry.project.training_side import Observed
from packager.system.paths import is_below, join
from packager.trainers.runs.choose import Choice
from packager.trainers.runs.companions import formats_own


def read_in_the_run(choice: Choice, observed: Observed | None, packed_before: Path) -> dict[str, Path]:
    """Without a training side to watch, the code is taken to read what was packed for it the last time."""
    earlier = sound_manifest(DiskFolder(packed_before, 0)) if packed_before.is_dir() else None
    names = observed.in_the_run if observed else earlier.companions if earlier else ()
    paths = {name: choice.run.folder.path / name for name in names}
    return formats_own(choice) | {name: path.absolute() for name, path in paths.items() if path.is_file()}


def add_to_copies(project: Project, files: dict[str, Path], folder: str) -> None:
    project.copies |= {join(folder, name): Original(path) for name, path in files.items()}


def take_from_copies(project: Project, folder: str) -> dict[str, Path]:
    """Also those that her code reads by that very path."""
    taken = {name: project.copies.pop(name).path for name in list(project.copies) if is_below(name, folder)}
    return {name.removeprefix(f"{folder}/"): path for name, path in taken.items() if path}
