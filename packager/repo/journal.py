"""Makes `init` all or nothing.

`init` never replaces a file, so it would take the half of its files that an interrupted run left for the user's own. It
therefore lists the files that it is about to add. If it fails, they are removed at once. If it is killed, the list is
still there, and the next `init` removes them before it starts.
"""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from packager.repo.git import Repository, at, find_work_tree
from packager.results.errors import UsageError
from packager.system.digests import digest_of
from packager.system.interrupts import uninterrupted
from packager.system.paths import SCRATCH_PREFIX, is_inside, write_atomically


def create_repository(root: Path) -> Repository:
    """Half a `.git` would be neither a repository nor room for one, so it is made beside its place."""
    scratch = root / f"{SCRATCH_PREFIX}repository"
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        scratch.mkdir(parents=True)
        at(scratch).run("init", "--quiet")
        (scratch / ".git").rename(root / ".git")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return find_work_tree(root)


def _journal(repository: Repository) -> Path:
    return repository.git_dir / "rlsubmit" / "adding.json"


@contextmanager
def adding(repository: Repository, files: Mapping[str, bytes]) -> Iterator[None]:
    """The block writes these new files. They stay only if it ends well."""
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    write_atomically(_journal(repository), json.dumps(digests).encode())
    try:
        yield
    except BaseException:
        with uninterrupted():
            undo_unfinished_init(repository)
        raise
    _journal(repository).unlink()


def undo_unfinished_init(repository: Repository) -> None:
    """A file that the user has edited meanwhile is hers, and stays."""
    shutil.rmtree(repository.root / f"{SCRATCH_PREFIX}repository", ignore_errors=True)
    if not _journal(repository).exists():
        return
    for name, digest in json.loads(_journal(repository).read_bytes()).items():
        path = repository.root / name
        if is_inside(name) and digest_of(path) in (digest, None):
            for file in (path, path.with_name(SCRATCH_PREFIX + path.name)):
                file.unlink(missing_ok=True)
            with suppress(OSError):  # The first folder that is not empty ends it.
                for folder in Path(name).parents[:-1]:
                    (repository.root / folder).rmdir()
    _journal(repository).unlink()


def require_finished_init(repository: Repository) -> None:
    if _journal(repository).exists():
        raise UsageError(f"An init of {repository.root} was interrupted.", "Run the same rlsubmit init again.")
