"""The scalars in a TensorBoard event file: records of a length, a checksum, an `Event` message and another checksum."""

from __future__ import annotations

import contextlib
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from packager.checkpoint.codecs import wire

_HEAD = struct.Struct("<Q4x")
_CHECKSUM_BYTES = 4
_MAX_SCALAR_RECORD = 2**16
"""A longer record holds an image or a graph."""
_WALL_TIME, _STEP, _SUMMARY = 1, 2, 5
_VALUES = 1
_TAG, _SIMPLE_VALUE, _TENSOR = 1, 2, 8
_TENSOR_CONTENT, _TENSOR_FLOATS, _TENSOR_DOUBLES = 4, 5, 6


@dataclass(frozen=True)
class Scalar:
    tag: str
    time: float
    step: int
    value: float


def read_scalars(file: BinaryIO, hint: re.Pattern[bytes]) -> Iterator[Scalar]:
    """Parses the records that hold `hint`. Training may be writing the last one, so a damaged one is passed over."""
    while len(head := file.read(_HEAD.size)) == _HEAD.size:
        (size,) = _HEAD.unpack(head)
        if size >= 2**32:
            return
        if size > _MAX_SCALAR_RECORD:
            file.seek(size + _CHECKSUM_BYTES, 1)
        elif hint.search(record := file.read(size + _CHECKSUM_BYTES)[:size]):
            with contextlib.suppress(ValueError, struct.error):
                yield from _scalars_of(wire.parse(record))


def _scalars_of(event: list[wire.Field]) -> Iterator[Scalar]:
    (time,) = struct.unpack("<d", struct.pack("<Q", wire.integer(event, _WALL_TIME)))
    for summary in wire.messages(event, _SUMMARY):
        for value in map(wire.parse, wire.messages(wire.parse(summary), _VALUES)):
            data = _number_bytes(value)
            if len(data) in (4, 8):
                tag = b"".join(wire.messages(value, _TAG)).decode(errors="replace")
                (number,) = struct.unpack("<f" if len(data) == 4 else "<d", data)
                yield Scalar(tag, time, wire.integer(event, _STEP), number)


def _number_bytes(value: list[wire.Field]) -> bytes:
    """TensorFlow 2 writes a scalar as a tensor. Other writers have a field for it."""
    if any(field[0] == _SIMPLE_VALUE for field in value):
        return struct.pack("<I", wire.integer(value, _SIMPLE_VALUE))
    tensor = wire.parse(b"".join(wire.messages(value, _TENSOR)))
    fields = (_TENSOR_CONTENT, _TENSOR_FLOATS, _TENSOR_DOUBLES)
    return b"".join(data for field in fields for data in wire.messages(tensor, field))
