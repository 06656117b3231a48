"""The arrays in NumPy's, Flax's and ONNX's files. Each reader takes a file's bytes, and raises ValueError."""

from __future__ import annotations

import ast
import contextlib
import math
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from packager.checkpoint.codecs import wire

NPY_MAGIC = b"\x93NUMPY"
_MAX_NPY_HEADER = 10_000
_FLAX_ARRAY = 1
"""The code of msgpack's extension."""
_ONNX_GRAPH, _ONNX_INITIALIZER = 7, 5
_ONNX_DIMS, _ONNX_TYPE, _ONNX_FLOATS, _ONNX_NAME, _ONNX_RAW, _ONNX_DOUBLES, _ONNX_EXTERNAL = 1, 2, 4, 8, 9, 10, 13
_ONNX_DTYPES = {1: "float32", 10: "float16", 11: "float64", 16: "bfloat16"}


@dataclass(frozen=True)
class Numbers:
    """An array of floating-point numbers."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    data: bytes

    def __post_init__(self) -> None:
        if len(self.shape) > 64 or not all(type(length) is int and 0 <= length < 2**63 for length in self.shape):
            raise ValueError("an array has no valid shape")
        if len(self.data) != math.prod(self.shape) * int(self.dtype[-2:]) // 8:
            raise ValueError("it is truncated, or an array's size does not fit its shape")


def _npy_parts(data: bytes) -> tuple[str, tuple[int, ...], bytes]:
    start = 10 if data[6:7] == b"\x01" else 12
    end = start + int.from_bytes(data[8:start], "little")
    if not data.startswith(NPY_MAGIC) or end > _MAX_NPY_HEADER:
        raise ValueError("it has no header of NumPy's")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = ast.literal_eval(data[start:end].decode("latin1").strip())
        return str(header["descr"]), tuple(header["shape"]), data[end:]
    except (SyntaxError, TypeError, KeyError, MemoryError, RecursionError):
        raise ValueError("its header cannot be read") from None


def in_npy(data: bytes) -> Iterator[Numbers]:
    kind, shape, stored = _npy_parts(data)
    if width := re.fullmatch(r"<f([248])", kind):
        yield Numbers("", f"float{int(width[1]) * 8}", shape, stored)


def whole_numbers(members: Mapping[str, bytes]) -> dict[str, int]:
    """Those members of a `.npz` that are one integer."""
    parts = {name.removesuffix(".npy"): _npy_parts(data) for name, data in members.items()}
    single = {name: stored for name, (kind, shape, stored) in parts.items() if kind in ("<i4", "<i8") and not shape}
    return {name: int.from_bytes(stored[:7], "little") for name, stored in single.items()}


def counters(data: bytes) -> dict[str, int]:
    """The integers at the top of a msgpack file, such as the step of Flax's TrainState. Empty for other data."""
    found = {}
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        for key, value in msgspec.msgpack.decode(data, type=dict[str, Any]).items():
            if isinstance(value, msgspec.msgpack.Ext):
                shape, dtype, stored = msgspec.msgpack.decode(value.data, type=tuple[tuple[int, ...], str, bytes])
                value = int.from_bytes(stored[:7], "little") if dtype.startswith("int") and not shape else None
            if type(value) is int and 0 <= value < 2**63:
                found[key] = value
    return found


def in_msgpack(data: bytes) -> Iterator[Numbers]:
    try:
        pending: list[tuple[str, Any]] = [("", msgspec.msgpack.decode(data))]
        while pending:
            name, value = pending.pop()
            if isinstance(value, dict):
                pending += [(f"{name}/{key}".lstrip("/"), item) for key, item in reversed(value.items())]
            elif isinstance(value, msgspec.msgpack.Ext) and value.code == _FLAX_ARRAY:
                shape, dtype, stored = msgspec.msgpack.decode(value.data, type=tuple[tuple[int, ...], str, bytes])
                if dtype in _ONNX_DTYPES.values():
                    yield Numbers(name, dtype, shape, stored)
    except (msgspec.DecodeError, RecursionError, TypeError, MemoryError) as error:
        raise ValueError(str(error)[:100]) from None


def in_onnx(data: bytes) -> Iterator[Numbers]:
    """Yields nothing for a model whose weights are in a second file."""
    tensors = _onnx_tensors(data)
    if any(wire.messages(tensor, _ONNX_EXTERNAL) for tensor in tensors):
        return
    for tensor in tensors:
        stored = [one for field in (_ONNX_RAW, _ONNX_FLOATS, _ONNX_DOUBLES) for one in wire.messages(tensor, field)]
        dtype = _ONNX_DTYPES.get(wire.integer(tensor, _ONNX_TYPE))
        if dtype and len(stored) == 1:
            name = b"".join(wire.messages(tensor, _ONNX_NAME)).decode(errors="replace")
            yield Numbers(name, dtype, tuple(_onnx_dims(tensor)), stored[0])


def onnx_locations(data: bytes) -> Iterator[str]:
    """The files in which the graph says that its tensors are."""
    for tensor in _onnx_tensors(data):
        for pair in map(wire.parse, wire.messages(tensor, _ONNX_EXTERNAL)):
            if wire.messages(pair, 1) == [b"location"]:
                yield os.fsdecode(b"".join(wire.messages(pair, 2)))


def _onnx_tensors(data: bytes) -> list[list[wire.Field]]:
    graphs = wire.messages(wire.parse(data), _ONNX_GRAPH)
    if not graphs:
        raise ValueError("it holds no graph")
    return [wire.parse(tensor) for tensor in wire.messages(wire.parse(graphs[0]), _ONNX_INITIALIZER)]


def _onnx_dims(tensor: list[wire.Field]) -> Iterator[int]:
    for number, _, value in tensor:
        if number == _ONNX_DIMS and isinstance(value, int):
            yield value
        elif number == _ONNX_DIMS and isinstance(value, bytes):  # Packed.
            at = 0
            while at < len(value):
                length, at = wire.read_varint(value, at)
                yield length
