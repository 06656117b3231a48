"""References that were recorded before, for as long as what they were played with stays as it was."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from packager.entry.project.training_side import Observed
from packager.play.reference import Reference, read_reference, write_reference
from packager.results.errors import UsageError
from packager.system.digests import file_sha256
from packager.system.paths import cache_folder, write_atomically

_KEPT = 20


def references_folder() -> Path:
    return cache_folder() / "references"


def _state(path: str) -> str:
    """A file's content, or the names in a folder of packages, which hold their versions."""
    try:
        if os.path.isdir(path):
            return " ".join(sorted(name for name in os.listdir(path) if name.endswith("-info")))
        with open(path, "rb") as file:
            return file_sha256(file)
    except OSError:
        return ""


def _paths(key: object) -> tuple[Path, Path]:
    name = hashlib.sha256(ascii(key).encode()).hexdigest()[:24]
    return references_folder() / f"{name}.trace", references_folder() / f"{name}.sources"


def cached(key: object) -> tuple[Reference, Observed] | None:
    trace, sources = _paths(key)
    try:
        states, observed = msgspec.convert(json.loads(sources.read_bytes()), tuple[dict[str, str], Observed])
        if all(_state(path) == state for path, state in states.items()):
            return read_reference(trace), observed
    except (OSError, ValueError, UsageError, msgspec.ValidationError):
        pass
    return None


def keep(key: object, reference: Reference, observed: Observed, package_folders: Iterable[str]) -> None:
    trace, listing = _paths(key)
    write_reference(reference, trace)
    states = {path: _state(path) for path in (*observed.modules.values(), *observed.files, *package_folders)}
    write_atomically(listing, json.dumps([states, msgspec.to_builtins(observed)]).encode())
    for old in sorted(references_folder().glob("*.trace"), key=os.path.getmtime)[:-_KEPT]:
        old.unlink(missing_ok=True)
        old.with_suffix(".sources").unlink(missing_ok=True)
