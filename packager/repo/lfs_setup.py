"""The git-lfs program, and its place in a repository's configuration."""

from __future__ import annotations

from packager.repo.git import Repository
from packager.results.errors import MachineError

INSTALL_LFS = "Install it: apt install git-lfs, brew install git-lfs, or see git-lfs.com."


def require_lfs(repository: Repository) -> None:
    if repository.maybe("lfs", "version") is None:
        raise MachineError("git-lfs is not installed.", INSTALL_LFS)


def enable_lfs(repository: Repository) -> None:
    """Without the filter git commits raw files, and without the hook it pushes pointers alone."""
    require_lfs(repository)
    if repository.attempt("lfs", "install", "--local", shielded=True).returncode:
        # The user's own pre-push hook is in the way. `rlsubmit push` uploads the objects regardless.
        repository.run("lfs", "install", "--local", "--skip-repo", shielded=True)
