"""Finds the NumPy and JAX arrays among a pickle's inert values."""

from __future__ import annotations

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
_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}


@dataclass(frozen=True)
class Array:
    dtype: str
    shape: tuple[int, ...]
    width: int
    fortran: bool
    data: bytes | Blob

    @property
    def size(self) -> int:
        return self.data.size if isinstance(self.data, Blob) else len(self.data)

    def chunks(self, file: BinaryIO, name: str) -> Iterator[bytes]:
        """The elements in C order."""
        data = self.data
        stored = read_range(file, name, data.offset, data.size) if isinstance(data, Blob) else iter([data])
        if not (self.fortran and len(self.shape) > 1 and self.size and self.width in (1, 2, 4, 8)):
            return stored
        code: Any = {1: "B", 2: "H", 4: "I", 8: "Q"}[self.width]
        return iter([memoryview(b"".join(stored)).cast(code, self.shape[::-1]).tobytes("F")])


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
    match _called(value), getattr(value, "arguments", ()), getattr(value, "states", ()):
        case "_reconstruct", _, [(_, shape, dtype, fortran, data)]:
            pass
        case "_reconstruct_array" | "reconstruct_device_array", (_, _, (_, shape, dtype, fortran, data), _), _:
            pass
        case "_frombuffer", (data, dtype, shape, order, *_), _:
            fortran = order == "F"
        case "scalar", (dtype, data), _:
            shape, fortran = (), False
        case _:
            return None
    kind = _dtype(dtype)
    if kind is None or not isinstance(data, (bytes, Blob)):
        return None
    if not (isinstance(shape, tuple) and len(shape) <= 64 and all(type(n) is int and 0 <= n < 2**63 for n in shape)):
        raise ValueError("an array has no valid shape")
    array = Array(kind[0], shape, kind[1], fortran is True, data)
    if math.prod(shape) * array.width != array.size:
        raise ValueError("an array's size does not fit its shape")
    return array


def as_number(value: Any) -> float | None:
    """A finite Python or NumPy number."""
    number = math.nan
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        number = float(value)
    elif (array := as_array(value)) and isinstance(array.data, bytes) and not array.shape:
        code = {"float64": "<d", "float32": "<f", "int64": "<q", "int32": "<i"}.get(array.dtype)
        number = struct.unpack(code, array.data)[0] if code else math.nan
    return number if abs(number) < 1e150 else None


def arrays_in(tree: Any, root: str) -> Iterator[tuple[str, Array]]:
    """Every array below a value, named by its path as the evaluation runtime names the live one."""
    pending = [(root, tree, frozenset[int]())]
    for _ in range(_MAX_NODES):
        if not pending:
            return
        name, value, above = pending.pop()
        if array := as_array(value):
            yield name, array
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
