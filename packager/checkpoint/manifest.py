"""`rlsubmit-manifest.json`: what a packed checkpoint holds, and the digests that the live agent is held to."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from packager.checkpoint.folder import Damaged, Folder, read_small
from packager.checkpoint.model import Score, Tensor
from packager.results.errors import UsageError
from packager.system.paths import is_inside
from packager.text.decoding import decode

MANIFEST_FILE = "rlsubmit-manifest.json"
MANIFEST_VERSION = 1
MAX_MANIFEST_BYTES = 16 * 2**20

T = TypeVar("T")


@dataclass(frozen=True)
class PackedFile:
    size: int
    sha256: str


@dataclass(frozen=True)
class Manifest:
    format: str
    iteration: int
    prefix: str
    files: Mapping[str, PackedFile]
    tensors: tuple[Tensor, ...]
    dropped: tuple[str, ...] = ()
    observation_shape: tuple[int, ...] | None = None
    numpy_major: int | None = None
    pickle_protocol: int | None = None
    scores: Mapping[int, Score] = field(default_factory=dict)

    def serialize(self) -> bytes:
        document = {
            "version": MANIFEST_VERSION,
            "format": self.format,
            "iteration": self.iteration,
            "prefix": self.prefix,
            "observation_shape": self.observation_shape,
            "numpy_major": self.numpy_major,
            "pickle_protocol": self.pickle_protocol,
            "files": [{"path": name, **asdict(file)} for name, file in sorted(self.files.items())],
            "tensors": [{k: v for k, v in asdict(tensor).items() if k != "finite"} for tensor in self.tensors],
            "dropped": self.dropped,
            "scores": [{"iteration": number, **asdict(score)} for number, score in sorted(self.scores.items())],
        }
        # One line for each file, tensor and score keeps the diff between two tags readable.
        lines = []
        for key, value in document.items():
            text = json.dumps(value)
            if value and isinstance(value, (list, tuple)) and key != "observation_shape":
                text = "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
            lines.append(f'  "{key}": {text}')
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def read_manifest(folder: Folder) -> Manifest | None:
    if MANIFEST_FILE not in folder.sizes:
        return None
    try:
        document = json.loads(decode(read_small(folder, MANIFEST_FILE, MAX_MANIFEST_BYTES), MAX_MANIFEST_BYTES))
        version = _typed(document["version"], int)
        if version > MANIFEST_VERSION:
            where = folder.where(MANIFEST_FILE)
            message = f"{where} has format version {version}, and this rlsubmit reads up to {MANIFEST_VERSION}."
            raise UsageError(message, "Upgrade rlsubmit.")
        return _parse(document)
    except KeyError as error:
        raise Damaged(MANIFEST_FILE, f"lacks the key {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise Damaged(MANIFEST_FILE, f"cannot be read: {error}") from None


def _typed(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise ValueError(f"{value!r:.40} is not of type {kind.__name__}")
    return value


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(_typed(length, int) for length in value)


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError("a score is not a number")
    return float(value)


def _tensor(item: Any) -> Tensor:
    name, dtype, sha256 = (_typed(item[key], str) for key in ("name", "dtype", "sha256"))
    return Tensor(name, dtype, _shape(item["shape"]), _typed(item["size"], int), item["role"], sha256)


def _parse(document: Any) -> Manifest:
    files = {
        _typed(item["path"], str): PackedFile(_typed(item["size"], int), _typed(item["sha256"], str))
        for item in document["files"]
    }
    prefix = _typed(document["prefix"], str)
    for name in (*files, prefix):
        if not is_inside(name):
            raise ValueError(f"the path {name!r} leads outside the checkpoint's folder")
    shape, numpy_major, protocol = (document[key] for key in ("observation_shape", "numpy_major", "pickle_protocol"))
    return Manifest(
        _typed(document["format"], str),
        _typed(document["iteration"], int),
        prefix,
        files,
        tuple(map(_tensor, document["tensors"])),
        tuple(_typed(name, str) for name in document["dropped"]),
        None if shape is None else _shape(shape),
        None if numpy_major is None else _typed(numpy_major, int),
        None if protocol is None else _typed(protocol, int),
        {
            _typed(item["iteration"], int): Score(
                _finite(item["mean"]), _finite(item["deviation"]), _typed(item["episodes"], int)
            )
            for item in document["scores"]
        },
    )
