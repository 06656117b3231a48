"""Keeps the entry's copies of the project's files from going stale.

For each copy, `.git` remembers its origin and what that held when it was last taken. So a change in the origin can be
told from an edit of the copy.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from packager.entry.project.model import Original, Project, Withheld
from packager.repo.git import Repository
from packager.system.guard import Claim
from packager.system.paths import is_inside, read_if_present, write_atomically


class Taken(msgspec.Struct, frozen=True):
    origin: str
    digest: str
    is_verbatim: bool = True


class Origins(msgspec.Struct):
    files: dict[str, Taken] = {}
    """By path in the entry."""
    libraries: list[str] = []
    """The modules whose packages have been considered for the pins."""
    withheld: dict[str, Withheld] = {}
    """The private files that the code was last seen to read."""


@dataclass
class Renewal:
    """What it takes to bring the copies up to date. Each is named by its path in the entry."""

    origins: Origins
    """To be remembered once that is done."""
    new: dict[str, Original] = field(default_factory=dict)
    renewed: dict[str, Original] = field(default_factory=dict)
    edited: dict[str, Original] = field(default_factory=dict)
    """Changed in the entry alone, and so left as they are."""
    stale: dict[str, Original] = field(default_factory=dict)
    """Changed on both sides, or different from the start."""
    claims: dict[str, Claim] = field(default_factory=dict)
    """What each copy held when this was worked out."""


def _record(repository: Repository) -> Path:
    return repository.git_dir / "rlsubmit" / "origins.json"


def remembered_origins(repository: Repository) -> Origins:
    try:
        return msgspec.convert(json.loads(_record(repository).read_bytes()), Origins)
    except (FileNotFoundError, ValueError, msgspec.ValidationError):
        return Origins()


def remember_origins(repository: Repository, origins: Origins) -> None:
    write_atomically(_record(repository), json.dumps(msgspec.to_builtins(origins), indent=2).encode())


def _digest(content: bytes) -> str:
    """Of text, the same whatever the line ends, which git may convert."""
    return hashlib.sha256(content if b"\0" in content else content.replace(b"\r\n", b"\n")).hexdigest()


def plan_renewal(root: Path, project: Project, known: Origins, *, keep: Collection[str], restore: bool) -> Renewal:
    """`keep` names copies that stay whatever their origin holds. With `restore`, a deleted copy is written anew."""
    renewal = Renewal(Origins(dict(known.files), known.libraries, project.withheld))
    for name, original in {**earlier_copies(known, project), **project.copies}.items():
        content = read_if_present(root / name)
        present, wanted = None if content is None else _digest(content), _digest(original.read())
        renewal.claims[name] = Claim.holding(root / name, content)
        before = known.files[name].digest if name in known.files else None
        if present is None:
            if before != wanted or (restore and name in project.copies):
                renewal.new[name] = original
        elif present == wanted:
            pass
        elif before == wanted or name in keep:
            renewal.edited[name] = original
        elif before == present:
            renewal.renewed[name] = original
        else:
            renewal.stale[name] = original
            continue
        renewal.origins.files[name] = Taken(str(original), wanted, original.text is None)
    return renewal


def earlier_copies(known: Origins, project: Project) -> Mapping[str, Original]:
    """A file that one watched run read stays up to date, though the next is not watched or does not read it."""
    earlier = {name: Path(taken.origin) for name, taken in known.files.items() if taken.is_verbatim and is_inside(name)}
    elsewhere = {*project.in_place, *project.withheld}
    return {name: Original(path) for name, path in earlier.items() if path.is_file() and name not in elsewhere}
