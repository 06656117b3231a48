"""The folder that `strip` writes: whose it is, and replacing it whole or not at all."""

from __future__ import annotations

import functools
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from packager.checkpoint.folder import Damaged, DiskFolder
from packager.checkpoint.manifest import MANIFEST_FILE, PackedFile, read_manifest
from packager.checkpoint.names import is_desktop_litter
from packager.repo.pointer import MAX_POINTER_BYTES, looks_like_pointer
from packager.results.errors import Unavailable, UsageError
from packager.system.digests import digest_of
from packager.system.guard import Guard
from packager.system.interrupts import uninterrupted
from packager.system.paths import SCRATCH_PREFIX
from packager.text.phrases import listing


def foreign_files(out: Path) -> list[str]:
    """What replacing `out` would destroy that `strip` did not write. A few are enough to know."""
    if not os.path.lexists(out):
        return []
    if out.is_symlink() or not out.is_dir():
        return [out.name]
    packed = _packed_files(out)
    ours = {*packed, MANIFEST_FILE} if packed else set()
    foreign = []
    for path in out.rglob("*"):
        name = path.relative_to(out).as_posix()
        holds_ours = not path.is_symlink() and any(known.startswith(f"{name}/") for known in ours)
        if not (holds_ours or is_desktop_litter(name) or (name in ours and not path.is_dir())):
            foreign.append(name)
            if len(foreign) > 100:
                break
    return sorted(foreign)


def claim_folder(guard: Guard, out: Path) -> None:
    """Refuses a folder that has other files than `strip` wrote, or one of those that has changed since."""
    foreign = foreign_files(out)
    if foreign and not (guard.force and out.is_dir() and not out.is_symlink()):
        message = f"{out} holds what rlsubmit did not write, so it is left alone: {listing(foreign, 3)}."
        raise UsageError(message, "Use a new or empty folder, or move those files away.")
    files = _packed_files(out)
    for name, packed in files.items():
        guard.claim(out / name, functools.partial(_is_as_packed, packed), "Move it away")
    if files:
        guard.claim(out / MANIFEST_FILE, _is_as_serialized, "Move the folder away")


def _packed_files(out: Path) -> Mapping[str, PackedFile]:
    try:
        manifest = read_manifest(DiskFolder(out)) if (out / MANIFEST_FILE).is_file() else None
    except (Damaged, Unavailable):
        return {}
    return manifest.files if manifest else {}


def _is_as_packed(packed: PackedFile, path: Path) -> bool:
    """A clone may have the file's LFS pointer in its place."""
    if path.stat().st_size <= MAX_POINTER_BYTES and looks_like_pointer(path.read_bytes()):
        return True
    return digest_of(path) == packed.sha256


def _is_as_serialized(path: Path) -> bool:
    manifest = read_manifest(DiskFolder(path.parent))
    return manifest is not None and manifest.serialize() == path.read_bytes().replace(b"\r\n", b"\n")


def _swap(guard: Guard, new: Path, out: Path, old: Path) -> None:
    if foreign_files(out):
        _merge(guard, new, out)
        return
    if out.exists():
        out.rename(old)
    new.rename(out)


def _merge(guard: Guard, new: Path, out: Path) -> None:
    """For --force: the folder's other files stay. The manifest comes last."""
    names = sorted(DiskFolder(new).sizes, key=lambda name: name == MANIFEST_FILE)
    claims = {name: guard.claim(out / name) for name in (*_packed_files(out), *names)}
    for name in claims.keys() - {*names}:
        claims[name].remove()
    for name in names:
        with claims[name].writing() as scratch:
            (new / name).replace(scratch)


@contextmanager
def replacing(guard: Guard, out: Path) -> Iterator[Path]:
    """Give an empty folder beside `out`, which takes its place if the block succeeds."""
    from filelock import FileLock, Timeout

    claim_folder(guard, out)
    out.parent.mkdir(parents=True, exist_ok=True)
    scratch = out.with_name(SCRATCH_PREFIX + out.name)
    scratch.mkdir(exist_ok=True)
    new, old, lock = scratch / "new", scratch / "old", FileLock(scratch / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UsageError(f"Another rlsubmit is writing {out}.", "Wait for it to finish.") from None
    try:
        # What a killed run left behind.
        if old.exists() and not out.exists():
            old.rename(out)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
        new.mkdir()
        yield new
        claim_folder(guard, out)
        guard.require_unchanged()
        with uninterrupted():
            _swap(guard, new, out, old)
        guard.release(out.resolve())
    finally:
        with uninterrupted():
            if old.exists() and not out.exists():
                old.rename(out)
            for leftover in (new, old):
                shutil.rmtree(leftover, ignore_errors=True)
            lock.release()  # Windows cannot delete a file that is locked.
            with suppress(OSError):  # Another rlsubmit may have begun meanwhile.
                (scratch / "lock").unlink(missing_ok=True)
                scratch.rmdir()
