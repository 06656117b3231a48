"""Chooses the folders that get an overlay: wherever the user's code may want to write."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

_OF_THE_SYSTEM = re.compile(r"/(proc|sys|dev|run|boot|snap|etc|usr|s?bin|lib\w*|var/lib)(/|$)")
_USUAL = ("~", "/tmp", "/var/tmp", "/dev/shm")
_DEEPEST_DISK = 4
"""Deeper mounts, such as those of running containers, hold none of the user's data."""
_MOST_CHILDREN = 200


def folders_to_layer(working: list[str]) -> list[str]:
    """Parents come before the folders in them."""
    kinds = _mounts()
    holding_mounts = {parent for mount in kinds for parent in mount.parents}
    links = [child for folder in working for child in _children(Path(folder)) if child.is_symlink()]
    disks = [mount for mount in kinds if len(mount.parts) <= _DEEPEST_DISK and mount not in holding_mounts]
    others = [
        folder
        for folder in (*_children(Path("/")), *disks)
        if kinds.get(folder) != "autofs" and not _OF_THE_SYSTEM.match(str(folder))
    ]

    chosen = set()
    for folder in _real_folders([*working, *map(os.path.expanduser, _USUAL), *links, *others]):
        # An overlay would hide the mounts below it, so each child of such a folder gets its own.
        is_split = folder in holding_mounts and folder != Path("/") and kinds.get(folder) != "autofs"
        parts = _real_folders(_children(folder)[:_MOST_CHILDREN]) if is_split else {folder}
        chosen |= {_widest(part, holding_mounts) for part in parts - holding_mounts}
    return [str(folder) for folder in sorted(chosen)]


def _mounts() -> dict[Path, str]:
    """Each mount point, with the kind of its file system."""
    kinds = {}
    for line in Path("/proc/self/mounts").read_bytes().splitlines():
        _, place, kind, *_ = line.split(b" ")
        unescaped = re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), place)
        kinds[Path(os.fsdecode(unescaped))] = os.fsdecode(kind)
    return kinds


def _children(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if os.access(folder, os.R_OK | os.X_OK) else []


def _real_folders(paths: Iterable[str | Path]) -> set[Path]:
    return {Path(os.path.realpath(path)) for path in paths if os.path.isdir(path)}


def _widest(folder: Path, holding_mounts: set[Path]) -> Path:
    """The highest folder whose overlay also serves this one. A file cannot be renamed from one overlay to another.

    To write, an overlay copies each folder on the way down. In a user namespace it can copy only the user's own.
    """
    while folder.parent not in holding_mounts and _is_ours(folder):
        folder = folder.parent
    return folder


def _is_ours(folder: Path) -> bool:
    status = folder.stat()
    return (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
