"""The archive that a build is sent. Modes and links are the commit's, so it is the same on every system."""

from __future__ import annotations

import io
import tarfile
import time
from pathlib import Path
from typing import IO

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

    with tarfile.open(fileobj=out, mode="w") as tar:
        for folder in sorted(folders | {path for path in paths if snapshot.entries[path].mode == SUBMODULE}):
            tar.addfile(_member(folder, tarfile.DIRTYPE, 0o755))
        for path in paths:
            if snapshot.entries[path].mode == SYMLINK:
                link = _member(path, tarfile.SYMTYPE, 0o777)
                link.linkname = snapshot.link_targets.get(path, "")
                tar.addfile(link)
            elif snapshot.is_file(path):
                _add_file(tar, path, tree / path, 0o755 if snapshot.entries[path].mode == EXECUTABLE else 0o644)
        if dockerfile == _GENERATED:
            _add_generated(tar, recipe.dockerfile)
    out.seek(0)
    return dockerfile


def write_files(files: list[Path], dockerfile: str, out: IO[bytes]) -> str:
    """A context of nothing but these. Returns the name of the Dockerfile in it."""
    with tarfile.open(fileobj=out, mode="w") as tar:
        for path in files:
            _add_file(tar, path.name, path, 0o644)
        _add_generated(tar, dockerfile)
    out.seek(0)
    return _GENERATED


def _add_file(tar: tarfile.TarFile, name: str, path: Path, mode: int) -> None:
    with path.open("rb") as file:
        tar.addfile(_member(name, tarfile.REGTYPE, mode, path.stat().st_size), file)


def _add_generated(tar: tarfile.TarFile, dockerfile: str) -> None:
    content = dockerfile.encode()
    tar.addfile(_member(_GENERATED, tarfile.REGTYPE, 0o644, len(content)), io.BytesIO(content))


def _member(name: str, kind: bytes, mode: int, size: int = 0) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.type, member.mode, member.size, member.mtime = kind, mode, size, int(time.time())
    return member
