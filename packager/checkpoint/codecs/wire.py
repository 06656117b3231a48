"""Protocol Buffers' wire format, without schemas, so that fields we do not know survive a rewrite."""

from __future__ import annotations

from collections.abc import Iterable

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5

Field = tuple[int, int, int | bytes]
"""The field's number, its wire type and its value."""


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at a position, and the position after it."""
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError("a number is cut short")


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def parse(data: bytes) -> list[Field]:
    fields: list[Field] = []
    at = 0
    while at < len(data):
        key, at = read_varint(data, at)
        number, kind = key >> 3, key & 7
        if kind == VARINT:
            value, at = read_varint(data, at)
            fields.append((number, kind, value))
            continue
        if kind == BYTES:
            size, at = read_varint(data, at)
        elif kind in (FIXED32, FIXED64):
            size = 4 if kind == FIXED32 else 8
        else:
            raise ValueError("a field is of no known type")
        if at + size > len(data):
            raise ValueError("a field is cut short")
        raw = data[at : at + size]
        fields.append((number, kind, raw if kind == BYTES else int.from_bytes(raw, "little")))
        at += size
    return fields


def serialize(fields: Iterable[Field]) -> bytes:
    parts = []
    for number, kind, value in fields:
        parts.append(varint(number << 3 | kind))
        if isinstance(value, bytes):
            parts += [varint(len(value)), value]
        else:
            parts.append(varint(value) if kind == VARINT else value.to_bytes(4 if kind == FIXED32 else 8, "little"))
    return b"".join(parts)


def integer(fields: list[Field], number: int) -> int:
    return next((value for n, _, value in reversed(fields) if n == number and isinstance(value, int)), 0)


def messages(fields: list[Field], number: int) -> list[bytes]:
    return [value for n, _, value in fields if n == number and isinstance(value, bytes)]
