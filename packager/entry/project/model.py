"""What an entry needs of the entrant's project."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from packager.text.sizes import MIB
from packager.trainers.configuration import Configuration

STAND_INS = "stand_ins"
"""The folder that `init` puts them in."""
MAX_FILE_BYTES = 5 * MIB
"""A larger file is carried only if it is included, and goes to LFS, as in starter kits."""


@dataclass(frozen=True)
class Original:
    """A file that the entry gets a copy of."""

    path: Path | None
    """None for what was given on the command line, or was read from the training interpreter."""
    text: str | None = None
    """Set where the copy is not the same bytes, as for a configuration file whose includes are rewritten."""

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
        return str(self.path or "what init was given")


@dataclass(frozen=True)
class Withheld:
    """A private file that the entry does not get, though the code may read it."""

    path: str
    why: str


@dataclass
class Project:
    configuration: Configuration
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
    script: str = "run.py"
    """The name of the script that the entry point starts."""
    withheld: dict[str, Withheld] = field(default_factory=dict)
    """By the path that each would have in the entry."""
    allowed_secrets: list[str] = field(default_factory=list)
    """The files in the entry that look like secrets, and that `--include` named."""
