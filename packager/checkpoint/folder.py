"""A folder of checkpoint files, on disk or in a commit."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import BinaryIO, Protocol

from packager.results.errors import Unavailable
from packager.system.paths import SCRATCH_PREFIX

CHUNK = 2**19
"""Small enough to stay in the processor's cache while it is checked, hashed and copied."""
DEEPEST = 6
"""Of folders within a checkpoint's. Orbax goes furthest."""
_LFS_HEADS = (b"version https://git-lfs", b"version https://hawser", b"version http://git-media")


class Damaged(Exception):
    """A file cannot be what its name says."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name} {problem}")
        self.name = name


class Unsupported(Damaged):
    """A file is sound, and of a kind that rlsubmit cannot read."""

    def __init__(self, name: str, problem: str, fix: str) -> None:
        super().__init__(name, problem)
        self.fix = fix


class Folder(Protocol):
    @property
    def sizes(self) -> Mapping[str, int]:
        """The files, by slash-separated relative name."""

    def open(self, name: str) -> BinaryIO: ...

    def where(self, name: str) -> str:
        """The path to show for a file, or for the folder itself when `name` is empty."""


class DiskFolder:
    """Only ever reads. It notes what it opened, so that a change in mid-copy is caught."""

    def __init__(self, path: Path, depth: int = DEEPEST) -> None:
        self.path = path
        self.sizes = dict(walk(path, depth))
        self._opened: dict[str, tuple[int, ...]] = {}

    def open(self, name: str) -> BinaryIO:
        file = (self.path / name).open("rb")
        self._opened.setdefault(name, _identity(os.fstat(file.fileno())))
        if file.read(32).startswith(_LFS_HEADS):
            file.close()
            raise Unavailable(name)
        file.seek(0)
        return file

    def where(self, name: str) -> str:
        return str(self.path / name)

    def keep_only(self, names: Set[str]) -> None:
        self.sizes = {name: size for name, size in self.sizes.items() if name in names}
        self._opened = {name: identity for name, identity in self._opened.items() if name in names}

    def changed(self) -> list[str]:
        """The files that were rewritten or removed since they were opened."""
        changed = []
        for name, before in self._opened.items():
            try:
                if _identity((self.path / name).stat()) != before or before[0] != self.sizes[name]:
                    changed.append(name)
            except FileNotFoundError:
                changed.append(name)
        return changed


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ino


def walk(path: Path, depth: int, prefix: str = "") -> Iterator[tuple[str, int]]:
    """Regular files and their sizes. Training may delete files meanwhile."""
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        try:
            status = entry.stat()
            if stat.S_ISREG(status.st_mode):
                yield prefix + entry.name, status.st_size
            elif depth and entry.is_dir() and is_searchable(Path(entry)):
                yield from walk(Path(entry), depth - 1, f"{prefix}{entry.name}/")
        except OSError:
            continue


def is_searchable(folder: Path) -> bool:
    """False for git's files, our scratch folders and virtual environments."""
    return folder.name != ".git" and not folder.name.startswith(SCRATCH_PREFIX) and not (folder / "pyvenv.cfg").exists()


def read_small(folder: Folder, name: str, limit: int) -> bytes:
    with folder.open(name) as file:
        if folder.sizes[name] > limit:
            raise Damaged(name, f"is over the limit of {limit // 2**20} MiB for such a file")
        return file.read(limit)


def read_range(file: BinaryIO, name: str, offset: int, size: int) -> Iterator[bytes]:
    """A stretch of a file, in chunks that each hold whole numbers of any width."""
    end = offset + size
    while offset < end:
        file.seek(offset)
        wanted = min(CHUNK, end - offset)
        chunk = file.read(wanted)
        if len(chunk) < wanted:
            raise Damaged(name, "is truncated")
        offset += wanted
        yield chunk


def copy_files(folder: Folder, names: Iterable[str], out: Path) -> None:
    for name in names:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        with folder.open(name) as source, (out / name).open("wb") as target:
            shutil.copyfileobj(source, target, CHUNK)
