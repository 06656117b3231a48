"""A plain folder as a snapshot, so that it can be built as a commit is."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from packager.repo.git import at
from packager.repo.snapshot import EXECUTABLE, FILE, SYMLINK, Snapshot, TreeEntry


def files_below(folder: Path) -> Iterator[Path]:
    """Files and links, in a fixed order. No link is followed."""
    for path in sorted(folder.iterdir()):
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir() and path.name not in (".git", "__pycache__"):
            yield from files_below(path)


class _OfFolder(Snapshot):
    """Git has none of its files."""

    def open(self, path: str) -> BinaryIO:
        return (self.repository.root / path).open("rb")

    def contents(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        return ((path, (self.repository.root / path).read_bytes()) for path in paths)


def snapshot_of(folder: Path, digest: str) -> Snapshot:
    """`digest` stands for the commit's name."""
    snapshot = _OfFolder(at(folder), digest, {}, {})
    snapshot.link_targets = {}
    for path in files_below(folder):
        name, status = path.relative_to(folder).as_posix(), path.lstat()
        mode = SYMLINK if path.is_symlink() else EXECUTABLE if status.st_mode & 0o100 else FILE
        snapshot.entries[name] = TreeEntry(mode, "", status.st_size)
        if mode == SYMLINK:
            snapshot.link_targets[name] = os.readlink(path)
    return snapshot
