"""Runs the user's code so that it cannot change her files.

The operating system enforces this, so it also holds for C libraries, child processes and links. It guards against
mistakes, such as a training script that is imported and saves over the run. It is no cage for hostile code.
"""

from __future__ import annotations

import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packager.results.errors import MachineError
from packager.system.paths import cache_folder, own_program, write_atomically

ALLOW_UNPROTECTED = "rlsubmit doctor --allow-unprotected"


@dataclass(frozen=True)
class Access:
    """Folders, by their real paths."""

    writable: list[str]
    """Scratch folders, in which writes are real."""
    working: list[str]
    """Where the code is likely to write, such as the project."""
    layers: str
    """An empty folder for the writes that are thrown away."""


@dataclass(frozen=True)
class Protection:
    name: str
    effect: str
    platform: str
    launcher: Callable[[Access], list[str]]
    """Returns the words to put before a command."""


def _linux_launcher(module: str, access: Access) -> list[str]:
    return [*own_program(f"{__name__}.{module}"), json.dumps(vars(access))]


def _macos_launcher(access: Access) -> list[str]:
    folders = [*access.writable, "/dev"]
    # Paths go in as parameters, so that none of their characters is read as part of the profile.
    allowed = " ".join(f'(subpath (param "FOLDER{number}"))' for number in range(len(folders)))
    parameters = [word for number, folder in enumerate(folders) for word in ("-D", f"FOLDER{number}={folder}")]
    profile = f"(version 1) (allow default) (deny file-write*) (allow file-write* {allowed})"
    return ["/usr/bin/sandbox-exec", *parameters, "-p", profile]


PROTECTIONS = (
    Protection("overlay", "its writes are thrown away", "linux", functools.partial(_linux_launcher, "overlay")),
    Protection("Landlock", "its writes are refused", "linux", functools.partial(_linux_launcher, "read_only")),
    Protection("sandbox-exec", "its writes are refused", "darwin", _macos_launcher),
)


@functools.cache
def available_protection() -> Protection | None:
    """The first one that is seen to work here."""
    return next((one for one in PROTECTIONS if one.platform == sys.platform and _works(one)), None)


def _works(protection: Protection) -> bool:
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name:
        folder = Path(name).resolve()
        for child in ("scratch", "project", "layers"):
            (folder / child).mkdir()
        access = Access([str(folder / "scratch")], [str(folder / "project")], str(folder / "layers"))
        trial = ["/bin/sh", "-c", "touch scratch/kept project/lost"]
        try:
            subprocess.run([*protection.launcher(access), *trial], cwd=folder, capture_output=True, check=False)
        except FileNotFoundError:
            return False
        return (folder / "scratch" / "kept").exists() and not (folder / "project" / "lost").exists()


def consent_file() -> Path:
    return cache_folder() / "allow-unprotected"


def allow_unprotected() -> None:
    write_atomically(consent_file(), b"While this file exists, code is run even where nothing can protect files.\n")


def is_unprotected_allowed() -> bool:
    return consent_file().exists()


@contextmanager
def protected(command: Sequence[str], *, writable: Sequence[Path], working: Sequence[Path] = ()) -> Iterator[list[str]]:
    """Gives the command to start in place of `command`. It must have ended when the block does."""
    protection = available_protection()
    if protection is None and is_unprotected_allowed():
        yield list(command)
        return
    if protection is None:
        message = "rlsubmit did not run your code, because this system cannot keep it from changing your files. "
        message += "A script that saves when it is imported could overwrite your checkpoint."
        fix = f"Use Docker and leave --python out. Or back up your run, and accept the risk once: {ALLOW_UNPROTECTED}"
        raise MachineError(message, fix)
    with tempfile.TemporaryDirectory(prefix="rlsubmit-", ignore_cleanup_errors=True) as layers:
        access = Access(_real(writable), _real(working), os.path.realpath(layers))
        yield [*protection.launcher(access), *command]


def _real(folders: Sequence[Path]) -> list[str]:
    return [str(folder.resolve()) for folder in folders if folder.is_dir()]
