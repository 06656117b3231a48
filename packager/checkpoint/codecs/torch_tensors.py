"""Finds PyTorch's tensors among a pickle's inert values."""

from __future__ import annotations

import array
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from packager.checkpoint.codecs.pickle_reader import Call, Global, Persistent
from packager.checkpoint.codecs.zip_archive import Stretch
from packager.checkpoint.folder import Damaged
from packager.text.sizes import MIB

MAX_STRIDED_BYTES = 256 * MIB
"""For a tensor that does not lie in order, and so is put in order in memory."""
_MAX_NODES = 2_000_000
_MAX_NAME = 1024
_DTYPES = {
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Bool": "bool",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    "QInt32": "int32",
}
_REBUILDERS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3")
_UNSIGNED = {1: "B", 2: "H", 4: "I", 8: "Q"}


@dataclass(frozen=True)
class Storage:
    key: str
    dtype: str
    length: int

    @property
    def width(self) -> int:
        return max(1, int(bits[0]) // 8) if (bits := re.search(r"[0-9]{1,3}", self.dtype)) else 1

    @property
    def size(self) -> int:
        return self.length * self.width


@dataclass(frozen=True)
class View:
    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.storage.width

    def chunks(self, storages: Mapping[str, Stretch], name: str) -> Iterator[bytes]:
        """The elements in C order."""
        stored, width = storages.get(self.storage.key), self.storage.width
        if stored is None or stored.size != self.storage.size:
            raise Damaged(name, f"lacks its storage {self.storage.key}, or has it in another size")
        axes = [(length, stride) for length, stride in zip(self.shape, self.strides, strict=True) if length != 1]
        in_order = all(stride == math.prod(n for n, _ in axes[at + 1 :]) for at, (_, stride) in enumerate(axes))
        if in_order or not self.size or width not in _UNSIGNED:
            return stored.part(self.offset * width, self.size).chunks()
        if self.size > MAX_STRIDED_BYTES:
            raise Damaged(name, f"has a tensor that is not contiguous, and over {MAX_STRIDED_BYTES // MIB} MiB")
        span = 1 + sum((length - 1) * stride for length, stride in axes)
        numbers = array.array(_UNSIGNED[width], stored.part(self.offset * width, span * width).read(MAX_STRIDED_BYTES))
        return iter([_in_order(numbers, axes)])


def _in_order(numbers: array.array[int], axes: list[tuple[int, int]]) -> bytes:
    """Copies one line along the longest axis at a time."""
    steps = [math.prod(length for length, _ in axes[at + 1 :]) for at in range(len(axes))]
    others = [(*axis, step) for axis, step in zip(axes, steps, strict=True)]
    length, stride, step = others.pop(others.index(max(others)))
    ordered = numbers[:1] * math.prod(n for n, _ in axes)
    for index in itertools.product(*(range(n) for n, _, _ in others)):
        source = sum(i * axis[1] for i, axis in zip(index, others, strict=True))
        target = sum(i * axis[2] for i, axis in zip(index, others, strict=True))
        line = numbers[source : source + length * stride : stride] if stride else numbers[source : source + 1] * length
        ordered[target : target + (length - 1) * step + 1 : step] = line
    return ordered.tobytes()


def storage_of(reference: Persistent, name: str) -> Storage:
    match reference.key:
        case ("storage", Global(_, kind), str(key), str(), int(length), *_) if length >= 0 and key.isascii():
            return Storage(key, _DTYPES.get(kind.removesuffix("Storage"), "uint8"), length)
    raise Damaged(name, "refers to something that is no storage of tensors")


def rebuilding_call(value: Any) -> Call | None:
    """The call that makes a dense tensor, which may be inside one that makes a parameter of it."""
    if not (isinstance(value, Call) and isinstance(value.function, Global) and value.arguments):
        return None
    if value.function.name.startswith("_rebuild_parameter"):
        value = value.arguments[0]
    elif value.function.name == "_rebuild_from_type_v2" and len(value.arguments) > 2:  # A tensor with attributes.
        value = Call("REDUCE", value.arguments[0], value.arguments[2])
    is_tensor = isinstance(value, Call) and isinstance(value.function, Global) and value.arguments
    return value if is_tensor and value.function.name in _REBUILDERS else None


def as_view(value: Any, name: str) -> View | None:
    call = rebuilding_call(value)
    match call and call.arguments:
        case None:
            return None
        case (Persistent() as reference, int(offset), tuple(shape), tuple(strides), *rest) if len(shape) == len(
            strides
        ):
            storage = storage_of(reference, name)
            if len(rest) > 2 and isinstance(rest[2], Global):  # Newer dtypes are stored as bytes, and named here.
                typed = Storage(storage.key, rest[2].name, 0)
                storage = Storage(storage.key, typed.dtype, storage.size // typed.width)
            if len(shape) <= 64 and all(type(n) is int and 0 <= n < 2**63 for n in (offset, *shape, *strides)):
                last = offset + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
                if 0 in shape or last < storage.length:
                    return View(storage, offset, shape, strides)
    raise Damaged(name, "has a tensor that does not fit its storage")


def mapping_of(value: Any) -> dict[Any, Any] | None:
    """The items of a dictionary, or of an OrderedDict."""
    return value if isinstance(value, dict) else value.assigned if isinstance(value, Call) else None


def walk(root: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Every container and tensor by its path, parents first. A container that is shared is entered once."""
    pending, entered = [("", root)], set()
    for _ in range(_MAX_NODES):
        if not pending:
            return
        path, value = pending.pop()
        if len(path) > _MAX_NAME:
            break
        if rebuilding_call(value):
            yield path, value
        elif id(value) not in entered:
            entered.add(id(value))
            yield path, value
            pending += [("/".join(filter(None, (path, key))), item) for key, item in _children(value)][::-1]
    raise Damaged(name, "is nested too deeply or too widely to be a checkpoint")


def _children(value: Any) -> list[tuple[str, Any]]:
    items = (mapping_of(value) or {}).items()
    pairs = [
        (str(key) if isinstance(key, str) or (type(key) is int and abs(key) < 2**64) else "?", item)
        for key, item in items
    ]
    if isinstance(value, (list, tuple)):
        pairs = [(str(index), item) for index, item in enumerate(value)]
    elif isinstance(value, Call):
        pairs += [("", part) for part in (value.arguments, value.appended, *value.states)]
    return [(key, item) for key, item in pairs if isinstance(item, (dict, list, tuple, Call))]
