"""References that were recorded before, for as long as what they were played with stays as it was."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from packager.entry.project.training_side import Observed
from packager.play.reference import Reference, read_reference, write_reference
from packager.results.errors import UsageError
from packager.system.cache import REFERENCES
from packager.system.digests import file_sha256


def _state(path: str) -> str:
    """A file's content, or the names in a folder of packages, which hold their versions."""
    try:
        if os.path.isdir(path):
            return " ".join(sorted(name for name in os.listdir(path) if name.endswith("-info")))
        with open(path, "rb") as file:
            return file_sha256(file)
    except OSError:
        return ""


def cached(key: object) -> tuple[Reference, Observed] | None:
    if not (folder := REFERENCES.find(key)):
        return None
    try:
        states, observed = msgspec.convert(
            json.loads((folder / "sources").read_bytes()), tuple[dict[str, str], Observed]
        )
        if all(_state(path) == state for path, state in states.items()):
            return read_reference(folder / "trace"), observed
    except (OSError, ValueError, UsageError, msgspec.ValidationError):
        pass
    return None


def keep(key: object, reference: Reference, observed: Observed, package_folders: Iterable[str]) -> None:
    def fill(folder: Path) -> None:
        write_reference(reference, folder / "trace")
        states = {path: _state(path) for path in (*observed.modules.values(), *observed.files, *package_folders)}
        (folder / "sources").write_text(json.dumps([states, msgspec.to_builtins(observed)]))

    REFERENCES.put(key, fill)
