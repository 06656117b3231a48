"""The archive that a build is sent. Modes and links are the commit's, so it is the same on every system."""

from __future__ import annotations

import tarfile
import time
from pathlib import Path
from typing import IO

from packager.archives.writing import add_file, add_folder, add_link
from packager.images.dockerignore import read_dockerignore
from packager.images.recipe import Recipe
from packager.repo.snapshot import EXECUTABLE, SUBMODULE, SYMLINK, Snapshot

_GENERATED = ".rlsubmit.Dockerfile"


def write_context(snapshot: Snapshot, tree: Path, recipe: Recipe, out: IO[bytes]) -> str:
    """Returns the name of the Dockerfile in it."""
    paths, dockerfile = list(snapshot.entries), _GENERATED
    # For an image that it generates, the evaluator copies everything and reads no ignore file.
    if recipe.source == "Dockerfile":
        is_ignored, dockerfile = read_dockerignore(tree), snapshot.resolve("Dockerfile") or "Dockerfile"
        paths = [path for path in paths if path in (dockerfile, ".dockerignore") or not is_ignored(path)]
        if recipe.is_rebased:
            dockerfile = _GENERATED
    folders = {parent.as_posix() for path in paths for parent in Path(path).parents} - {"."}

    now = time.time()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for folder in sorted(folders | {path for path in paths if snapshot.entries[path].mode == SUBMODULE}):
            add_folder(tar, folder, date=now)
        for path in paths:
            if snapshot.entries[path].mode == SYMLINK:
                add_link(tar, path, snapshot.link_targets.get(path, ""), now)
            elif snapshot.is_file(path):
                add_file(tar, path, tree / path, 0o755 if snapshot.entries[path].mode == EXECUTABLE else 0o644, now)
        if dockerfile == _GENERATED:
            add_file(tar, _GENERATED, recipe.dockerfile.encode(), date=now)
    out.seek(0)
    return dockerfile


def write_files(files: list[Path], dockerfile: str, out: IO[bytes]) -> str:
    """A context of nothing but these. Returns the name of the Dockerfile in it."""
    with tarfile.open(fileobj=out, mode="w") as tar:
        for path in files:
            add_file(tar, path.name, path, 0o644)
        add_file(tar, _GENERATED, dockerfile.encode())
    out.seek(0)
    return _GENERATED
