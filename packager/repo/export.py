"""Writes a commit out as a fresh clone would have it: LFS content in place, and no `.git`."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packager.repo.clean_room import clean_room
from packager.repo.git import GitError
from packager.repo.snapshot import EXECUTABLE, Snapshot
from packager.results.errors import SubmissionError
from packager.results.findings import Finding


@contextmanager
def exported(snapshot: Snapshot, scratch: Path | None = None) -> Iterator[Path]:
    assert snapshot.commit
    repository = snapshot.repository
    # A pointer without a committed rule stays a pointer, as it does in a clone.
    pointers = {path: pointer for path, pointer in snapshot.pointers.items() if path in snapshot.lfs_ruled}
    absent = [
        Finding(
            f"lfs-object-{state}", path, f"The file's LFS object is {state} here.", repository.printed("lfs", "fetch")
        )
        for path, pointer in pointers.items()
        if (state := snapshot.object_state(pointer)) != "present"
    ]
    if absent:
        raise SubmissionError(*absent)
    with (
        tempfile.TemporaryDirectory(prefix="rlsubmit-", dir=scratch) as name,
        clean_room({}, sha256=len(snapshot.commit) == 64) as room,
    ):
        tree = Path(name) / "tree"
        tree.mkdir()
        room = room.using(GIT_OBJECT_DIRECTORY=str(repository.common_dir / "objects"), GIT_WORK_TREE=str(tree))
        try:
            room.run("read-tree", "--reset", "-u", snapshot.commit)
        except GitError as error:
            if "invalid path" not in error.detail:
                raise
            message = f"Git refuses to check the commit out: {error.detail}"
            raise SubmissionError(Finding("symlink-escapes", None, message, "Remove that path.")) from None
        for path, pointer in pointers.items():
            with snapshot.open(path) as source, (tree / path).open("wb") as target:
                shutil.copyfileobj(source, target, min(pointer.size + 1, 2**22))
        _set_modes(snapshot, tree)
        yield tree


def _set_modes(snapshot: Snapshot, tree: Path) -> None:
    """Those of a clone under the usual umask, whatever ours is."""
    for folder, _, _ in os.walk(tree):
        os.chmod(folder, 0o755)
    for path, entry in snapshot.entries.items():
        if snapshot.is_file(path):
            os.chmod(tree / path, 0o755 if entry.mode == EXECUTABLE else 0o644)
