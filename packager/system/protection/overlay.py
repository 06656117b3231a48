"""Starts a command whose writes go into a layer that is thrown away.

The command gets a mount namespace of its own, in which every file system is read-only. Overlays are then mounted on the
folders where it may want to write, and last the scratch folders are mounted back as they really are. A folder that
gets no overlay stays read-only, so a failure there refuses a write and never lets one through.

This needs Linux 5.12. It needs no privileges where user namespaces are allowed.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import sys
import tempfile
from pathlib import Path

from packager.system.protection.launch import become
from packager.system.protection.layered_folders import folders_to_layer

# From Linux's sched.h, mount.h and fcntl.h.
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1

_libc = ctypes.CDLL(None, use_errno=True)


def main() -> int:
    access, command = json.loads(sys.argv[1]), sys.argv[2:]
    started_in = os.getcwd()
    _enter_namespace()
    # Each folder is opened before anything is mounted over it.
    layered = {folder: _opened(folder) for folder in folders_to_layer(access["working"])}
    stores = [_opened(_as_mount(access["layers"])), _opened(_in_memory(access["layers"]))]
    scratch = {folder: _opened(_as_mount(folder)) for folder in sorted(access["writable"])}

    _set_read_only("/", True, _AT_RECURSIVE)
    for folder in ("/proc", *stores, *scratch.values()):
        _set_read_only(folder, False)
    for folder, original in layered.items():
        _mount_overlay(folder, original, stores)
    for folder, original in scratch.items():
        _mount(original, folder, None, _BIND)
    os.chdir(started_in)  # The working folder still leads to what lies under the new mounts.
    return become(command)


def _checked(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _mount(source: str | None, target: str, kind: str | None, flags: int, options: str | None = None) -> None:
    texts = [text and os.fsencode(text) for text in (source, target, kind, options)]
    _checked(_libc.mount(*texts[:3], ctypes.c_ulong(flags), texts[3]))


def _set_read_only(folder: str, is_read_only: bool, flags: int = 0) -> None:
    to_set, to_clear = (_READ_ONLY, 0) if is_read_only else (0, _READ_ONLY)
    attributes = (ctypes.c_uint64 * 4)(to_set, to_clear, 0, 0)
    size = ctypes.c_size_t(ctypes.sizeof(attributes))
    _checked(_libc.syscall(_MOUNT_SETATTR, _AT_FDCWD, os.fsencode(folder), flags, attributes, size))


def _enter_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    # Root tries without a user namespace first, because inside one it could not read other users' files.
    if _libc.unshare(_NEW_MOUNTS):
        _checked(_libc.unshare(_NEW_USERS | _NEW_MOUNTS))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _mount(None, "/", None, _RECURSIVE | _PRIVATE)


def _opened(folder: str) -> str:
    """A path that keeps leading to this folder, and that has no character which mount options would misread."""
    return f"/proc/self/fd/{os.open(folder, os.O_PATH | os.O_DIRECTORY)}"


def _as_mount(folder: str) -> str:
    """Makes the folder a mount of its own, so that it can stay writable when its file system is not."""
    _mount(folder, folder, None, _BIND)
    return folder


def _in_memory(parent: str) -> str:
    folder = tempfile.mkdtemp(dir=parent)
    _mount("tmpfs", folder, "tmpfs", 0)
    return folder


def _mount_overlay(folder: str, original: str, stores: list[str]) -> None:
    """Some disks, such as NFS, cannot hold the upper layer. The store in memory is for those."""
    for store in stores:
        with contextlib.suppress(OSError):
            upper, work = tempfile.mkdtemp(dir=store), tempfile.mkdtemp(dir=store)
            os.chmod(upper, os.stat(original).st_mode)
            options = f"lowerdir={original},upperdir={upper},workdir={work},userxattr,volatile"
            _mount("overlay", folder, "overlay", 0, options)
            return
