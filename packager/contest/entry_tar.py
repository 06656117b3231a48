"""An entry's files as one tar, which is all that a worker needs of it."""

from __future__ import annotations

import io
import tarfile
from pathlib import Path

from packager.archives.writing import add_file, add_link
from packager.repo.folder import snapshot_of
from packager.results.errors import SubmissionError
from packager.results.findings import Finding


def write_tar(tree: Path, out: Path) -> None:
    """The same files give the same bytes."""
    snapshot = snapshot_of(tree, "")
    with tarfile.open(out, "w") as tar:
        for name in snapshot.entries:
            if snapshot.is_file(name):
                add_file(tar, name, tree / name)
            elif snapshot.resolve(name) is None:
                raise SubmissionError(
                    Finding("symlink-escapes", name, f"{name} leads outside the entry.", "Remove it.")
                )
            else:
                add_link(tar, name, snapshot.link_targets[name])


def unpack_tar(entry_tar: Path | bytes, tree: Path) -> None:
    """Only for what `write_tar` wrote, in which no link leads outside."""
    with (
        entry_tar.open("rb") if isinstance(entry_tar, Path) else io.BytesIO(entry_tar) as file,
        tarfile.open(fileobj=file) as tar,
    ):
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none.
        tar.extractall(tree)
