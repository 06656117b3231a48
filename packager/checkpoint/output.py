"""The folder that `strip` writes: whose it is, and replacing it whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from packager.checkpoint.folder import Damaged, DiskFolder, Unavailable
from packager.checkpoint.manifest import MANIFEST_FILE, read_manifest
from packager.checkpoint.names import is_desktop_litter
from packager.results.errors import UsageError
from packager.system.interrupts import uninterrupted
from packager.system.paths import SCRATCH_PREFIX
from packager.text.phrases import listing


def foreign_files(out: Path) -> list[str]:
    """What replacing `out` would destroy that `strip` did not write. A few are enough to know."""
    if not os.path.lexists(out):
        return []
    if out.is_symlink() or not out.is_dir():
        return [out.name]
    try:
        manifest = read_manifest(DiskFolder(out)) if (out / MANIFEST_FILE).is_file() else None
    except (Damaged, Unavailable):
        manifest = None
    ours = {*manifest.files, MANIFEST_FILE} if manifest else set()
    foreign = []
    for path in out.rglob("*"):
        name = path.relative_to(out).as_posix()
        holds_ours = not path.is_symlink() and any(known.startswith(f"{name}/") for known in ours)
        if not (holds_ours or is_desktop_litter(name) or (name in ours and not path.is_dir())):
            foreign.append(name)
            if len(foreign) > 100:
                break
    return sorted(foreign)


def require_replaceable(out: Path) -> None:
    if foreign := foreign_files(out):
        message = f"{out} holds what rlsubmit did not write, so it is left alone: {listing(foreign, 3)}."
        raise UsageError(message, "Use a new or empty folder, or move those files away.")


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Give an empty folder beside `out`, which takes its place if the block succeeds."""
    from filelock import FileLock, Timeout

    require_replaceable(out)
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
        require_replaceable(out)
        with uninterrupted():
            if out.exists():
                out.rename(old)
            new.rename(out)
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
