"""One rlsubmit at a time in a repository. The system frees the lock when its holder dies."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from packager.repo.git import Repository
from packager.results.errors import UsageError


@contextmanager
def exclusive(repository: Repository) -> Iterator[Path]:
    """Keep other rlsubmit commands from changing the repository. Gives a private, empty folder."""
    home = repository.common_dir / "rlsubmit"
    home.mkdir(exist_ok=True)
    lock = FileLock(home / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        message = f"Another rlsubmit is changing {repository.root}."
        raise UsageError(message, "Wait for it to finish, then run the command again.") from None
    try:
        shutil.rmtree(home / "scratch", ignore_errors=True)
        (home / "scratch").mkdir()
        yield home / "scratch"
    finally:
        shutil.rmtree(home / "scratch", ignore_errors=True)
        lock.release()
