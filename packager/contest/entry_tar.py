"""An entry's files as one tar, which is all that a worker needs of it."""

from __future__ import annotations

import io
import os
import shutil
import tarfile
from pathlib import Path

from packager.repo.folder import snapshot_of
from packager.results.errors import SubmissionError
from packager.results.findings import Finding


def write_parcel(tree: Path, out: Path) -> None:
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


def open_parcel(parcel: Path | bytes, tree: Path) -> None:
    """Only for what `write_parcel` wrote, in which nothing lies below a link."""
    with (
        parcel.open("rb") if isinstance(parcel, Path) else io.BytesIO(parcel) as file,
        tarfile.open(fileobj=file) as tar,
    ):
        for member in tar:
            path = tree / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            if member.issym():
                os.symlink(member.linkname, path)
            elif content := tar.extractfile(member):
                with path.open("wb") as target:
                    shutil.copyfileobj(content, target)
                path.chmod(member.mode)
