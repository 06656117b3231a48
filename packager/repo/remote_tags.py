"""The tags on a remote, which teammates push to as well."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable
from pathlib import Path

from packager.repo.git import Repository
from packager.repo.remote import remote_url
from packager.results.errors import RlsubmitError
from packager.system.paths import write_atomically

_PATIENCE_SECONDS = 10


def _record(repository: Repository) -> Path:
    return repository.common_dir / "rlsubmit" / "remote-tags.json"


def ask_for_tags(repository: Repository, remote: str) -> dict[str, str]:
    """Returns each tag's commit, and remembers them."""
    commits = {}
    for line in repository.text("ls-remote", "--tags", "--", remote_url(repository, remote)).splitlines():
        target, _, name = line.partition("\trefs/tags/")
        commits[name.removesuffix("^{}")] = target  # An annotated tag's commit follows the tag itself.
    write_atomically(_record(repository), json.dumps(commits).encode())
    return commits


def known_tags(repository: Repository, remote: str | None, note: Callable[[str], None] | None = None) -> dict[str, str]:
    """The remote's tags if it answers soon and without a prompt, and otherwise those that it had when last asked."""
    if remote:
        with contextlib.suppress(RlsubmitError):
            return ask_for_tags(repository.unattended(_PATIENCE_SECONDS), remote)
        if note:
            note(f"{remote} did not answer, so what it has is as when it was last asked.")
    with contextlib.suppress(OSError, ValueError):
        return dict(json.loads(_record(repository).read_bytes()))
    return {}
