"""A tensor's digest, and whether its numbers are finite, from its raw little-endian bytes."""

from __future__ import annotations

import array
import functools
import hashlib
from collections.abc import Iterable

# A number is NaN or infinite when every bit of its exponent is set: (width, the exponent's mask in the top two bytes).
_EXPONENTS = {"float16": (2, 0x7C00), "bfloat16": (2, 0x7F80), "float32": (4, 0x7F80), "float64": (8, 0x7FF0)}
_NOT_FINITE_BYTES = {"float8_e4m3fn": b"\x7f\xff", "float8_e5m2": b"\x7c\x7d\x7e\x7f\xfd\xfe\xff"}
_UNSIGNED = {2: "H", 4: "I", 8: "Q"}


def digest(chunks: Iterable[bytes], dtype: str, *, may_be_a_mask: bool = False) -> tuple[str, bool]:
    """In a mask, minus infinity counts as finite."""
    sha256, finite = hashlib.sha256(), True
    for chunk in chunks:
        sha256.update(chunk)
        finite = finite and not any(byte in chunk for byte in _NOT_FINITE_BYTES.get(dtype, b""))
        finite = finite and (dtype not in _EXPONENTS or _is_finite(chunk, *_EXPONENTS[dtype], may_be_a_mask))
    return sha256.hexdigest(), finite


@functools.cache
def _with_bits(bits: int) -> bytes:
    return bytes(byte for byte in range(256) if byte & bits == bits)


def _is_finite(chunk: bytes, width: int, mask: int, allows_minus_infinity: bool) -> bool:
    def flags(index: int, bits: int) -> bytes:
        return chunk[index::width].translate(bytes(byte & bits == bits for byte in range(256)))

    top_bytes = chunk[width - 1 :: width]
    if not any(byte in top_bytes for byte in _with_bits(mask >> 8)):
        return True
    high = flags(width - 1, mask >> 8)
    found = int.from_bytes(high, "little") & int.from_bytes(flags(width - 2, mask & 0xFF), "little")
    minus_infinity = (0x8000 | mask) << 8 * (width - 2)
    if not (found and allows_minus_infinity):
        return not found
    return found.bit_count() == array.array(_UNSIGNED[width], chunk).count(minus_infinity)
