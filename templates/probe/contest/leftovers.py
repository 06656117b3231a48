"""What a game leaves behind in a player's container, which the next game must not find."""

import contextlib
import os
import shutil
from typing import Dict, Iterator, Sequence, Tuple

_LARGEST_KEPT = 2**24
_MOST_KEPT = 2**28
_LEFT_ALONE = ("__pycache__", "vendor")


class Leftovers:
    """Notes the files in some folders, to remove those that are added and put back those that are changed."""

    def __init__(self, folders: Sequence[str], keep_in: str) -> None:
        self.folders, self.keep_in = [one for one in folders if os.path.isdir(one)], keep_in
        self.known: Dict[str, Tuple[int, int]] = {}
        self.copies: Dict[str, str] = {}
        room = _MOST_KEPT
        for entry in self.entries(is_noting=True):
            self.known[entry.path] = _stamp(entry.path)
            size = self.known[entry.path][0]
            if entry.is_file(follow_symlinks=False) and size <= min(_LARGEST_KEPT, room):
                room -= size
                with contextlib.suppress(OSError):
                    self.copies[entry.path] = shutil.copy2(entry.path, os.path.join(keep_in, str(len(self.known))))

    def entries(self, is_noting: bool = False) -> Iterator["os.DirEntry[str]"]:
        folders = list(self.folders)
        while folders:
            with contextlib.suppress(OSError):
                for entry in list(os.scandir(folders.pop())):
                    if entry.name not in _LEFT_ALONE and entry.path != self.keep_in:
                        yield entry
                        if entry.is_dir(follow_symlinks=False) and (is_noting or entry.path in self.known):
                            folders.append(entry.path)

    def sweep(self) -> None:
        for entry in self.entries():
            if entry.path not in self.known:
                with contextlib.suppress(OSError):
                    shutil.rmtree(entry.path) if entry.is_dir(follow_symlinks=False) else os.remove(entry.path)
        for path, copy in self.copies.items():
            with contextlib.suppress(OSError):
                if not os.path.exists(path) or _stamp(path) != self.known[path]:
                    os.makedirs(os.path.dirname(path), exist_ok=True)
                    shutil.copy2(copy, path)


def _stamp(path: str) -> Tuple[int, int]:
    status = os.lstat(path)
    return status.st_size, status.st_mtime_ns
