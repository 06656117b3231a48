"""The safetensors format: the length of a JSON header, the header, and then the tensors' bytes."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import msgspec

from packager.checkpoint.codecs.zip_archive import Stretch
from packager.checkpoint.folder import Damaged
from packager.text.sizes import MIB

MAX_HEADER_BYTES = 32 * MIB
_FLOATS = {"F64": ("float64", 8), "F32": ("float32", 4), "F16": ("float16", 2), "BF16": ("bfloat16", 2)}


class _Row(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


@dataclass(frozen=True)
class Stored:
    name: str
    dtype: str
    shape: tuple[int, ...]
    data: Stretch


def read_safetensors(file: BinaryIO, name: str) -> list[Stored]:
    """In the file's order."""
    size = file.seek(0, 2)
    file.seek(0)
    length = int.from_bytes(file.read(8), "little")
    if length > min(MAX_HEADER_BYTES, size - 8):
        raise Damaged(name, "is truncated, or is no safetensors file")
    try:
        header = msgspec.convert(json.loads(file.read(length)), dict[str, object])
        header.pop("__metadata__", None)
        rows = msgspec.convert(header, dict[str, _Row])
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise Damaged(name, f"has a header that cannot be read: {str(error)[:100]}") from None
    found, at = [], 0
    for key, row in sorted(rows.items(), key=lambda item: item[1].data_offsets):
        (start, end), (dtype, width) = row.data_offsets, _FLOATS.get(row.dtype, (row.dtype.lower(), 0))
        if start != at or end < start or len(row.shape) > 64 or (width and end - start != math.prod(row.shape) * width):
            raise Damaged(name, f"has a header that does not fit its tensor {key[:80]}")
        found.append(Stored(key, dtype, row.shape, Stretch(file, name, 8 + length + start, end - start)))
        at = end
    if 8 + length + at != size:
        raise Damaged(name, "is truncated")
    return found


def rewrite_safetensors(file: BinaryIO, name: str, out: BinaryIO, rewrite: Callable[[str, str, bytes], bytes]) -> None:
    tensors = read_safetensors(file, name)
    out.writelines(Stretch(file, name, 0, tensors[0].data.offset if tensors else 0).chunks())
    for tensor in tensors:
        out.writelines(rewrite(tensor.name, tensor.dtype, chunk) for chunk in tensor.data.chunks())
