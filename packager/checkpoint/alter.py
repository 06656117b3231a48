"""Copies of a checkpoint whose weights are altered, to see how a policy's choices depend on them."""

from __future__ import annotations

import array
import itertools
import operator
import random
from dataclasses import replace
from pathlib import Path

from packager.checkpoint.folder import DiskFolder, Folder, copy_files
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest, packed_files
from packager.checkpoint.model import Alteration, Format, Iteration

_WIDTHS = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
_UNSIGNED = {2: "H", 4: "I", 8: "Q"}
_FLOATS = {"float32": "f", "float64": "d"}
_STRIDE = 4093
"""A large tensor is dealt into this many piles, which are then shuffled. A prime shares no factor with its shape."""
_NUDGE = 1e-3
"""About the rounding of TensorFloat-32, in which a GPU multiplies."""


def shuffled(seed: int) -> Alteration:
    """Moves each tensor's numbers about. They stay as large as they were, so nothing overflows."""

    def alter(name: str, dtype: str, chunk: bytes) -> bytes:
        if dtype not in _WIDTHS:
            return chunk
        numbers = array.array(_UNSIGNED[_WIDTHS[dtype]], chunk)
        piles = list(range(min(len(numbers), _STRIDE)))
        random.Random(f"{seed} {name}").shuffle(piles)
        return b"".join(numbers[pile::_STRIDE].tobytes() for pile in piles)

    return alter


def negated(name: str, dtype: str, chunk: bytes) -> bytes:
    """Turns a preference for one action into its opposite, which shuffling may fail to do."""
    if dtype not in _WIDTHS:
        return chunk
    data, width = bytearray(chunk), _WIDTHS[dtype]
    data[width - 1 :: width] = data[width - 1 :: width].translate(bytes(byte ^ 0x80 for byte in range(256)))
    return bytes(data)


def shuffled_and_negated(seed: int) -> Alteration:
    return lambda name, dtype, chunk: negated(name, dtype, shuffled(seed)(name, dtype, chunk))


def blanked(name: str, dtype: str, chunk: bytes) -> bytes:
    """For weights whose numbers cannot be found in their file."""
    return bytes(len(chunk))


def nudged(sign: int) -> Alteration:
    """Changes each number as another machine's rounding might. The two signs push a near tie to either side."""

    def alter(name: str, dtype: str, chunk: bytes) -> bytes:
        if dtype not in _FLOATS:
            return chunk
        numbers, generator = array.array(_FLOATS[dtype], chunk), random.Random(name)
        factors = [1 + sign * generator.uniform(-_NUDGE, _NUDGE) for _ in range(min(len(numbers), _STRIDE))]
        return array.array(_FLOATS[dtype], map(operator.mul, numbers, itertools.cycle(factors))).tobytes()

    return alter


def write_altered(
    folder: Folder, kind: Format, iteration: Iteration, manifest: Manifest | None, alter: Alteration, out: Path
) -> None:
    """Writes the iteration into the new folder `out`, with a manifest that the altered weights are true to."""
    assert kind.write_altered
    out.mkdir(parents=True)
    copy_files(folder, manifest.files if manifest else iteration.files, out)
    kind.write_altered(folder, iteration, alter, out)
    if manifest:
        written = DiskFolder(out)
        digests = {tensor.name: tensor.sha256 for tensor in kind.read(written, iteration).tensors}
        tensors = tuple(replace(t, sha256=digests[t.name]) if t.sha256 else t for t in manifest.tensors)
        (out / MANIFEST_FILE).write_bytes(replace(manifest, files=packed_files(written), tensors=tensors).serialize())
