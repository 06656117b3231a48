"""A checkpoint whose weights are stored in fewer bits.

The weights are first rounded in their own format, which gives an ordinary packed checkpoint. That is then stored
without any further loss, with codes in place of the rounded numbers. So restoring it needs no knowledge of the format.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import mmap
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import msgspec

from packager.checkpoint import alter, rounding
from packager.checkpoint.folder import CHUNK, Damaged, DiskFolder, Folder, copy_files
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest, packed_files
from packager.checkpoint.model import Format, Iteration
from packager.system.paths import is_inside
from packager.text.sizes import GIB, MIB, format_size

NAME = "shrunk"
SHRUNK_FILE = "weights.shrunk"
_RECIPE = "recipe.json"
_MOST_BYTES = 16 * GIB
_MOST_PART = 256 * MIB
_MOST_RECIPE_BYTES = 16 * MIB


class _File(msgspec.Struct):
    path: str
    parts: list[tuple[str, int]]
    """A type and a count of coded numbers, or no type and a count of bytes."""


class _Recipe(msgspec.Struct):
    precision: str
    files: list[_File]


@dataclass(frozen=True)
class _Coded:
    dtype: str
    count: int
    offset: int
    """In the file that holds the codes meanwhile."""
    size: int

    def read(self, codes: BinaryIO) -> bytes:
        codes.seek(self.offset)
        return codes.read(self.size)


def origin_of(manifest: Manifest) -> dict[str, object]:
    """What ties a checkpoint to the one that it was made from."""
    return {
        "format": manifest.format,
        "files": {name: file.sha256 for name, file in sorted(manifest.files.items())},
        "tensors": {tensor.name: tensor.sha256 for tensor in manifest.tensors if tensor.sha256},
    }


def write_shrunk(
    source: Path, kind: Format, iteration: Iteration, manifest: Manifest, precision: str, out: Path
) -> Manifest:
    """`out` is a new folder. Vectors stay whole, since they are biases, gains and statistics."""
    vectors = {tensor.sha256 for tensor in manifest.tensors if len(tensor.shape) < 2}
    found: list[_Coded] = []
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch, tempfile.TemporaryFile(dir=out.parent) as codes:

        def round_off(name: str, dtype: str, chunk: bytes) -> bytes:
            data = None if hashlib.sha256(chunk).hexdigest() in vectors else rounding.coded(precision, dtype, chunk)
            if data is None:
                return chunk
            found.append(_Coded(dtype, len(chunk) // rounding.WIDTHS[dtype], codes.tell(), codes.write(data)))
            return rounding.decoded(precision, data, dtype, found[-1].count)

        rounded, beside = Path(scratch, "rounded"), (*manifest.statistics, *manifest.companions)
        alter.write_altered(DiskFolder(source), kind, iteration, manifest, round_off, rounded)
        out.mkdir()
        names = [MANIFEST_FILE, *(name for name in manifest.files if name not in beside)]
        _write_zip(rounded, names, precision, found, codes, out / SHRUNK_FILE)
        copy_files(DiskFolder(rounded), beside, out)
    files, origin = packed_files(DiskFolder(out)), origin_of(manifest) | {"precision": precision}
    shrunk = replace(
        manifest, format=NAME, prefix=SHRUNK_FILE, files=files, tensors=(), dropped=(), exported_from=origin
    )
    (out / MANIFEST_FILE).write_bytes(shrunk.serialize())
    return shrunk


def _write_zip(folder: Path, names: list[str], precision: str, found: list[_Coded], codes: BinaryIO, out: Path) -> None:
    with contextlib.ExitStack() as stack, zipfile.ZipFile(out, "w") as archive:
        contents = {name: _mapped(stack, folder / name) for name in names}
        places, recipe = _places(contents, precision, found, codes), _Recipe(precision, [])
        for number, (name, content) in enumerate(contents.items()):
            recipe.files.append(_File(name, []))
            with archive.open(_member(str(number)), "w", force_zip64=True) as member:
                for dtype, count, data in _parts(content, places[name], codes):
                    recipe.files[-1].parts.append((dtype, count))
                    member.write(data)
        archive.writestr(_member(_RECIPE), json.dumps(msgspec.to_builtins(recipe)))


def _member(name: str) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(name)
    info.create_system, info.compress_type = 3, zipfile.ZIP_DEFLATED
    return info


def _mapped(stack: contextlib.ExitStack, path: Path) -> mmap.mmap | bytes:
    with path.open("rb") as file:
        return stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)) if path.stat().st_size else b""


def _places(
    contents: dict[str, mmap.mmap | bytes], precision: str, found: list[_Coded], codes: BinaryIO
) -> dict[str, dict[int, _Coded]]:
    """Every format stores its numbers as they are, and mostly in the order in which they were rounded."""
    places: dict[str, dict[int, _Coded]] = {name: {} for name in contents}
    last = (MANIFEST_FILE, 0)
    for one in found:
        numbers = rounding.decoded(precision, one.read(codes), one.dtype, one.count)
        for name, start in (last, *((name, 0) for name in contents)):
            at = contents[name].find(numbers, start)
            while at in places[name]:
                at = contents[name].find(numbers, at + len(numbers))
            if at >= 0:
                places[name][at], last = one, (name, at + len(numbers))
                break
    return places


def _parts(content: mmap.mmap | bytes, places: dict[int, _Coded], codes: BinaryIO) -> Iterator[tuple[str, int, bytes]]:
    done = 0
    for start, one in (*sorted(places.items()), (len(content), None)):
        for at in range(done, start, CHUNK):
            data = content[at : min(at + CHUNK, start)]
            yield "", len(data), data
        if one and start >= done:
            yield one.dtype, one.count, one.read(codes)
            done = start + one.count * rounding.WIDTHS[one.dtype]


class Restored(DiskFolder):
    """A shrunk checkpoint as its entry reads it. The files last for as long as this object does."""

    def __init__(self, stored: Folder, manifest: Manifest) -> None:
        path, self.stored = Path(tempfile.mkdtemp(prefix="rlsubmit-")), stored
        weakref.finalize(self, shutil.rmtree, path, ignore_errors=True)
        try:
            with stored.open(manifest.prefix) as file:
                _require_safe(file)
                rounding.loader_part()["_unpack_rounded"](file, str(path))
        except (zipfile.BadZipFile, zlib.error, msgspec.MsgspecError, EOFError, KeyError, ValueError) as error:
            raise Damaged(manifest.prefix, f"cannot be restored: {str(error)[:100]}") from None
        copy_files(stored, [name for name in manifest.files if name != manifest.prefix], path)
        super().__init__(path)

    def where(self, name: str) -> str:
        return self.stored.where(name)


def _require_safe(file: BinaryIO) -> None:
    with zipfile.ZipFile(file) as archive:
        if archive.getinfo(_RECIPE).file_size > _MOST_RECIPE_BYTES:
            raise ValueError("its list of parts is too long")
        recipe = msgspec.convert(json.loads(archive.read(_RECIPE)), _Recipe)
    sizes = [count * rounding.WIDTHS.get(dtype, 1) for one in recipe.files for dtype, count in one.parts]
    if not all(is_inside(one.path) for one in recipe.files) or not all(0 <= size <= _MOST_PART for size in sizes):
        raise ValueError("it names a path outside its folder, or an impossible size")
    if sum(sizes) > _MOST_BYTES:
        raise ValueError(f"it would have over {format_size(_MOST_BYTES)}")


def shrinking_advice(manifest: Manifest, excess: int) -> str:
    """The start of a remedy for a submission that is so many bytes too large. Empty if shrinking would not do."""
    size = sum(file.size for file in manifest.files.values())
    large = [one for one in manifest.tensors if one.dtype in rounding.WIDTHS and len(one.shape) > 1]
    large = [one for one in large if one.size >= rounding.FEWEST_NUMBERS * rounding.WIDTHS[one.dtype]]
    for precision, bits in rounding.BITS.items():
        saved = int(sum(one.size * max(0, 1 - bits / 8 / rounding.WIDTHS[one.dtype]) for one in large))
        if saved > excess:
            sizes = f"{format_size(size - saved)} in place of {format_size(size)}"
            return f"Pack with --shrink {precision}, which stores the weights in about {sizes}, and tests them. Or: "
    return ""
