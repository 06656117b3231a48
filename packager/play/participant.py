"""A referee or a player of matches, built and ready to be started."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packager.engines.model import Build
from packager.settings import Settings


@dataclass(frozen=True)
class Participant:
    settings: Settings
    """They name the engine, and hold the limits of one seat."""
    build: Build
    orders: Mapping[str, object]
    """For the probe's `matches` or `player_host`."""
    files: Mapping[str, Path] = field(default_factory=dict)
    home: str | None = None
    mended: Callable[[str], Participant | None] = lambda exception: None
    """The same player in a fuller image, if this exception shows that it lacks a package which its platform has."""
