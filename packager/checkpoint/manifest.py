"""`rlsubmit-manifest.json`: what a packed checkpoint holds, and the digests that the live agent is held to."""

from __future__ import annotations

import contextlib
import json
import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from typing import Any

import msgspec

from packager.checkpoint.folder import Damaged, DiskFolder, Folder, read_small
from packager.checkpoint.model import Iteration, Score, Tensor
from packager.repo.patterns import is_plain_checkpoint_file
from packager.results.errors import Unavailable, UsageError
from packager.system.digests import file_sha256
from packager.system.paths import is_inside
from packager.text.decoding import decode

MANIFEST_FILE = "rlsubmit-manifest.json"
MANIFEST_VERSION = 1
MAX_MANIFEST_BYTES = 16 * 2**20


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
    statistics: tuple[str, ...] = ()
    """Those of the files that are a normaliser's."""
    playing: Mapping[str, Any] = field(default_factory=dict)
    exported_from: Mapping[str, Any] = field(default_factory=dict)
    """For an export: the format and the digests of the weights that it came from, and how closely it follows them."""

    companions: tuple[str, ...] = ()
    """Those of the files that are no weights, and that the entry reads beside them."""

    def as_iteration(self, folder: Folder) -> Iteration:
        """For a loose format, whose files neither their names nor their content may give away."""
        beside = (*self.statistics, *self.companions)
        names = sorted((name for name in self.files if name not in beside), key=self.prefix.__ne__)
        present = tuple(name for name in names if name in folder.sizes)
        weights = tuple(name for name in present if not is_plain_checkpoint_file(name))
        return Iteration(self.iteration, self.prefix, present, weights, tuple(n for n in names if n not in present))

    def serialize(self) -> bytes:
        document: dict[str, Any] = {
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
            "scores": [_score_row(number, score) for number, score in sorted(self.scores.items())],
        }
        if self.statistics:
            document["statistics"] = self.statistics
        if self.companions:
            document["companions"] = self.companions
        if self.playing:
            document["playing"] = dict(self.playing)
        if self.exported_from:
            document["exported_from"] = dict(self.exported_from)
        # One line for each file, tensor and score keeps the diff between two tags readable.
        lines = []
        for key, value in document.items():
            text = json.dumps(value)
            if value and isinstance(value, (list, tuple)) and key != "observation_shape":
                text = "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
            lines.append(f'  "{key}": {text}')
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def _score_row(number: int, score: Score) -> dict[str, Any]:
    return {"iteration": number, **{key: value for key, value in asdict(score).items() if value != ""}}


class _Versioned(msgspec.Struct):
    version: int


class _FileRow(msgspec.Struct):
    path: str
    size: int
    sha256: str


class _ScoreRow(msgspec.Struct):
    iteration: int
    mean: float
    deviation: float
    episodes: int
    source: str = ""


class _Document(msgspec.Struct):
    """Version 1, as it is stored."""

    format: str
    iteration: int
    prefix: str
    observation_shape: tuple[int, ...] | None
    numpy_major: int | None
    pickle_protocol: int | None
    files: list[_FileRow]
    tensors: tuple[Tensor, ...]
    dropped: tuple[str, ...]
    scores: list[_ScoreRow]
    statistics: tuple[str, ...] = ()
    companions: tuple[str, ...] = ()
    playing: dict[str, Any] = {}
    exported_from: dict[str, Any] = {}

    def __post_init__(self) -> None:
        for name in (self.prefix, *self.statistics, *self.companions, *(file.path for file in self.files)):
            if not is_inside(name):
                raise ValueError(f"the path {name!r} leads outside the checkpoint's folder")
        if not all(math.isfinite(score.mean) and math.isfinite(score.deviation) for score in self.scores):
            raise ValueError("a score is not a number")


def read_manifest(folder: Folder) -> Manifest | None:
    if MANIFEST_FILE not in folder.sizes:
        return None
    try:
        # msgspec's own parser refuses the escapes that stand for a file name that is not UTF-8.
        values = json.loads(decode(read_small(folder, MANIFEST_FILE, MAX_MANIFEST_BYTES), MAX_MANIFEST_BYTES))
        version = msgspec.convert(values, _Versioned).version
        if version > MANIFEST_VERSION:
            where = folder.where(MANIFEST_FILE)
            message = f"{where} has format version {version}, and this rlsubmit reads up to {MANIFEST_VERSION}."
            raise UsageError(message, "Upgrade rlsubmit.")
        document = msgspec.convert(values, _Document)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise Damaged(MANIFEST_FILE, f"cannot be read: {error}") from None
    return Manifest(
        format=document.format,
        iteration=document.iteration,
        prefix=document.prefix,
        files={file.path: PackedFile(file.size, file.sha256) for file in document.files},
        tensors=document.tensors,
        dropped=document.dropped,
        observation_shape=document.observation_shape,
        numpy_major=document.numpy_major,
        pickle_protocol=document.pickle_protocol,
        scores={row.iteration: Score(row.mean, row.deviation, row.episodes, row.source) for row in document.scores},
        statistics=document.statistics,
        companions=document.companions,
        playing=document.playing,
        exported_from=document.exported_from,
    )


def sound_manifest(folder: Folder) -> Manifest | None:
    """For where a damaged one is reported elsewhere."""
    with contextlib.suppress(Damaged, Unavailable):
        return read_manifest(folder)
    return None


def find_packed(format_name: str, folder: Folder) -> list[Iteration]:
    manifest = sound_manifest(folder)
    return [manifest.as_iteration(folder)] if manifest and manifest.format == format_name else []


def packed_files(written: DiskFolder) -> dict[str, PackedFile]:
    """Digests the files, and makes sure that they are on the disk."""
    files = {}
    for name, size in written.sizes.items():
        with (written.path / name).open("r+b") as file, ThreadPoolExecutor(1) as pool:
            synced = pool.submit(os.fsync, file.fileno())
            files[name] = PackedFile(size, file_sha256(file))
            synced.result()
    return files
