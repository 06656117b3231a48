"""A variable that TensorFlow stores only as slices, each under a key of its own, as `MaxShardSizePolicy` does."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

from packager.checkpoint.codecs import wire

Extents = tuple[tuple[int, int], ...]
"""For each axis, where the slice starts and how long it is. A length of -1 is the whole axis."""


def read_extents(message: bytes) -> Extents:
    """From a TensorSliceProto."""
    axes = [wire.parse(axis) for axis in wire.messages(wire.parse(message), 1)]
    return tuple(
        (wire.integer(axis, 1), wire.integer(axis, 2) if any(f[0] == 2 for f in axis) else -1) for axis in axes
    )


def slice_key(name: bytes, extents: Extents) -> bytes:
    """The key of a slice in the index, in TensorFlow's order-preserving code."""
    escaped = b"".join({0: b"\x00\xff", 255: b"\xff\x00"}.get(byte, bytes([byte])) for byte in name)
    axes = bytes([1, len(extents)]) if extents else b"\x00"
    return b"\x00" + escaped + b"\x00\x01" + axes + b"".join(_signed(number) for axis in extents for number in axis)


def _signed(number: int) -> bytes:
    """As many leading one bits as there are bytes, a zero, and the number. A negative one is its complement's."""
    magnitude = ~number if number < 0 else number
    length = magnitude.bit_length() // 7 + 1
    code = (((1 << length) - 1) << (7 * length) | magnitude).to_bytes(length, "big")
    return bytes(255 - byte for byte in code) if number < 0 else code


def assemble(shape: tuple[int, ...], width: int, slices: Iterable[tuple[Extents, bytes]]) -> bytes:
    """The whole tensor's bytes in C order. Raises ValueError unless the slices fill it."""
    whole, filled = bytearray(math.prod(shape) * width), 0
    strides = [math.prod(shape[axis + 1 :]) * width for axis in range(len(shape))]
    for extents, data in slices:
        spans = [range(size) if n < 0 else range(at, at + n) for (at, n), size in zip(extents, shape, strict=True)]
        is_inside = all(span.stop <= size for span, size in zip(spans, shape, strict=True))
        if not spans or not is_inside or math.prod(map(len, spans)) * width != len(data):
            raise ValueError("a slice does not fit its variable")
        row_bytes = len(spans[-1]) * width
        for row, index in enumerate(itertools.product(*spans[:-1], spans[-1][:1])):
            start = sum(at * stride for at, stride in zip(index, strides, strict=True))
            whole[start : start + row_bytes] = data[row * row_bytes : (row + 1) * row_bytes]
        filled += len(data)
    if filled != len(whole):
        raise ValueError("its slices do not fill a variable")
    return bytes(whole)
