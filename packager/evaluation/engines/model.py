"""What every engine provides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from packager.evaluation.recording import Recording
from packager.repo.snapshot import Snapshot
from packager.results.figures import Image
from packager.results.findings import Finding, NotChecked


@dataclass(frozen=True)
class Build:
    """A commit that is ready to run, as often as needed."""

    tree: Path
    """The exported commit."""
    location: str
    """Where the engine finds it again: an image's name, or a virtual environment's folder."""
    summary: str
    findings: tuple[Finding | NotChecked, ...] = ()
    image: Image | None = None


class Engine(Protocol):
    name: str
    build_step: str
    """What the report calls its build."""

    def build(self, snapshot: Snapshot, tree: Path, progress: Callable[[str], None]) -> Build:
        """Builds whatever the exported commit needs to run."""

    def limits_not_enforced(self) -> list[NotChecked]: ...

    def play(self, build: Build, recording: Recording, tick: Callable[[], None]) -> None:
        """Runs the entry point until it ends or the recording says to stop, calling `tick` meanwhile."""

    def shell(self, build: Build) -> int:
        """Opens a shell where the entry point would run, and returns its exit code."""
