"""What a push of a commit would carry, and what has been pushed already."""

from __future__ import annotations

import re
from collections.abc import Mapping

from packager.repo.pointer import MAX_POINTER_BYTES, parse_pointer
from packager.repo.snapshot import Snapshot

_SNIFFED_BYTES = 8000


def large_blobs(snapshot: Snapshot, limit: int) -> dict[str, tuple[str, int]]:
    """Blobs over the limit in the commit's history but not in the commit: path and size, by blob."""
    repository, commit = snapshot.repository, snapshot.commit or "HEAD"
    # The parents' trees are mostly this one, whose sizes we have. Leaving it out makes the walk cost what changed.
    walk = ("rev-list", "--objects", "--missing=allow-any", commit, f"^{commit}^{{tree}}")
    omitted = repository.text(*walk, "--quiet", f"--filter=blob:limit={limit + 1}", "--filter-print-omitted")
    large = {line[1:] for line in omitted.split() if line[0] == "~"}
    large -= {entry.blob for entry in snapshot.entries.values()} if large else set()
    if not large:
        return {}
    paths = dict(line.partition(" ")[::2] for line in repository.text(*walk).split("\n") if line.split(" ")[0] in large)
    asked = sorted(paths)
    sizes = repository.text("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(asked).encode()).split("\n")
    return {blob: (paths[blob], int(size)) for blob, size in zip(asked, sizes, strict=True) if size.isdigit()}


def is_binary(snapshot: Snapshot, blob: str) -> bool:
    """By git's own test: a NUL among the first bytes."""
    return b"\0" in snapshot.repository.run("cat-file", "blob", blob)[:_SNIFFED_BYTES]


def stored_size(snapshot: Snapshot) -> int:
    """What a host stores for the commit: its whole history, and each LFS object that any commit of it points to."""
    repository, walk = snapshot.repository, ("rev-list", "--objects", "--missing=allow-any", str(snapshot.commit))
    small = repository.text(*walk, "--no-object-names", f"--filter=blob:limit={MAX_POINTER_BYTES + 1}").encode()
    pointers = set()
    with repository.stream("cat-file", "--buffer", "--batch=%(objectsize)", stdin=small) as output:
        for size in iter(output.readline, b""):
            pointers.add(parse_pointer(output.read(int(size) + 1)[:-1]))
    return int(repository.text(*walk, "--disk-usage")) + sum(pointer.size for pointer in pointers if pointer)


def unpushed_blobs(snapshot: Snapshot, remotes: str = "--remotes") -> set[str]:
    """The commit's blobs that no remote-tracking branch reaches."""
    if snapshot.commit is None:
        changed = snapshot.repository.attempt("diff-index", "--cached", "--no-renames", "HEAD")
        if changed.returncode:
            return {entry.blob for entry in snapshot.entries.values()}
        return {line.split()[3].decode() for line in changed.stdout.splitlines()}
    walk = ("rev-list", "--objects", "--no-object-names", "--missing=allow-any", snapshot.commit, "--not", remotes)
    return set(snapshot.repository.text(*walk).split())


def only_fetched(snapshot: Snapshot) -> bool:
    """Whether this is a clone in which nobody has made a commit, as in CI."""
    if not remote_names(snapshot.config) or snapshot.commit is None:
        return False
    actions = snapshot.repository.maybe("reflog", "--all", "--format=%gs", "--no-show-signature") or ""
    return not re.search(r"^(commit|merge|rebase|cherry-pick|am|revert|rlsubmit)\b", actions, re.MULTILINE)


def remote_names(config: Mapping[str, str]) -> list[str]:
    return [key[len("remote.") : -len(".url")] for key in config if re.fullmatch(r"remote\..+\.url", key)]
