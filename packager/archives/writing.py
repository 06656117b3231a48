"""Writes an archive. The same files always give the same bytes."""

from __future__ import annotations

import gzip
import shutil
import tarfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

_LEVEL = 6
_FIRST_DATE = 315532800
"""1980, before which a zip has no dates, and tar warns."""


def _mode(path: Path) -> int:
    return 0o755 if path.stat().st_mode & 0o100 else 0o644


def write_tar(files: Mapping[str, Path], out: Path) -> None:
    with (
        out.open("wb") as raw,
        gzip.GzipFile("", "wb", _LEVEL, raw, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.PAX_FORMAT) as tar,
    ):
        for name, path in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.size, member.mode, member.mtime = path.stat().st_size, _mode(path), _FIRST_DATE
            with path.open("rb") as file:
                tar.addfile(member, file)


def write_zip(files: Mapping[str, Path], out: Path) -> None:
    with zipfile.ZipFile(out, "w") as archive:
        for name, path in sorted(files.items()):
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, (0o100000 | _mode(path)) << 16
            member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, path.stat().st_size
            with path.open("rb") as file, archive.open(member, "w") as target:
                shutil.copyfileobj(file, target)
