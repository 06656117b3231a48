"""An export, and the cache that spares a second `pack` from making it again."""

from __future__ import annotations

import hashlib
from pathlib import Path

import msgspec

from packager.play.reference import Reference, read_reference, write_reference
from packager.results.errors import UsageError
from packager.system.cache import EXPORTS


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
    quantised: dict[str, bytes] = {}
    """By precision."""


_Stored = tuple[str, Agreement, Needs | None]


def cached(key: object) -> Export | None:
    if not (folder := EXPORTS.find(key)):
        return None
    try:
        sha256, agreement, needs = msgspec.json.decode((folder / "export.json").read_bytes(), type=_Stored)
        content = (folder / "policy.onnx").read_bytes()
        reference = read_reference(folder / "trace") if (folder / "trace").exists() else None
        quantised = {path.stem: path.read_bytes() for path in folder.glob("*.quantised")}
    except (OSError, msgspec.MsgspecError, UsageError):
        return None
    return (
        Export(content, agreement, needs, reference, quantised)
        if hashlib.sha256(content).hexdigest() == sha256
        else None
    )


def keep(key: object, export: Export) -> None:
    def fill(folder: Path) -> None:
        (folder / "policy.onnx").write_bytes(export.content)
        for precision, content in export.quantised.items():
            (folder / f"{precision}.quantised").write_bytes(content)
        if export.reference:
            write_reference(export.reference, folder / "trace")
        stored = (hashlib.sha256(export.content).hexdigest(), export.agreement, export.needs)
        (folder / "export.json").write_bytes(msgspec.json.encode(stored))

    EXPORTS.put(key, fill)
