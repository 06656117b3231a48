"""What an entry needs of the entrant's project."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from packager.project.gin import Configuration

STAND_INS = "stand_ins"
"""The folder that `init` puts them in."""


@dataclass(frozen=True)
class Original:
    """A file that the entry gets a copy of."""

    path: Path | None
    """None for what was given on the command line."""
    text: str | None = None
    """Set where the copy is not the same bytes, as for a gin file whose includes are rewritten."""

    def read(self) -> bytes:
        return self.path.read_bytes() if self.path and self.text is None else (self.text or "").encode()

    @property
    def is_executable(self) -> bool:
        return (
            self.path is not None
            and self.path.suffix in ("", ".sh", ".x86_64")
            and self.path.stat().st_mode & 0o100 > 0
        )

    def __str__(self) -> str:
        return str(self.path or "--gin-binding")


@dataclass
class Project:
    gin: Configuration
    copies: dict[str, Original] = field(default_factory=dict)
    """By path in the entry."""
    in_place: set[str] = field(default_factory=set)
    """The needed files that lie in the entry already."""
    imported: set[str] = field(default_factory=set)
    """The top-level names of the libraries that her code and her configuration import."""
    used: set[str] | None = None
    """Those that were loaded while the training side played, if it was watched."""
    paths: list[str] = field(default_factory=list)
    """The entry's folders, other than its root, that modules are imported from."""
    folder: str | None = None
    """The entry's folder that training was started in, unless that is its root."""
    stand_ins: list[str] = field(default_factory=list)
    """The entry's folders that hold them."""
    problems: list[str] = field(default_factory=list)
    """What is needed and was not carried, each with its remedy."""
