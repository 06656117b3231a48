"""Submission tags."""

from __future__ import annotations

import re
from collections.abc import Iterable

from packager.repo.git import Repository
from packager.results.errors import UsageError


def submission_tags(repository: Repository, prefix: str, *filters: str) -> list[str]:
    """Oldest first."""
    order = ("--sort=version:refname", "--sort=creatordate", "--format=%(refname:strip=2)")
    tags = repository.text("for-each-ref", *order, *filters, "refs/tags").split()
    return [tag for tag in tags if tag.startswith(prefix)]


def next_free_tag(repository: Repository, prefix: str, remote_tags: Iterable[str]) -> str:
    tags = [*submission_tags(repository, prefix), *remote_tags]
    matches = (re.fullmatch(rf"{re.escape(prefix)}v(\d+).*", tag) for tag in tags)
    return f"{prefix}v{max((int(match[1]) for match in matches if match), default=0) + 1}"


def tagged_commit(repository: Repository, tag: str) -> str | None:
    if tag.startswith("-") or repository.maybe("check-ref-format", f"refs/tags/{tag}") is None:
        raise UsageError(f"{tag!r} cannot be a tag's name.", "Use letters, digits, dots and hyphens.")
    return repository.maybe("rev-parse", "--verify", "--quiet", f"refs/tags/{tag}^{{commit}}")
