"""What a push would send besides the files of the commit itself: other versions of files, and commits' messages."""

from __future__ import annotations

from collections.abc import Sequence

from packager.repo.git import Repository
from packager.repo.pointer import MAX_POINTER_BYTES, parse_pointer
from packager.repo.snapshot import FILE, Snapshot, TreeEntry


def unpushed_objects(snapshot: Snapshot, tips: Sequence[str], remote: str | None) -> Snapshot:
    """As a snapshot in which a file is named OBJECT/PATH, and a commit by its id alone.

    A commit that only another remote has counts as unpushed, since that remote may be a private one.
    """
    repository = snapshot.repository
    # Leaving out the commit's own tree makes the walk cost what has changed.
    known = [f"{snapshot.commit}^{{tree}}", *([f"--remotes={remote}"] if remote else [])]
    listed = repository.text("rev-list", "--objects", "--missing=allow-any", *tips, "--not", *known)
    paths = dict(line.partition(" ")[::2] for line in listed.split("\n") if line)
    layout = "--batch-check=%(objectname) %(objecttype) %(objectsize)"
    answers = repository.text("cat-file", "--buffer", layout, stdin="\n".join(paths).encode())

    objects = Snapshot(repository, None, snapshot.config, {})
    present = {entry.blob for entry in snapshot.entries.values()} if len(paths) > 1 else set()
    for name, kind, *size in map(str.split, answers.splitlines()):
        if kind in ("blob", "commit") and name not in present:
            objects.entries[f"{name}/{paths[name]}".rstrip("/")] = TreeEntry(FILE, name, int(size[0]))
    small = [name for name, entry in objects.entries.items() if "/" in name and entry.size <= MAX_POINTER_BYTES]
    for name, data in objects.contents(small):
        if data.startswith(b"version") and (pointer := parse_pointer(data)):
            objects.pointers[name] = pointer
    return objects


def origin_of(repository: Repository, name: str, tips: Sequence[str]) -> tuple[str | None, str]:
    """For a name from `unpushed_objects`: the file's path, and the first commit that has it."""
    object_id, _, path = name.partition("/")
    if not path:
        return None, object_id
    commits = repository.text("log", "-m", "--format=%H", "--no-patch", f"--find-object={object_id}", *tips).split()
    return path, commits[-1] if commits else tips[0]


def base_for_rebase(repository: Repository, commit: str) -> str:
    return f"{commit[:12]}~" if repository.has_commit(f"{commit}~") else "--root"
