"""Turns weights that are stored in fewer bits back into their files. rlsubmit itself runs this code too."""

import json
import os
import zipfile
from typing import Any

_RECIPE = "recipe.json"
_BLOCKS = {"int8": 64, "int4": 32}  # So many numbers share a scale.
_STORED_TYPES = {"float16": "<f2", "float32": "<f4", "float64": "<f8"}


def _coded_size(precision: str, count: int) -> int:
    if precision == "float16":
        return 2 * count
    return -(-count // _BLOCKS[precision]) * (2 + _BLOCKS[precision] * int(precision[3:]) // 8)


def _decoded(precision: str, coded: bytes, dtype: str, count: int) -> bytes:
    """Every step is exact, so all machines get the same bytes."""
    import numpy

    if precision == "float16":
        numbers = numpy.frombuffer(coded, "<f2").astype("<f4")
    else:
        blocks = -(-count // _BLOCKS[precision])
        scales = (numpy.frombuffer(coded, "<u2", blocks).astype("<u4") << 16).view("<f4")  # Each is a bfloat16.
        codes = numpy.frombuffer(coded, "i1", offset=2 * blocks)
        if precision == "int4":
            codes = numpy.stack([(codes << 4) >> 4, codes >> 4], axis=1)
        numbers = (codes.reshape(blocks, -1).astype("<f4") * scales[:, None]).ravel()[:count]
    if dtype == "bfloat16":
        return bytes((numbers.view("<u4") >> 16).astype("<u2").tobytes())
    return bytes(numbers.astype(_STORED_TYPES[dtype]).tobytes())


def _unpack_rounded(stored: Any, folder: str) -> None:
    """Each file is a member of a zip. Its parts are bytes as they are, or else so many coded numbers of a type."""
    with zipfile.ZipFile(stored) as archive:
        recipe = json.loads(archive.read(_RECIPE).decode())
        for number, file in enumerate(recipe["files"]):
            path = os.path.join(folder, file["path"])
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with archive.open(str(number)) as member, open(path, "wb") as out:
                for dtype, count in file["parts"]:
                    data = member.read(_coded_size(recipe["precision"], count) if dtype else count)
                    out.write(_decoded(recipe["precision"], data, dtype, count) if dtype else data)
