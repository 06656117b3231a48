"""Rounds a stretch of weights to fewer bits. The loader's part of the same name turns them back."""

from __future__ import annotations

import functools
import runpy
from typing import Any

from packager.text.templating import LOADER_PARTS

BITS = {"float16": 16, "int8": 8.25, "int4": 4.5}
"""For each number, with its share of a scale. The most precise comes first."""
WIDTHS = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
FEWEST_NUMBERS = 4096
"""A smaller tensor stays whole. It costs little, and is often a policy's first or last layer."""
_LARGEST = 1e30
_FLOAT16_RANGE = (1e-3, 65504)


@functools.cache
def loader_part() -> dict[str, Any]:
    return runpy.run_path(str(LOADER_PARTS / "rounding.py"))


def coded(precision: str, dtype: str, chunk: bytes) -> bytes | None:
    """None for what must stay whole: few numbers, masks with infinities, and tables of whole numbers."""
    import numpy as np

    if dtype not in WIDTHS or len(chunk) < FEWEST_NUMBERS * WIDTHS[dtype] or BITS[precision] >= 8 * WIDTHS[dtype]:
        return None
    if dtype == "bfloat16":
        numbers = (np.frombuffer(chunk, "<u2").astype("<u4") << 16).view("<f4")
    else:
        numbers = np.frombuffer(chunk, loader_part()["_STORED_TYPES"][dtype])
    largest = float(np.abs(numbers).max())
    if not largest < _LARGEST or (numbers == np.rint(numbers)).all():
        return None
    if precision == "float16":
        return numbers.astype("<f2").tobytes() if _FLOAT16_RANGE[0] < largest < _FLOAT16_RANGE[1] else None

    size, most = loader_part()["_BLOCKS"][precision], 2 ** (int(precision[3:]) - 1) - 1
    blocks = np.pad(numbers.astype("<f4"), (0, -len(numbers) % size)).reshape(-1, size)
    # A scale is a bfloat16, rounded up. None is so small that a machine might flush it to zero.
    scales = (np.maximum(np.abs(blocks).max(axis=1) / most, 1 / _LARGEST).astype("<f4").view("<u4") + 0xFFFF) >> 16
    codes = np.rint(blocks / (scales << 16).view("<f4")[:, None]).astype("i1").ravel()
    if precision == "int4":
        codes = (codes[0::2] & 0x0F) | (codes[1::2] << 4)
    return bytes(scales.astype("<u2").tobytes() + codes.tobytes())


def decoded(precision: str, data: bytes, dtype: str, count: int) -> bytes:
    return bytes(loader_part()["_decoded"](precision, data, dtype, count))
