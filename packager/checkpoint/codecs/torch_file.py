"""What `torch.save` writes: a pickle whose tensors are views of storages that lie beside it.

Since PyTorch 1.6 that is a zip with `data.pkl` and `data/KEY`. Before, it was five pickles and then the storages.
"""

from __future__ import annotations

import contextlib
import io
import pickle
import struct
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

from packager.checkpoint.codecs.pickle_reader import Persistent, Pickle, read_pickle
from packager.checkpoint.codecs.pickle_writer import write_pickle
from packager.checkpoint.codecs.torch_tensors import storage_of
from packager.checkpoint.codecs.zip_archive import ZIP_MAGIC, Archive, Stretch, add_member
from packager.checkpoint.folder import Damaged, Unsupported
from packager.text.sizes import MIB

MAX_PICKLE_BYTES = 64 * MIB
_LEGACY_NUMBER = 0x1950A86A20F9469CFC6C
_LEGACY_HEADS = tuple(pickle.dumps(_LEGACY_NUMBER, protocol) for protocol in range(2, 6))
_HEAD_BYTES = 512
_RECORDS = ("byteorder", "version", ".data/version")
"""The others describe where the storages lay, and loading does without them."""

StorageRewrite = Callable[[str, str, bytes], bytes]
"""From a storage's key, its dtype and a chunk of it to what is written."""


@dataclass
class TorchFile:
    name: str
    pickle: Pickle
    source: BinaryIO
    """Holds the pickle's large byte strings."""
    storages: dict[str, Stretch]
    records: dict[str, bytes]
    legacy_head: bytes | None = None


def is_torch_save(file: BinaryIO) -> bool | None:
    """None for a zip that cannot be read. False also for TorchScript, whose archive holds code too."""
    head = file.read(_HEAD_BYTES)
    if not head.startswith(ZIP_MAGIC):
        return head.startswith(_LEGACY_HEADS)
    try:
        with contextlib.ExitStack() as cleanup:
            names = {name.partition("/")[2] for name in Archive(file, "", cleanup).members}
    except Damaged:
        return None
    return "data.pkl" in names and "constants.pkl" not in names


def read_torch(file: BinaryIO, name: str, cleanup: contextlib.ExitStack) -> TorchFile:
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    if legacy := next(filter(head.startswith, _LEGACY_HEADS), None):
        file.seek(len(legacy))
        return _read_legacy(file, name)
    if head[257:262] == b"ustar":
        fix = "Load it with torch.load, and save it again."
        raise Unsupported(name, "is a tar, as PyTorch wrote before 0.2 or as a folder of checkpoints is packed", fix)
    if not head.startswith(ZIP_MAGIC):
        raise Damaged(name, "is of no known kind: it is not what torch.save writes")
    archive = Archive(file, name, cleanup)
    top = next(iter(archive.members), "").partition("/")[0]
    records = {one: archive.member(f"{top}/{one}").read(MIB) for one in _RECORDS if f"{top}/{one}" in archive.members}
    if records.get("byteorder", b"little") != b"little":
        raise Damaged(name, "was written on a big-endian machine")
    source = io.BytesIO(archive.member(f"{top}/data.pkl").read(MAX_PICKLE_BYTES))
    inside = f"{top}/data/"
    storages = {one.removeprefix(inside): archive.member(one) for one in archive.members if one.startswith(inside)}
    return TorchFile(name, read_pickle(source, name, is_torch=True), source, storages, records)


def _read_legacy(file: BinaryIO, name: str) -> TorchFile:
    before = [read_pickle(file, name, is_torch=True) for _ in ("version", "system")]
    head_size = file.tell()
    loaded, keys = read_pickle(file, name, is_torch=True), read_pickle(file, name, is_torch=True)
    at = file.tell()
    if any(one.globals for one in (*before, keys)) or not isinstance(keys.value, list):
        raise Damaged(name, "is not what torch.save writes")
    references = _storage_references(loaded, file, name)
    sizes = {storage.key: storage.size for storage in (storage_of(one, name) for one in references)}
    storages = {}
    for key in keys.value:
        if not isinstance(key, str) or key not in sizes:
            raise Damaged(name, "lists a storage that no tensor uses")
        storages[key] = Stretch(file, name, at + 8, sizes[key])  # Each comes after its length.
        at += 8 + sizes[key]
    if at != file.seek(0, 2):
        raise Damaged(name, "is truncated")
    file.seek(0)
    return TorchFile(name, loaded, file, storages, {}, file.read(head_size))


def _storage_references(loaded: Pickle, source: BinaryIO, name: str) -> list[Persistent]:
    """A whole module in the old format also refers to the source of its classes."""
    references = write_pickle(loaded.value, loaded.protocol, source, name, io.BytesIO())
    return [one for one in references if not (isinstance(one.key, tuple) and one.key[:1] == ("module",))]


def write_torch(read: TorchFile, out: BinaryIO, rewrite: StorageRewrite | None = None) -> None:
    """Writes the pickle's value as it is now, with the storages that it still uses, and all of them for the CPU."""
    references = _storage_references(read.pickle, read.source, read.name)
    storages = {storage.key: storage for storage in (storage_of(one, read.name) for one in references)}
    for reference in references:
        _move_to_cpu(reference)
    pickled = io.BytesIO()
    write_pickle(read.pickle.value, read.pickle.protocol, read.source, read.name, pickled)

    if absent := storages.keys() - read.storages.keys():
        raise Damaged(read.name, f"lacks its storage {min(absent)}")

    def chunks(key: str) -> Iterator[bytes]:
        # Writing a zip computes the checksum anyway.
        for chunk in (read.storages[key] if rewrite else replace(read.storages[key], crc=0)).chunks():
            yield rewrite(key, storages[key].dtype, chunk) if rewrite else chunk

    if read.legacy_head is not None:
        out.write(read.legacy_head + pickled.getvalue() + pickle.dumps(sorted(storages), 2))
        for key, storage in sorted(storages.items()):
            out.write(struct.pack("<q", storage.length))
            out.writelines(chunks(key))
        return
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in {"data.pkl": pickled.getvalue(), **read.records}.items():
            add_member(archive, f"archive/{name}", [content], len(content))
        for key, storage in storages.items():
            crc = add_member(archive, f"archive/data/{key}", chunks(key), storage.size)
            if not rewrite and read.storages[key].crc not in (0, crc):
                raise Damaged(read.name, "fails a checksum")


def _move_to_cpu(reference: Persistent) -> None:
    fields: list[Any] = list(reference.key)
    if fields[3] != "cpu":
        reference.key = (*fields[:3], "cpu", *fields[4:])
