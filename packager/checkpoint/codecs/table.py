"""The LevelDB table in which TensorFlow keeps a checkpoint's `.index`."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator

import google_crc32c

from packager.checkpoint.codecs.wire import read_varint, varint

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER = 48
_MAX_KEY = 4096
_MAX_ROWS = 200_000


def masked(crc: int) -> int:
    """A CRC32C as LevelDB and TensorFlow store it."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def read_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER or not data.endswith(_MAGIC):
        raise ValueError("its footer is missing")
    footer = data[-_FOOTER:]
    _, at = _block(data, footer, 0)
    index, _ = _block(data, footer, at)
    rows: dict[bytes, bytes] = {}
    unread = len(data)
    for _, handle in _rows(index):
        block, _ = _block(data, handle, 0)
        unread -= len(block)
        if unread < 0:
            raise ValueError("its blocks overlap")
        for key, value in _rows(block):
            rows[key] = value
            if len(rows) > _MAX_ROWS:
                raise ValueError(f"it is over the limit of {_MAX_ROWS:,} tensors")
    return rows


def _block(data: bytes, handle: bytes, at: int) -> tuple[bytes, int]:
    offset, at = read_varint(handle, at)
    size, at = read_varint(handle, at)
    end = offset + size
    if size < 4 or end + 5 > len(data):
        raise ValueError("a block lies outside the file")
    if masked(google_crc32c.value(data[offset : end + 1])) != int.from_bytes(data[end + 1 : end + 5], "little"):
        raise ValueError("a block fails its checksum")
    if data[end]:
        raise ValueError("a block is compressed, which TensorFlow's own writer never does")
    return data[offset:end], at


def _rows(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(block) - 4 - 4 * int.from_bytes(block[-4:], "little")
    at, key = 0, b""
    while at < end:
        shared, at = read_varint(block, at)
        fresh, at = read_varint(block, at)
        size, at = read_varint(block, at)
        if shared > len(key) or shared + fresh > _MAX_KEY or at + fresh + size > end:
            raise ValueError("a row lies outside its block")
        key = key[:shared] + block[at : at + fresh]
        at += fresh + size
        yield key, block[at - size : at]


def write_table(rows: dict[bytes, bytes]) -> bytes:
    out = bytearray()

    def append(block_rows: Iterable[tuple[bytes, bytes]]) -> bytes:
        block, restarts = bytearray(), []
        for key, value in block_rows:
            restarts.append(len(block))
            block += varint(0) + varint(len(key)) + varint(len(value)) + key + value
        restarts = restarts or [0]
        block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
        handle = varint(len(out)) + varint(len(block))
        block.append(0)
        out.extend(block + struct.pack("<I", masked(google_crc32c.value(bytes(block)))))
        return handle

    data = append(sorted(rows.items()))
    handles = append([]) + append([(max(rows), data)])
    return bytes(out) + handles.ljust(_FOOTER - len(_MAGIC), b"\0") + _MAGIC
