"""What every engine provides."""

from __future__ import annotations

import threading
import time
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
from packager.system.parallel import Tick

INTERVAL = 0.05
"""Seconds between two looks at something that runs."""
NOT_STARTED = 127
Output = Callable[[bytes], None]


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
    user: str | None = None
    """Whom the evaluator starts it as, whatever the image's last USER line says."""


@dataclass(frozen=True)
class Program:
    """One of the probe's programs, which is started in place of the entry point, under the engine's limits."""

    build: Build
    arguments: Sequence[str]
    """The first names the probe's module."""
    output: Output
    files: Mapping[str, Path] = field(default_factory=dict)
    """If there are any, it starts in a folder that holds them."""
    network: str = "none"
    home: str | None = None
    """The folder of the image that the files go to, if the program needs them in one place."""
    given: Mapping[str, bytes] = field(default_factory=dict)
    """As with `Running.give`, but there from the start."""


@dataclass(frozen=True)
class Ending:
    code: int
    is_out_of_memory: bool
    was_running: bool
    """Whether it ended only because we stopped it."""

    @property
    def is_from_outside(self) -> bool:
        """As after `docker kill`, `docker stop` or a restart of the engine."""
        return not (self.was_running or self.is_out_of_memory) and self.code in (137, 143, 255)


@dataclass(frozen=True)
class Running:
    exit_code: Callable[[float], int | None]
    """Waits up to so many seconds for its end. None while it runs."""
    stop: Callable[[], Ending]
    container: str = ""
    seat: str = ""
    """Of a `Program`: names the folder that RLSUBMIT_SEAT leads to, for a second one to share."""
    give: Callable[[str, bytes], None] = lambda name, content: None
    """Puts a file of this name and content beside a `Program`'s probe."""

    def wait_for(self, event: threading.Event, seconds: float, tick: Tick) -> bool:
        """Returns whether the event was set before it ended, and before the time was up."""
        deadline = time.monotonic() + seconds
        while not event.wait(INTERVAL) and self.exit_code(0) is None and time.monotonic() < deadline:
            tick()
        return event.is_set()


class Engine(Protocol):
    name: str
    build_step: str
    """What the report calls its build."""

    def build(self, snapshot: Snapshot, tree: Path, progress: Callable[[str], None]) -> Build:
        """Builds whatever the exported commit needs to run."""

    def limits_not_enforced(self) -> list[NotChecked]: ...

    def start_entry(
        self, build: Build, settings: Settings, job: Job, events: Output, output: Output
    ) -> AbstractContextManager[Running]:
        """Starts the entry point under the supervisor. It runs until the block ends."""

    def start_environment(self, build: Build, entry: Running, output: Output) -> AbstractContextManager[Running]:
        """Starts the competition's own environment, on the entry's network."""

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
