"""Paths that rlsubmit trusts, and the folders that it keeps."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

VENDOR = "vendor"
"""An archive's folder for the packages that its platform lacks."""
LOADER_FILE = "rlsubmit_eval.py"
SCRATCH_PREFIX = ".rlsubmit-"
"""Starts the name of anything half-written, so that a rerun can tell it from a user's file."""


def is_inside(path: str) -> bool:
    """Whether a slash-separated path stays below the folder that it is joined to, on any system."""
    parts = path.replace("\\", "/").split("/")
    return "\0" not in path and path[1:2] != ":" and all(p.lower() not in ("", ".", "..", ".git") for p in parts)


def is_below(path: str, folder: str) -> bool:
    """For paths in a repository, where the root is the empty string."""
    return not folder or path == folder or path.startswith(folder + "/")


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def cache_folder() -> Path:
    if chosen := os.environ.get("RLSUBMIT_CACHE"):
        return Path(chosen).absolute()
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(base) / "rlsubmit"


def own_program(module: str) -> list[str]:
    """The command that runs `main()` of one of our modules in a new process."""
    # -I keeps the user's modules from being imported in place of ours, and so drops our own path too.
    script = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); import {module}; "
    return [sys.executable, "-I", "-c", f"{script}sys.exit({module}.main())"]


@contextmanager
def replacement(path: Path, *, executable: bool = False) -> Iterator[Path]:
    """Gives a file to fill. When the block ends it replaces `path` whole, and gets its permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(SCRATCH_PREFIX + path.name)
    try:
        yield scratch
        mode = (path if path.exists() else scratch).stat().st_mode & 0o777
        scratch.chmod(mode | 0o111 if executable else mode)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    """For rlsubmit's own files. A path of the user's is written through `guard`."""
    with replacement(path) as scratch:
        scratch.write_bytes(data)


def copy_into(folder: Path, files: Mapping[str, Path]) -> None:
    """Under these names. The copies can be written to, and are executable if their sources are."""
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
        if source.stat().st_mode & 0o100:
            (folder / name).chmod(0o755)


def read_if_present(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def without_home(path: Path) -> str:
    """For a path that others will read, who need not learn the user's name."""
    home = Path.home()
    return f"~/{path.relative_to(home).as_posix()}" if home != home.parent and home in path.parents else str(path)
