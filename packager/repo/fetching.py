"""Finds what an entrant has submitted, in a repository here or at a URL. Her repository is only read."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from packager.repo.git import GitError, Repository, at, find_repository, resolve_commit
from packager.repo.lfs_store import store_of
from packager.repo.remote import default_remote, downloaded, local_path, redirected_url, remote_url
from packager.repo.snapshot import Snapshot
from packager.repo.tags import submission_tags
from packager.results.errors import MachineError, UsageError
from packager.text.secrets import without_passwords

_PATIENCE_SECONDS = 1800


@dataclass(frozen=True)
class Submitted:
    repository: Repository
    ref: str
    commit: str


def is_url(name: str) -> bool:
    return not Path(name).exists() and re.match(r"\w[\w+.-]*://|[\w.-]+@[\w.-]+:", name) is not None


def top_of_repository(path: Path) -> Repository:
    """A folder that is no repository must not be taken for the repository around it."""
    repository = find_repository(path)
    if path.resolve() not in (repository.root.resolve(), repository.git_dir.resolve()):
        raise UsageError(f"{path} is not the top of a git repository.", "Give the repository's own folder.")
    return repository


def find_submitted(name: str, ref: str | None, prefix: str, scratch: Path, *, with_history: bool) -> Submitted:
    """Without a `ref`, that is the newest submission tag, or HEAD where there is none."""
    path = Path(name)
    if is_url(name):
        path, shallow = scratch / "clone.git", [] if with_history or ref else ["--depth=1", "--no-single-branch"]
        try:
            at(scratch).unattended(_PATIENCE_SECONDS).run(
                "clone", "--bare", "--template=", *shallow, "--", name, path.name
            )
        except GitError as error:
            message = f"{without_passwords(name)} cannot be cloned: {error.detail.splitlines()[-1]}"
            raise MachineError(message, "Check the URL, the network and your credentials.") from None
    repository = top_of_repository(path).unattended(_PATIENCE_SECONDS)
    tags = [] if ref else submission_tags(repository, prefix)
    commit = resolve_commit(repository, f"refs/tags/{tags[-1]}" if tags else ref or "HEAD")
    return Submitted(repository, tags[-1] if tags else ref or "HEAD", commit)


def fetch_lfs_content(snapshot: Snapshot, scratch: Path) -> None:
    """Where the clone lacks some, the snapshot then reads it from the remote's store, or from one in `scratch`."""
    pointers, remote = set(snapshot.pointers.values()), default_remote(snapshot.config)
    if remote is None or all(snapshot.store.state(pointer) == "present" for pointer in pointers):
        return
    url, redirected = remote_url(snapshot.repository, remote), redirected_url(snapshot)
    if redirected and not redirected.startswith(("https://", "http://")):
        return  # An entrant's .lfsconfig may not lead to this machine's files, or start ssh.
    if not redirected and (path := local_path(snapshot, url)):
        other = find_repository(path)
        snapshot.store = store_of(other, other.config())
    else:
        (scratch / "lfs").mkdir()
        snapshot.store = downloaded(snapshot, url, pointers, scratch / "lfs")
