"""Finds the NumPy and JAX arrays among a pickle's inert values."""

from __future__ import annotations

import array
import itertools
import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from packager.checkpoint.codecs.pickle_reader import Blob, Call, Global
from packager.checkpoint.folder import read_range

_MAX_NODES = 1_000_000
_MAX_NAME = 1024
_UNSIGNED = {1: "B", 2: "H", 4: "I", 8: "Q"}
_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}


@dataclass(frozen=True)
class Array:
    dtype: str
    shape: tuple[int, ...]
    width: int
    axes: tuple[int, ...]
    """Its axes in the order in which they are stored, the slowest first."""
    data: bytes | Blob

    @property
    def size(self) -> int:
        return self.data.size if isinstance(self.data, Blob) else len(self.data)

    def chunks(self, file: BinaryIO, name: str) -> Iterator[bytes]:
        """The elements in C order."""
        data = self.data
        stored = read_range(file, name, data.offset, data.size) if isinstance(data, Blob) else iter([data])
        if list(self.axes) == sorted(self.axes) or not self.size or self.width not in _UNSIGNED:
            return stored
        numbers = array.array(_UNSIGNED[self.width], b"".join(stored))
        strides = {axis: math.prod(self.shape[n] for n in self.axes[at + 1 :]) for at, axis in enumerate(self.axes)}
        *outer, last = range(len(self.shape))
        starts = map(sum, itertools.product(*(range(0, self.shape[n] * strides[n], strides[n]) for n in outer)))
        span = self.shape[last] * strides[last]
        return iter([b"".join(numbers[start : start + span : strides[last]].tobytes() for start in starts)])


def _called(value: Any) -> str:
    return value.function.name if isinstance(value, Call) and isinstance(value.function, Global) else ""


def _dtype(value: Any) -> tuple[str, int] | None:
    code = value.arguments[0] if _called(value) == "dtype" and value.arguments else None
    if isinstance(code, Global) and code.name == "bfloat16":
        return "bfloat16", 2
    match = re.fullmatch(r"([fiucb])(\d\d?)", code) if isinstance(code, str) else None
    if not match:
        return None
    return ("bool" if match[1] == "b" else f"{_KINDS[match[1]]}{int(match[2]) * 8}"), int(match[2])


def as_array(value: Any) -> Array | None:
    """The numeric array that a value would load as. Raises ValueError for one that could not load."""
    transposed = None
    match _called(value), getattr(value, "arguments", ()), getattr(value, "states", ()):
        case "_reconstruct", _, [(_, shape, dtype, fortran, data)]:
            pass
        case "_reconstruct_array" | "reconstruct_device_array", (_, _, (_, shape, dtype, fortran, data), _), _:
            pass
        case "_frombuffer", (data, dtype, shape, order, *more), _:
            fortran = order == "F"
            transposed = more[0] if order == "K" and more else None
        case "scalar", (dtype, data), _:
            shape, fortran = (), False
        case _:
            return None
    kind = _dtype(dtype)
    if kind is None or not isinstance(data, (bytes, Blob)):
        return None
    if not (isinstance(shape, tuple) and len(shape) <= 64 and all(type(n) is int and 0 <= n < 2**63 for n in shape)):
        raise ValueError("an array has no valid shape")
    axes = tuple(range(len(shape)))
    if transposed is not None:
        shape, axes = _transposed(shape, transposed)
    found = Array(kind[0], shape, kind[1], axes[::-1] if fortran is True else axes, data)
    if math.prod(shape) * found.width != found.size:
        raise ValueError("an array's size does not fit its shape")
    return found


def _transposed(stored_shape: tuple[int, ...], order: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Since NumPy 2.4, protocol 5 stores an array as it lies in memory, with the order that transposes it back."""
    axes = range(len(stored_shape))
    if not isinstance(order, (tuple, list)) or len(order) != len(axes) or any(axis not in order for axis in axes):
        raise ValueError("an array has no valid order of axes")
    return tuple(stored_shape[int(axis)] for axis in order), tuple(order.index(axis) for axis in axes)


def as_number(value: Any) -> float | None:
    """A finite Python or NumPy number."""
    number = math.nan
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        number = float(value)
    elif (found := as_array(value)) and isinstance(found.data, bytes) and not found.shape:
        code = {"float64": "<d", "float32": "<f", "int64": "<q", "int32": "<i"}.get(found.dtype)
        number = struct.unpack(code, found.data)[0] if code else math.nan
    return number if abs(number) < 1e150 else None


def arrays_in(tree: Any, root: str) -> Iterator[tuple[str, Array]]:
    """Every array below a value, named by its path as the loader names the live one."""
    pending = [(root, tree, frozenset[int]())]
    for _ in range(_MAX_NODES):
        if not pending:
            return
        name, value, above = pending.pop()
        if found := as_array(value):
            yield name, found
        elif id(value) not in above:
            if len(name) > _MAX_NAME or len(above) > 100 or len(pending) > _MAX_NODES:
                break
            inside = above | {id(value)}
            pending += [(f"{name}/{key}" if key else name, item, inside) for key, item in _children(value)][::-1]
    raise ValueError("it is nested too deeply or too widely to be a checkpoint")


def _children(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        pairs = [(str(key) if isinstance(key, (str, int)) else "?", item) for key, item in value.items()]
    elif isinstance(value, (list, tuple)):
        pairs = [(str(index), item) for index, item in enumerate(value)]
    elif _called(value) == "FrozenDict":
        # Flax has pickled these by their constructor, by their slots and by their attributes.
        state = value.states[0] if value.states else {}
        state = state[-1] if isinstance(state, tuple) and state else state
        inner = state.get("_dict") if isinstance(state, dict) else None
        pairs = [("", value.arguments[0] if value.arguments else inner)]
    elif isinstance(value, Call):
        pairs = [("", part) for part in (value.arguments, value.appended, value.assigned, *value.states)]
    else:
        pairs = []
    return [(key, item) for key, item in pairs if isinstance(item, (dict, list, tuple, Call))]
