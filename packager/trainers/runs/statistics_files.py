"""Reads a normaliser's file without loading it, and says what is wrong with its numbers."""

from __future__ import annotations

import contextlib
import json
import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any

from packager.checkpoint.codecs.pickle_arrays import arrays_in
from packager.checkpoint.codecs.pickle_reader import read_pickle
from packager.checkpoint.digest import digest
from packager.checkpoint.folder import Damaged, Folder, read_small
from packager.checkpoint.model import Iteration, Tensor
from packager.checkpoint.normalisers import Array, judge_emptiness, statistics_among
from packager.results.errors import Unavailable
from packager.results.findings import Finding
from packager.text.decoding import MAX_TEXT_BYTES
from packager.text.phrases import listing
from packager.trainers import weights
from packager.trainers.pytorch import files as torch_files

_CODES = {"float32": "<f", "float64": "<d"}


def judge_statistics(folder: Folder, names: Sequence[str]) -> Iterator[Finding]:
    for name in names:
        for statistics in statistics_among(arrays_of(folder, name), [name]):
            if broken := [one for one in statistics.arrays if not one.is_finite]:
                message = f"NaN or infinity in {listing(broken)}. One bad observation in training is enough for that."
                fix = "Pack an earlier iteration with its own statistics, or compute them again."
                yield Finding("weights-not-finite", folder.where(name), message, fix)
            yield from judge_emptiness(statistics, folder.where(name))


def arrays_of(folder: Folder, name: str) -> list[Array]:
    """None for a file of another kind than these, which only the entrant's own code can read."""
    with contextlib.suppress(Damaged, Unavailable, ValueError, RecursionError):
        return [_as_array(name, tensor) for tensor in _tensors_of(folder, name)]
    return []


def _tensors_of(folder: Folder, name: str) -> Iterator[Tensor]:
    if name.endswith(torch_files.ENDINGS):
        yield from torch_files.FORMAT.read(folder, Iteration(0, name, (name,), (name,))).tensors
    elif name.endswith(".json"):
        yield from _lists_in(json.loads(read_small(folder, name, MAX_TEXT_BYTES)), "")
    elif name.endswith((".pkl", ".pickle")):
        with folder.open(name) as file:
            for path, one in list(arrays_in(read_pickle(file, name).value, "")):
                sha256, finite = digest(one.chunks(file, name), one.dtype)
                yield Tensor(path, one.dtype, one.shape, one.size, "unknown", sha256, finite)
    else:
        yield from weights.tensors_in(folder, name)


def _lists_in(value: Any, path: str) -> Iterator[Tensor]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _lists_in(item, f"{path}/{key}")
    elif isinstance(value, list) and all(isinstance(item, (int, float)) for item in value):
        data = struct.pack(f"<{len(value)}d", *value)
        yield Tensor(path, "float64", (len(value),), len(data), "unknown", *digest([data], "float64"))


def _as_array(file: str, tensor: Tensor) -> Array:
    def is_all(number: int) -> bool:
        data = struct.pack(_CODES[tensor.dtype], number) * math.prod(tensor.shape)
        return digest([data], "")[0] == tensor.sha256

    constant = next(filter(is_all, (0, 1)), None) if tensor.dtype in _CODES else None
    name = tensor.name.removeprefix(file).lstrip("/")
    return Array(file, name, tensor.shape, "float" in tensor.dtype, tensor.size, tensor.finite, constant)
