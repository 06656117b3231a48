"""What rlsubmit keeps between runs to save time. Each item is a folder, named by a digest of what it was made from."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packager.system.digests import this_release
from packager.system.paths import cache_folder

_READY = "rlsubmit-ready"


@dataclass(frozen=True)
class Cache:
    name: str
    kept: int | None = None
    """How many items stay. Without a number they stay until `clean` removes them."""
    holds_results: bool = False
    """Whether rlsubmit worked its items out. Another release might have come to others, and so never finds them."""

    @property
    def folder(self) -> Path:
        return cache_folder() / self.name

    def items(self) -> list[Path]:
        """The one that was last used comes first."""
        folders = [path for path in self.folder.glob("[0-9a-f]" * 16) if path.is_dir()]
        return sorted(folders, key=_last_use, reverse=True)

    def find(self, key: object) -> Path | None:
        """Returns the item's folder, if it was filled to the end."""
        folder = self._item(key)
        if not (folder / _READY).exists():
            return None
        (folder / _READY).touch()
        return folder

    def put(self, key: object, fill: Callable[[Path], object], is_usable: Callable[[Path], bool] | None = None) -> Path:
        """Has `fill` write the item into an empty folder, unless there is an item that `is_usable` accepts."""
        from filelock import FileLock

        folder = self._item(key)
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if is_usable and self.find(key) and is_usable(folder):
                return folder
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / _READY).touch()
        for old in self.items()[self.kept :] if self.kept else ():
            shutil.rmtree(old, ignore_errors=True)
        return folder

    def _item(self, key: object) -> Path:
        key = (key, this_release()) if self.holds_results else key
        return self.folder / hashlib.sha256(ascii(key).encode()).hexdigest()[:16]


def _last_use(folder: Path) -> float:
    try:
        return os.path.getmtime(folder / _READY if (folder / _READY).exists() else folder)
    except FileNotFoundError:  # Another rlsubmit has just removed it.
        return 0


ENVIRONMENTS = Cache("environments")
REFERENCES = Cache("references", kept=20, holds_results=True)
BYTECODE = Cache("bytecode", kept=5)
EXPORTS = Cache("exports", kept=5, holds_results=True)
MATCHES = Cache("matches", holds_results=True)
VERDICTS = Cache("verdicts", kept=50, holds_results=True)
VENDORED = Cache("vendored")
RESOLVED = Cache("resolved", kept=200)
CACHES = (ENVIRONMENTS, REFERENCES, BYTECODE, EXPORTS, MATCHES, VERDICTS, VENDORED, RESOLVED)
