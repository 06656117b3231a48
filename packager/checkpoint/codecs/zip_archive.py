"""Zip files: reading members in place with their checksums verified, and writing the same bytes every time."""

from __future__ import annotations

import contextlib
import errno
import io
import struct
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from packager.checkpoint.folder import CHUNK, Damaged, read_range
from packager.text.sizes import MIB, format_size

ZIP_MAGIC = b"PK\x03\x04"
MAX_MEMBERS = 200_000
MAX_EXPANSION = 20
"""Weights hardly compress. Up to `_ALWAYS_ALLOWED` bytes, any ratio is taken."""
_ALWAYS_ALLOWED = 256 * MIB
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ALIGNMENT = 64
"""PyTorch maps a storage into memory where it lies."""
_SEEKING = threading.Lock()
"""Threads may read stretches of one file."""
_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, ValueError, OverflowError)


class _Window(io.RawIOBase):
    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        self.file, self.start, self.size, self.at = file, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.at = max(0, offset + (0, self.at, self.size)[whence])
        return self.at

    def readinto(self, buffer: Any) -> int:
        self.file.seek(self.start + self.at)
        data = self.file.read(max(0, min(len(buffer), self.size - self.at)))
        buffer[: len(data)] = data
        self.at += len(data)
        return len(data)


@dataclass(frozen=True)
class Stretch:
    """Some bytes of an open file."""

    file: BinaryIO
    name: str
    """The file to blame."""
    offset: int
    size: int
    crc: int = 0
    """Zero where there is none. PyTorch can be told to write none."""

    def chunks(self) -> Iterator[bytes]:
        crc, chunks = 0, read_range(self.file, self.name, self.offset, self.size)
        while True:
            with _SEEKING:
                chunk = next(chunks, None)
            if chunk is None:
                break
            crc = zlib.crc32(chunk, crc) if self.crc else 0
            yield chunk
        if crc != self.crc:
            raise Damaged(self.name, "fails a checksum")

    def part(self, offset: int, size: int) -> Stretch:
        return self if size == self.size else Stretch(self.file, self.name, self.offset + offset, size)

    def read(self, limit: int) -> bytes:
        if self.size > limit:
            raise Damaged(self.name, f"has a part of {format_size(self.size)}, over the limit of {limit // MIB} MiB")
        return b"".join(self.chunks())

    def open(self) -> BinaryIO:
        return cast(BinaryIO, io.BufferedReader(_Window(self.file, self.offset, self.size)))


class Archive:
    def __init__(self, file: BinaryIO, name: str, cleanup: contextlib.ExitStack) -> None:
        """A compressed member is unpacked into a temporary file, which `cleanup` closes."""
        self.file, self.name, self.cleanup = file, name, cleanup
        self.size = file.seek(0, 2)
        with self._blamed():
            self.zip = zipfile.ZipFile(file)
        self.members = {info.filename: info for info in self.zip.infolist() if not info.filename.endswith("/")}
        self._stretches: dict[str, Stretch] = {}
        expanded = sum(info.file_size for info in self.zip.infolist())
        if len(self.members) > MAX_MEMBERS:
            raise Damaged(name, f"has more than {MAX_MEMBERS:,} members")
        if expanded > max(_ALWAYS_ALLOWED, MAX_EXPANSION * self.size):
            sizes = f"{format_size(self.size)} to {format_size(expanded)}"
            raise Damaged(name, f"would expand from {sizes}, over the limit of {MAX_EXPANSION} times its size")

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (*_ERRORS, OSError) as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # That is a seek to nowhere.
                raise
            raise Damaged(self.name, f"is truncated or damaged, and no readable zip ({str(error)[:80]})") from None

    def member(self, name: str) -> Stretch:
        if name not in self.members:
            raise Damaged(self.name, f"lacks its {name}")
        if name not in self._stretches:
            with self._blamed():
                self._stretches[name] = self._locate(self.members[name])
        return self._stretches[name]

    def _locate(self, info: zipfile.ZipInfo) -> Stretch:
        if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is encrypted, or compressed in an unusual way")
        if info.compress_type == zipfile.ZIP_DEFLATED:
            unpacked = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            with self.zip.open(info) as source:
                for chunk in iter(lambda: source.read(CHUNK), b""):
                    unpacked.write(chunk)
            return Stretch(unpacked, self.name, 0, unpacked.tell())
        self.file.seek(info.header_offset)
        magic, name_length, extra_length = _LOCAL_HEADER.unpack(self.file.read(_LOCAL_HEADER.size))
        start = info.header_offset + _LOCAL_HEADER.size + name_length + extra_length
        if magic != ZIP_MAGIC or start + info.file_size > self.size:
            raise ValueError(f"{info.filename} is not where the index says")
        return Stretch(self.file, self.name, start, info.file_size, info.CRC)


def add_member(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes], size: int) -> int:
    """Uncompressed, aligned, and without a date. Returns its checksum."""
    assert archive.fp
    info, is_large = zipfile.ZipInfo(name), size >= zipfile.ZIP64_LIMIT
    info.create_system, info.external_attr = 3, 0o644 << 16
    header = _LOCAL_HEADER.size + len(name.encode()) + 4 + (20 if is_large else 0)
    padding = -(archive.fp.tell() + header) % _ALIGNMENT
    info.extra = b"FB" + struct.pack("<H", padding) + b"Z" * padding
    with archive.open(info, "w", force_zip64=is_large) as target:
        for chunk in chunks:
            target.write(chunk)
    return info.CRC
