"""Writes an archive. The same files always give the same bytes."""

from __future__ import annotations

import gzip
import io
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


def add_file(tar: tarfile.TarFile, name: str, content: Path | bytes, mode: int | None = None, date: float = 0) -> None:
    """Without a `mode`, the file is executable if its source is."""
    member = tarfile.TarInfo(name)
    member.mtime, member.mode = int(date), mode or (_mode(content) if isinstance(content, Path) else 0o644)
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
        member.size = file.seek(0, io.SEEK_END)
        file.seek(0)
        tar.addfile(member, file)


def add_folder(tar: tarfile.TarFile, name: str, mode: int = 0o755, date: float = 0) -> None:
    member = tarfile.TarInfo(name)
    member.type, member.mode, member.mtime = tarfile.DIRTYPE, mode, int(date)
    tar.addfile(member)


def add_link(tar: tarfile.TarFile, name: str, target: str, date: float = 0) -> None:
    member = tarfile.TarInfo(name)
    member.type, member.linkname, member.mtime = tarfile.SYMTYPE, target, int(date)
    tar.addfile(member)


def write_tar(files: Mapping[str, Path], out: Path) -> None:
    with (
        out.open("wb") as raw,
        gzip.GzipFile("", "wb", _LEVEL, raw, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.PAX_FORMAT) as tar,
    ):
        for name, path in sorted(files.items()):
            add_file(tar, name, path, date=_FIRST_DATE)


def write_zip(files: Mapping[str, Path], out: Path) -> None:
    with zipfile.ZipFile(out, "w") as archive:
        for name, path in sorted(files.items()):
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, (0o100000 | _mode(path)) << 16
            member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, path.stat().st_size
            with path.open("rb") as file, archive.open(member, "w") as target:
                shutil.copyfileobj(file, target)
