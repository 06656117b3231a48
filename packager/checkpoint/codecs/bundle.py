"""TensorFlow's tensor bundle: `PREFIX.index` and `PREFIX.data-*-of-*`. Read and rewritten a chunk at a time."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import google_crc32c

from packager.checkpoint.codecs import wire
from packager.checkpoint.codecs.slices import Extents, assemble, read_extents, slice_key
from packager.checkpoint.codecs.table import masked, read_table, write_table
from packager.checkpoint.digest import digest
from packager.checkpoint.folder import Damaged, Folder, copy_files, read_range, read_small
from packager.checkpoint.model import Alteration, Iteration, Role, Tensor

MAX_INDEX_BYTES = 32 * 2**20
MAX_STRING_BYTES = 64 * 2**20
OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"

_FILE = re.compile(r"(?P<prefix>.+)\.(?:index|data-\d{5}-of-(?P<shards>\d{5}))")
_STEP_COUNTER = re.compile(
    r"(?:^|/)_?(?:global_step|train_step(?:_counter)?|\w*optimizer/_?iter(?:ations)?)(?:/\.ATTRIBUTES/VARIABLE_VALUE)?$"
)
_DTYPES = {
    1: ("float32", 4),
    2: ("float64", 8),
    3: ("int32", 4),
    4: ("uint8", 1),
    5: ("int16", 2),
    6: ("int8", 1),
    7: ("string", 0),
    8: ("complex64", 8),
    9: ("int64", 8),
    10: ("bool", 1),
    14: ("bfloat16", 2),
    17: ("uint16", 2),
    18: ("complex128", 16),
    19: ("float16", 2),
    21: ("variant", 0),
    22: ("uint32", 4),
    23: ("uint64", 8),
}
# BundleEntryProto's fields.
_DTYPE, _SHAPE, _SHARD, _OFFSET, _SIZE, _CRC, _SLICES = range(1, 8)


@dataclass(frozen=True)
class IndexRow:
    name: str
    dtype: str
    shape: tuple[int, ...]
    file: str
    offset: int
    size: int
    crc: int
    slices: dict[str, Extents]
    """For a variable that is stored only in slices: their names in the index, and where each lies."""
    fields: list[wire.Field]


def find_bundles(names: Iterable[str], numbered: str) -> list[Iteration]:
    """The bundles whose prefix matches `numbered`, a pattern whose group, if it matched, is the step."""
    found: dict[str, list[re.Match[str]]] = {}
    for name in names:
        match = _FILE.fullmatch(name)
        if match and not name.startswith("._") and re.fullmatch(numbered, match["prefix"]):
            found.setdefault(match["prefix"], []).append(match)
    iterations = []
    for prefix, matches in found.items():
        present = {match[0] for match in matches}
        shards = min((int(match["shards"]) for match in matches if match["shards"]), default=1) or 1
        data = [_shard(prefix, index, shards) for index in range(shards)]
        needed = [f"{prefix}.index", *data]
        step = re.fullmatch(numbered, prefix)
        iterations.append(
            Iteration(
                int(step[1] or 0) if step and step.groups() else 0,
                prefix,
                files=tuple(name for name in needed if name in present),
                weights=tuple(name for name in data if name in present),
                missing=tuple(name for name in needed if name not in present),
            )
        )
    return sorted(iterations, key=lambda iteration: (iteration.number, iteration.prefix))


def _shard(prefix: str, index: int, shards: int) -> str:
    return f"{prefix}.data-{index:05d}-of-{shards:05d}"


def read_index(folder: Folder, prefix: str) -> list[IndexRow]:
    name = f"{prefix}.index"
    try:
        rows = read_table(read_small(folder, name, MAX_INDEX_BYTES))
        header = wire.parse(rows.pop(b"", b""))
        if not wire.integer(header, 1) or wire.integer(header, 2):
            raise ValueError("it has no header for little-endian shards")
        return [_entry(key, wire.parse(value), prefix, wire.integer(header, 1)) for key, value in rows.items()]
    except ValueError as error:
        raise Damaged(name, f"is not a readable TensorFlow index: {error}") from None


def _entry(key: bytes, fields: list[wire.Field], prefix: str, shards: int) -> IndexRow:
    name = key.decode(errors="surrogateescape")
    dtype, width = _DTYPES.get(wire.integer(fields, _DTYPE), ("other", 0))
    dimensions = [d for shape in wire.messages(fields, _SHAPE) for d in wire.messages(wire.parse(shape), 2)]
    shape = tuple(wire.integer(wire.parse(dimension), 1) for dimension in dimensions[:255])
    size, extents = wire.integer(fields, _SIZE), list(map(read_extents, wire.messages(fields, _SLICES)))
    slices = {slice_key(key, one).decode(errors="surrogateescape"): one for one in extents}
    if width and not slices and math.prod(shape) * width != size:
        raise ValueError(f"the size of {name} does not fit its shape")
    file = _shard(prefix, wire.integer(fields, _SHARD), shards)
    offset, crc = wire.integer(fields, _OFFSET), wire.integer(fields, _CRC)
    return IndexRow(name, dtype, shape, file, offset, size, crc, slices, fields)


def read_tensors(folder: Folder, prefix: str, role_of: Callable[[str], Role]) -> tuple[Tensor, ...]:
    """Verify the shards' lengths and each tensor's checksum. Replay tables are never read."""
    entries = read_index(folder, prefix)
    for file in {entry.file for entry in entries if entry.size}:
        if file not in folder.sizes:
            raise Damaged(f"{prefix}.index", f"refers to {file}, which is not there")
        folder.open(file).close()  # An LFS pointer is not a truncated shard.
        held = [entry for entry in entries if entry.file == file]
        expected = max(entry.offset + entry.size for entry in held)
        if folder.sizes[file] != expected or sum(entry.size for entry in held) > expected:
            state = "truncated" if folder.sizes[file] < expected else "of the wrong length"
            raise Damaged(file, f"is {state}: it has {folder.sizes[file]:,} bytes and its index says {expected:,}")
    by_name = {entry.name: entry for entry in entries}
    in_slices = {name for entry in entries for name in entry.slices}
    if not in_slices <= set(by_name):
        raise Damaged(f"{prefix}.index", "lacks a slice of one of its variables")
    tensors = []
    for entry in (entry for entry in entries if entry.name not in in_slices):
        size = entry.size + sum(by_name[name].size for name in entry.slices)
        tensor = Tensor(entry.name, entry.dtype, entry.shape, size, role_of(entry.name))
        if tensor.role != "replay":
            chunks = [_assembled(folder, entry, by_name)] if entry.slices else _verified_chunks(folder, entry)
            sha256, finite = digest(chunks, entry.dtype)
            tensor = replace(tensor, sha256=sha256, finite=finite)
        if entry.name != OBJECT_GRAPH:
            tensors.append(tensor)
    return tuple(tensors)


def _assembled(folder: Folder, entry: IndexRow, by_name: dict[str, IndexRow]) -> bytes:
    size, elements = sum(by_name[name].size for name in entry.slices), math.prod(entry.shape)
    pieces = ((where, b"".join(_verified_chunks(folder, by_name[name]))) for name, where in entry.slices.items())
    if entry.dtype in ("string", "variant") or not elements:
        return b"".join(data for _, data in pieces)
    try:
        return assemble(entry.shape, size // elements, pieces)
    except ValueError as error:
        raise Damaged(entry.file, f"is damaged at {entry.name}: {error}") from None


def _verified_chunks(folder: Folder, entry: IndexRow) -> Iterator[bytes]:
    if not entry.size:
        return
    crc = 0
    with folder.open(entry.file) as file:
        chunks = read_range(file, entry.file, entry.offset, entry.size)
        if entry.dtype == "string":
            if entry.size > MAX_STRING_BYTES:
                raise Damaged(entry.file, f"holds {entry.name}, which is over the limit of 64 MiB for strings")
            data = b"".join(chunks)
            crc = _string_crc(data, math.prod(entry.shape))
            yield data
        else:
            for chunk in chunks:
                crc = google_crc32c.extend(crc, chunk)
                yield chunk
    # A variant's checksum covers its own serialisation, which only TensorFlow can walk.
    if entry.dtype != "variant" and masked(crc) != entry.crc:
        raise Damaged(entry.file, f"is damaged: tensor {entry.name} fails its checksum")


def _string_crc(data: bytes, strings: int) -> int:
    """Strings are stored as varint lengths, a checksum and the bytes. The checksums take each length as 32 bits."""
    at, lengths = 0, bytearray()
    try:
        for _ in range(strings):
            length, at = wire.read_varint(data, at)
            lengths += length.to_bytes(4, "little")
    except (ValueError, OverflowError):
        return 0
    return int(google_crc32c.value(bytes(lengths) + data[at:]))


def write_altered_bundle(folder: Folder, iteration: Iteration, alter: Alteration, out: Path) -> None:
    """Alters a copy of the bundle in place, and mends the checksums in its index."""
    rows = read_table(read_small(folder, f"{iteration.prefix}.index", MAX_INDEX_BYTES))
    for entry in read_index(folder, iteration.prefix):
        if "float" not in entry.dtype or not entry.size:
            continue
        crc = 0
        with (out / entry.file).open("r+b") as data:
            data.seek(entry.offset)
            for chunk in _verified_chunks(folder, entry):
                altered = alter(entry.name, entry.dtype, chunk)
                data.write(altered)
                crc = google_crc32c.extend(crc, altered)
        fields = [field for field in entry.fields if field[0] != _CRC]
        rows[entry.name.encode(errors="surrogateescape")] = wire.serialize([*fields, (_CRC, wire.FIXED32, masked(crc))])
    (out / f"{iteration.prefix}.index").write_bytes(write_table(rows))


def read_step_count(folder: Folder, prefix: str) -> int | None:
    """The highest of the bundle's step counters. None without one, or where it is -1 for "not counted"."""
    counts = []
    for entry in read_index(folder, prefix):
        if entry.dtype in ("int32", "int64") and not entry.shape and _STEP_COUNTER.search(entry.name):
            counts.append(int.from_bytes(b"".join(_verified_chunks(folder, entry)), "little", signed=True))
    return max((count for count in counts if count >= 0), default=None)


def write_bundle(folder: Folder, iteration: Iteration, prefix: str, dropped: frozenset[str], out: Path) -> None:
    """Write the bundle as one shard without the dropped tensors, or copy it if there are none."""
    if not dropped:
        copy_files(folder, [name for name in iteration.files if name.startswith(f"{prefix}.")], out)
        return
    entries = read_index(folder, prefix)
    dropped_slices = {name for entry in entries if entry.name in dropped for name in entry.slices}
    version = wire.serialize([(1, wire.VARINT, 1)])
    rows = {b"": wire.serialize([(1, wire.VARINT, 1), (3, wire.BYTES, version)])}
    with (out / _shard(prefix, 0, 1)).open("wb") as data:
        for entry in entries:
            if entry.name in dropped or entry.name in dropped_slices:
                continue
            offset, crc = data.tell(), entry.crc
            if entry.name == OBJECT_GRAPH:
                graph, crc = _pruned_graph(b"".join(_verified_chunks(folder, entry)), dropped, entry.file)
                data.write(graph)
            else:
                data.writelines(_verified_chunks(folder, entry))
            fields = [field for field in entry.fields if field[0] not in (_SHARD, _OFFSET, _SIZE, _CRC)]
            fields += [(_OFFSET, wire.VARINT, offset), (_SIZE, wire.VARINT, data.tell() - offset)]
            fields.append((_CRC, wire.FIXED32, crc))
            rows[entry.name.encode(errors="surrogateescape")] = wire.serialize(fields)
    (out / f"{prefix}.index").write_bytes(write_table(rows))


def _pruned_graph(tensor: bytes, dropped: frozenset[str], file: str) -> tuple[bytes, int]:
    """The object graph without the dropped tensors' attributes, as a string tensor with its checksum.

    A graph that still names them makes the restore raise. Without any graph it silently loads the wrong weights.
    """
    keys = {name.encode(errors="surrogateescape") for name in dropped}

    def is_dropped(field: wire.Field) -> bool:
        number, _, value = field
        return number == 2 and isinstance(value, bytes) and not keys.isdisjoint(wire.messages(wire.parse(value), 3))

    def pruned(field: wire.Field) -> wire.Field:
        number, kind, node = field
        if number != 1 or not isinstance(node, bytes):
            return field
        return number, kind, wire.serialize(inner for inner in wire.parse(node) if not is_dropped(inner))

    try:
        graph = wire.serialize(map(pruned, wire.parse(tensor[wire.read_varint(tensor, 0)[1] + 4 :])))
    except ValueError as error:
        raise Damaged(file, f"has an unreadable object graph: {error}") from None
    length_crc = masked(google_crc32c.value(len(graph).to_bytes(4, "little"))).to_bytes(4, "little")
    data = wire.varint(len(graph)) + length_crc + graph
    return data, masked(_string_crc(data, 1))
