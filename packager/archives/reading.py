"""Reads a `.tar.gz`, a `.zip` or a bare `main.py`. Nothing is written until the whole listing is known to be safe."""

from __future__ import annotations

import contextlib
import functools
import gzip
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from packager.results.errors import SubmissionError
from packager.results.findings import Finding
from packager.text.sizes import GIB, MIB, format_size

ENDINGS = (".tar.gz", ".tgz", ".tar", ".zip", ".py")
MAX_EXPANDED_BYTES = 4 * GIB
"""Half of the smallest disk that a platform has given an agent."""
MAX_MEMBERS = 100_000
_MAX_SOURCE_BYTES, _MAX_SOURCES_BYTES = 16 * MIB, 32 * MIB
_MAX_HEADER_BYTES = MIB
_MAX_NOTICE_BYTES = 2**16
_CHUNK = 2**18
_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    RuntimeError,
    ValueError,
)


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    kind: str
    """`file`, `folder`, or what else it is."""
    is_executable: bool
    open: Callable[[], IO[bytes] | None]


@dataclass
class Listing:
    path: Path
    packing: str
    """`tar.gz`, `tar`, `zip` or `file`, by its content."""
    sizes: dict[str, int] = field(default_factory=dict)
    sources: dict[str, bytes] = field(default_factory=dict)
    """The Python files, as far as the limits allow."""
    notices: dict[str, bytes] = field(default_factory=dict)
    """The small files at its root, in which a platform may look for instructions."""


def is_archive_name(text: str) -> bool:
    return text.lower().endswith(ENDINGS)


def _invalid(path: Path, message: str, fix: str) -> SubmissionError:
    return SubmissionError(Finding("archive-invalid", str(path), message, fix))


def _packing(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(512)
    if head.startswith((b"\x1f\x8b", b"PK")):
        return "zip" if head.startswith(b"PK") else "tar.gz"
    if head[257:262] == b"ustar":
        return "tar"
    if path.suffix != ".py":
        raise _invalid(
            path, "The file is neither a tar nor a zip.", "Make it with: tar -czf submission.tar.gz -C FOLDER ."
        )
    return "file"


class _Header(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """The library would read a long name of any length into memory."""
        if self.size > _MAX_HEADER_BYTES and not self.isreg():
            raise ValueError("a member's header is enormous")
        return super()._proc_member(archive)  # type: ignore[misc,no-any-return]


def _members(path: Path, packing: str) -> Iterator[_Member]:
    if packing == "file":
        yield _Member("main.py", path.stat().st_size, "file", False, lambda: path.open("rb"))
    elif packing == "zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                if entry.header_offset < 0:
                    raise ValueError("a member begins before the file does")
                mode = entry.external_attr >> 16
                kind = "folder" if entry.filename.endswith("/") else "link" if stat.S_ISLNK(mode) else "file"
                # Python's zipfile, with which the platforms unpack, makes no file executable.
                yield _Member(entry.filename, entry.file_size, kind, False, functools.partial(zipped.open, entry))
    else:
        with gzip.open(path) if packing == "tar.gz" else path.open("rb") as file:
            tar = tarfile.TarFile(fileobj=file, tarinfo=_Header)
            for info in tar:
                kind = "file" if info.isreg() else "folder" if info.isdir() else "device" if info.isdev() else "link"
                yield _Member(
                    info.name, info.size, kind, bool(info.mode & 0o100), functools.partial(tar.extractfile, info)
                )
            if len(file.read(_MAX_HEADER_BYTES)) == _MAX_HEADER_BYTES:  # Reading to the end verifies the checksum.
                raise ValueError("it goes on after its last member")


def _safe_name(path: Path, member: _Member) -> str:
    parts = [part for part in member.name.split("/") if part not in ("", ".")]
    fix = "Make the archive from inside the agent's folder, with plain files."
    if (
        member.name.startswith("/")
        or ".." in parts
        or "\\" in member.name
        or member.name[1:2] == ":"
        or "\0" in member.name
    ):
        raise _invalid(path, f"The member {member.name[:200]} leads outside the folder that it is unpacked to.", fix)
    if member.kind not in ("file", "folder"):
        raise _invalid(path, f"The member {member.name[:200]} is a {member.kind}.", f"{fix} tar -h follows links.")
    return "/".join(parts)


@contextlib.contextmanager
def _blamed(path: Path) -> Iterator[None]:
    try:
        yield
    except _ERRORS as error:
        raise _invalid(path, f"The archive is truncated or damaged: {str(error)[:200]}", "Make it again.") from None


def list_archive(path: Path) -> Listing:
    """Reads it once to its end, which verifies its checksums."""
    listing, total, kept = Listing(path, _packing(path)), 0, 0
    with _blamed(path):
        for number, member in enumerate(_members(path, listing.packing)):
            name, total = _safe_name(path, member), total + member.size
            if total > MAX_EXPANDED_BYTES or number >= MAX_MEMBERS:
                message = f"The archive expands past {format_size(MAX_EXPANDED_BYTES)} or {MAX_MEMBERS:,} members."
                raise _invalid(path, message, "Leave out what the agent does not need.")
            if member.kind == "file" and name and (file := member.open()):
                listing.sizes[name] = member.size
                with file:
                    is_wanted = name == "main.py" or (name.endswith(".py") and kept < _MAX_SOURCES_BYTES)
                    if is_wanted and member.size <= _MAX_SOURCE_BYTES:
                        listing.sources[name], kept = file.read(), kept + member.size
                    elif "/" not in name and member.size <= _MAX_NOTICE_BYTES and kept < _MAX_SOURCES_BYTES:
                        listing.notices[name], kept = file.read(), kept + member.size
                    while file.read(_CHUNK):
                        pass
    folders = {name[:at] for name in listing.sizes for at, letter in enumerate(name) if letter == "/"}
    if both := folders & listing.sizes.keys():
        raise _invalid(path, f"The archive has {min(both)} both as a file and as a folder.", "Make it again.")
    return listing


def unpack(listing: Listing, folder: Path) -> None:
    with _blamed(listing.path):
        for member in _members(listing.path, listing.packing):
            name = _safe_name(listing.path, member)
            if member.kind == "file" and name and (file := member.open()):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with file, (folder / name).open("wb") as target:
                    shutil.copyfileobj(file, target, _CHUNK)
                (folder / name).chmod(0o755 if member.is_executable else 0o644)
