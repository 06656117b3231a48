"""A trainer's configuration files, which `init` is given, and the place of each in an entry."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packager.results.errors import UsageError
from packager.text.decoding import TextError, read_text


@dataclass
class Configuration:
    started_in: Path
    """The folder that training was started in."""
    files: dict[str, str] = field(default_factory=dict)
    """By path in the repository."""
    order: list[str] = field(default_factory=list)
    """The files to parse, without those that they include."""
    sources: dict[Path, str] = field(default_factory=dict)
    statements: str = ""
    """Everything, without comments."""
    imports: list[str] = field(default_factory=list)
    strings: list[str] = field(default_factory=list)
    """The text in its values, any of which may be a path."""


@dataclass(frozen=True)
class Language:
    """The language that such files are written in."""

    ending: str
    setting: str
    """The key of `rlsubmit.toml` that lists an entry's files."""
    collect: Callable[[Sequence[str], Sequence[str], Path, Path | None], Configuration]
    """Takes the files, further statements, the folder that training was started in, and perhaps the entry's root."""
    rooted: Callable[[str, Path], str]
    """A collected file's text, so that it includes the files below this folder wherever it is read from."""
    statements: Callable[[str], list[str]]
    """Those of a file, in a form that can be compared."""
    bindings: Callable[[str], dict[str, str]]
    """The text of the last value that a file gives to each name."""


def read_source(path: Path) -> str:
    try:
        return read_text(path)
    except TextError as error:
        raise UsageError(f"{path} cannot be read: {error}.", "Save it as UTF-8.") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        raise UsageError(f"{path} is not a file.", "Check the path.") from None
