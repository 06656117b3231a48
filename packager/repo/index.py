"""Reads and changes an index without touching the work tree."""

from __future__ import annotations

from packager.repo.git import Repository, nul_joined


def index_entries(repository: Repository) -> dict[str, str]:
    """`mode blob`, by path."""
    records = (record.partition("\t") for record in repository.fields("ls-files", "--stage", "-z"))
    return {path: head.rpartition(" ")[0] for head, _, path in records}


def set_entries(repository: Repository, entries: dict[str, str | None], *, shielded: bool = False) -> None:
    """Put entries into the index, or with None take them out. No file is touched."""
    if gone := [path for path, entry in entries.items() if entry is None]:
        repository.run("update-index", "-z", "--force-remove", "--stdin", stdin=nul_joined(gone), shielded=shielded)
    if lines := [f"{entry}\t{path}" for path, entry in entries.items() if entry]:
        repository.run("update-index", "-z", "--index-info", stdin=nul_joined(lines), shielded=shielded)


def store_blob(repository: Repository, content: bytes) -> str:
    return repository.text("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
