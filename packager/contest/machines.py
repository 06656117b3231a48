"""Where entries are played: here, unless it is a cluster."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from packager.contest.contest import Contest, spare_memory
from packager.contest.games import Fixture
from packager.contest.result import Played
from packager.contest.worker import play_entries
from packager.engines import open_engine
from packager.results.errors import MachineError, RlsubmitError
from packager.results.findings import NotChecked
from packager.text.sizes import format_size

ATTEMPTS = 3


class ClusterLost(RlsubmitError):
    """Unlike one machine's fault, it ends the whole run."""

    exit_code = MachineError.exit_code


class Machines(Protocol):
    jobs: int
    """How many entries to have under way."""
    summary: str
    gaps: list[NotChecked]

    def play(self, entries: Mapping[str, Path], fixtures: Sequence[Fixture], tick: Callable[[], None]) -> Played:
        """As `play_entries`, with their tars by their identities. Called from many threads.

        Raises `MachineError` if no machine could play them.
        """

    def close(self) -> None: ...


def too_small(contest: Contest, what: str) -> MachineError:
    """Running out of memory below the cap would be blamed on the entry."""
    who = "Two entries in their seats and their" if contest.seats > 1 else "An entry and its"
    message = f"{who} referee may take {format_size(contest.memory)}, and {what}."
    return MachineError(message, "Lower evaluation.memory or contest.memory, or use a larger machine.")


class ThisMachine:
    def __init__(self, contest: Contest, jobs: int | None) -> None:
        self.contest, settings = contest, contest.settings
        try:
            engine = open_engine(settings)
        except MachineError as error:
            fix = "Start Docker. --engine local would run the entrants' code unconfined, with your files and seeds."
            raise MachineError(error.message, fix if settings.evaluation.engine == "docker" else error.fix) from None
        self.gaps, spare = engine.limits_not_enforced(), spare_memory(engine.memory())
        if spare < contest.memory:
            raise too_small(contest, f"this machine can spare {format_size(spare)}")
        wanted = jobs or max(1, int((os.cpu_count() or 1) / (settings.evaluation.cpus or 1)))
        self.jobs = min(wanted, spare // contest.memory)
        self.summary = f"{settings.evaluation.engine}, {self.jobs} at once"
        if self.jobs < wanted:
            self.summary += f", as {format_size(spare)} hold no more of {format_size(contest.memory)} each"

    def play(self, entries: Mapping[str, Path], fixtures: Sequence[Fixture], tick: Callable[[], None]) -> Played:
        for _ in range(ATTEMPTS - 1):
            with contextlib.suppress(MachineError):
                return play_entries(self.contest, list(entries.items()), fixtures, tick)
        return play_entries(self.contest, list(entries.items()), fixtures, tick)

    def close(self) -> None:
        pass
