"""An export, and the cache that spares a second `pack` from making it again."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from pathlib import Path

import msgspec

from packager.play.reference import Reference, read_reference, write_reference
from packager.results.errors import UsageError
from packager.system.paths import cache_folder, write_atomically

_KEPT = 5


class Agreement(msgspec.Struct, frozen=True):
    """Between the export and the original."""

    observations: int = 0
    near_ties: int = 0
    largest_error: float = 0.0


class Needs(msgspec.Struct, frozen=True):
    """What the entry imports once it has no framework."""

    python: str
    pins: dict[str, str]


class Export(msgspec.Struct):
    content: bytes
    agreement: Agreement
    needs: Needs | None = None
    reference: Reference | None = None
    """How the full entry played."""


def exports_folder() -> Path:
    return cache_folder() / "exports"


def _folder(key: object) -> Path:
    return exports_folder() / hashlib.sha256(ascii(key).encode()).hexdigest()[:24]


def cached(key: object) -> Export | None:
    folder = _folder(key)
    try:
        stored = json.loads((folder / "export.json").read_bytes())
        sha256, agreement, needs = msgspec.convert(stored, tuple[str, Agreement, Needs | None])
        content = (folder / "policy.onnx").read_bytes()
        reference = read_reference(folder / "trace") if (folder / "trace").exists() else None
    except (OSError, ValueError, msgspec.ValidationError, UsageError):
        return None
    return Export(content, agreement, needs, reference) if hashlib.sha256(content).hexdigest() == sha256 else None


def keep(key: object, export: Export) -> None:
    folder = _folder(key)
    write_atomically(folder / "policy.onnx", export.content)
    if export.reference:
        write_reference(export.reference, folder / "trace")
    stored = (hashlib.sha256(export.content).hexdigest(), export.agreement, export.needs)
    write_atomically(folder / "export.json", json.dumps(msgspec.to_builtins(stored)).encode())
    for old in sorted(exports_folder().iterdir(), key=os.path.getmtime)[:-_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
