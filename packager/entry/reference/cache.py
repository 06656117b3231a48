"""References that were recorded before, for as long as all that they looked at stays as it was."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from packager.entry.project.training_side import Observed
from packager.play.reference import Reference, read_reference, write_reference
from packager.results.errors import UsageError
from packager.system.cache import REFERENCES
from packager.system.digests import digest_of
from packager.text.sizes import MIB

_MAX_HASHED_BYTES = 64 * MIB


class Look(NamedTuple):
    kind: str
    """A file that was "read", a "path" that was asked about, a listed "folder", one of "packages", or a "variable"."""
    name: str


def _state(look: Look, variables: Mapping[str, str]) -> str:
    kind, name = look
    if kind == "variable":  # It may hold a key.
        return hashlib.sha256(ascii(variables.get(name)).encode()).hexdigest()
    try:
        if kind == "path" or (kind == "read" and os.path.isdir(name)):
            return "folder" if os.path.isdir(name) else "file" if os.path.exists(name) else ""
        if kind != "read":
            # The names in a folder of packages hold their versions.
            ending = "-info" if kind == "packages" else ""
            return "/".join(sorted(one for one in os.listdir(name) if one.endswith(ending) and one != "__pycache__"))
        if (status := os.stat(name)).st_size > _MAX_HASHED_BYTES or not os.path.isfile(name):
            return f"{status.st_size} {status.st_mtime_ns}"
        return str(digest_of(Path(name)))
    except (OSError, ValueError):
        return ""


def cached(key: object, variables: Mapping[str, str]) -> tuple[Reference, Observed] | None:
    if not (folder := REFERENCES.find(key)):
        return None
    try:
        stored = json.loads((folder / "sources").read_bytes())
        states, observed = msgspec.convert(stored, tuple[list[tuple[Look, str]], Observed])
        if all(_state(look, variables) == state for look, state in states):
            return read_reference(folder / "trace"), observed
    except (OSError, ValueError, UsageError, msgspec.ValidationError):
        pass
    return None


def keep(
    key: object, reference: Reference, observed: Observed, looks: Iterable[Look], variables: Mapping[str, str]
) -> None:
    def fill(folder: Path) -> None:
        write_reference(reference, folder / "trace")
        states = [(look, _state(look, variables)) for look in looks]
        (folder / "sources").write_text(json.dumps([states, msgspec.to_builtins(observed)]))

    REFERENCES.put(key, fill)
