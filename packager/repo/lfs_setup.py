"""The git-lfs program, and its place in a repository's configuration."""

from __future__ import annotations

from packager.repo.git import Repository
from packager.repo.hook import hooks_folder
from packager.results.errors import MachineError

INSTALL_LFS = "Install it: apt install git-lfs, brew install git-lfs, or see git-lfs.com."
LFS_FILTER = ("filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true")
"""Makes one call of git use LFS, whatever is configured."""


def require_lfs(repository: Repository) -> None:
    if repository.maybe("lfs", "version") is None:
        raise MachineError("git-lfs is not installed.", INSTALL_LFS)


def enable_lfs(repository: Repository) -> None:
    """Without the filter git commits raw files, and without the hook it pushes pointers alone.

    Hooks go only into the repository's own `.git`. Without them, `rlsubmit push` still uploads the objects.
    """
    require_lfs(repository)
    repository.run("lfs", "install", "--local", "--skip-repo", shielded=True)
    if hooks_folder(repository).is_relative_to(repository.common_dir):
        repository.with_hooks().attempt("lfs", "update", shielded=True)  # It fails beside a hook of the user's own.
