"""The engines that can run an entry. A new one is a file and a line in the table."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from packager.evaluation.engines.docker_engine import DockerEngine
from packager.evaluation.engines.local_engine import LocalEngine
from packager.evaluation.recording import Recording
from packager.repo.snapshot import Snapshot
from packager.results.errors import MachineError
from packager.results.outcome import Outcome
from packager.settings import Settings


class Engine(Protocol):
    name: str

    def prepare(self, outcome: Outcome, snapshot: Snapshot, tree: Path) -> None:
        """Build whatever the exported commit needs to run."""

    def play(self, outcome: Outcome, recording: Recording, tick: Callable[[], None]) -> None:
        """Run the entry point until it ends or the recording says to stop, calling `tick` meanwhile."""

    def shell(self) -> int: ...


ENGINES: dict[str, Callable[[Settings], Engine]] = {"docker": DockerEngine, "local": LocalEngine}


def choose_engine(outcome: Outcome, settings: Settings) -> Engine:
    if settings.engine != "auto":
        return ENGINES[settings.engine](settings)
    try:
        return DockerEngine(settings)
    except MachineError as error:
        outcome.notes.append(f"{error.message} The local engine ran instead.")
        return LocalEngine(settings)
