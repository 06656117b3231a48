"""Remembers which files `init` wrote, so that `pack` can tell them from the user's own untracked files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from packager.repo.git import Repository, nul_joined
from packager.system.paths import is_inside, write_atomically
from packager.text.portable import decode_name


def _record(repository: Repository) -> Path:
    return repository.git_dir / "rlsubmit" / "written"


def written_files(repository: Repository) -> list[str]:
    record = _record(repository)
    paths = decode_name(record.read_bytes()).split("\0") if record.exists() else []
    return [path for path in paths if is_inside(path) and (repository.root / path).is_file()]


def remember_written(repository: Repository, paths: Iterable[str]) -> None:
    present = (path for path in paths if (repository.root / path).is_file())
    write_atomically(_record(repository), nul_joined(sorted({*written_files(repository), *present})))


def forget_written(repository: Repository) -> None:
    """Once committed they are tracked like any other file, and one that the user untracks stays untracked."""
    _record(repository).unlink(missing_ok=True)
