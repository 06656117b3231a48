"""An entry's files as one tar, which is all that a worker needs of it."""

from __future__ import annotations

import io
import tarfile
from pathlib import Path

from packager.repo.folder import snapshot_of
from packager.results.errors import SubmissionError
from packager.results.findings import Finding


def write_tar(tree: Path, out: Path) -> None:
    """The same files give the same bytes."""
    snapshot = snapshot_of(tree, "")
    with tarfile.open(out, "w") as tar:
        for name, entry in snapshot.entries.items():
            member = tarfile.TarInfo(name)
            if snapshot.is_file(name):
                member.size, member.mode = entry.size, int(entry.mode[-3:], 8)
                with (tree / name).open("rb") as file:
                    tar.addfile(member, file)
            elif snapshot.resolve(name) is None:
                raise SubmissionError(
                    Finding("symlink-escapes", name, f"{name} leads outside the entry.", "Remove it.")
                )
            else:
                member.type, member.linkname = tarfile.SYMTYPE, snapshot.link_targets[name]
                tar.addfile(member)


def unpack_tar(entry_tar: Path | bytes, tree: Path) -> None:
    """Only for what `write_tar` wrote, in which no link leads outside."""
    with (
        entry_tar.open("rb") if isinstance(entry_tar, Path) else io.BytesIO(entry_tar) as file,
        tarfile.open(fileobj=file) as tar,
    ):
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none.
        tar.extractall(tree)
