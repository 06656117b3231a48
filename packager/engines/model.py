"""What every engine provides."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from packager.engines.job import Job
from packager.repo.snapshot import Snapshot
from packager.results.figures import Image
from packager.results.findings import Finding, NotChecked
from packager.settings import Settings
from packager.system.log import Log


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
    identity: str = ""
    """The same for builds that hold the same."""


@dataclass(frozen=True)
class Program:
    """One of the probe's programs, which is started in place of the entry point, under the engine's limits."""

    build: Build
    arguments: Sequence[str]
    """The first names the probe's module."""
    output: Callable[[bytes], None]
    files: Mapping[str, Path] = field(default_factory=dict)
    """If there are any, it starts in a folder that holds them."""
    network: str = "none"
    home: str | None = None
    """The folder of the image that the files go to, if the program needs them in one place."""


@dataclass(frozen=True)
class Ending:
    code: int
    is_out_of_memory: bool


@dataclass(frozen=True)
class Running:
    seat: str
    """Names the folder that RLSUBMIT_SEAT leads to, for a second program to share. They share nothing else."""
    is_alive: Callable[[], bool]
    stop: Callable[[], Ending]
    give: Callable[[str, bytes], None]
    """Puts a file of this name and content beside the probe."""
    container: str = ""


class Recorder(Protocol):
    """Is told what happens while an entry point runs, and says when to stop it."""

    settings: Settings
    job: Job
    log: Log
    exit_code: int | None
    out_of_memory: bool
    environment_failure: str | None

    def start(self) -> None: ...

    def feed(self, data: bytes) -> None:
        """Takes the supervisor's output."""

    def should_stop(self) -> bool: ...

    def environment_may_start(self) -> bool: ...

    def environment_ended(self, code: int, log: Log) -> None: ...


class Engine(Protocol):
    name: str
    build_step: str
    """What the report calls its build."""

    def build(self, snapshot: Snapshot, tree: Path, progress: Callable[[str], None]) -> Build:
        """Builds whatever the exported commit needs to run."""

    def limits_not_enforced(self) -> list[NotChecked]: ...

    def play(self, build: Build, recording: Recorder, tick: Callable[[], None]) -> None:
        """Runs the entry point until it ends or the recording says to stop, calling `tick` meanwhile."""

    def start(self, program: Program, seat: str | None = None) -> AbstractContextManager[Running]:
        """It runs until the block ends. Given another's `seat`, it can only connect to a socket there."""

    def memory(self) -> int:
        """The bytes that its machine has."""

    def neighbour(self) -> Engine | None:
        """An engine for a second run at the same time, with what memory is left. None if there is no room for one."""

    def discard(self, build: Build) -> None:
        """Frees what holds the commit's files, and keeps the packages for the next build."""

    def shell(self, build: Build) -> int:
        """Opens a shell where the entry point would run, and returns its exit code."""
