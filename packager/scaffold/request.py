"""What `init` was asked for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.checkpoint.choose import Choice
from packager.scaffold.gin import Configuration


@dataclass(frozen=True)
class EntryOptions:
    gin_files: Sequence[Path] = ()
    gin_bindings: Sequence[str] = ()
    python: str | None = None
    pins: str | None = None
    """The name of a known set of versions, such as `dopamine-4.0.9`."""
    create_agent: str | None = None
    script: Path | None = None
    preset: Path | None = None
    environment: str | None = None
    challenge: str | None = None
    gpu: bool = False


@dataclass(frozen=True)
class EntryRequest:
    """What a trainer writes its script from."""

    choice: Choice
    gin: Configuration
    options: EntryOptions
