"""Runs the arena, in which Kaggle's own loader starts an archive, and supplies the archive as a player."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packager.engines.job import Job
from packager.engines.probe import PROBE_FILE
from packager.play.player import Answers
from packager.play.recording import Recording
from packager.play.reference import Reference
from packager.play.trace import TraceEvents
from packager.proof.diagnosis import last_exception
from packager.proof.entry_player import in_order
from packager.results.errors import MachineError, SubmissionError
from packager.results.findings import Finding
from packager.settings import Settings
from packager.targets.archive.platform_image import PlatformImage
from packager.targets.kaggle.games import ArenaEvents, remedy_for
from packager.text.phrases import count
from packager.text.sizes import format_size

_FEWEST_REPLAYED, _MOST_REPLAYED, _REPLAY_SECONDS = 30, 150, 30
_LOADING_SECONDS = 120
Call = dict[str, Any]


@dataclass(frozen=True)
class Arena:
    image: PlatformImage
    settings: Settings
    """Its limits are each seat's."""
    files: Mapping[str, Path]
    progress: Callable[[str], None]

    def run(
        self, purpose: str, orders: Mapping[str, object], replaced: Mapping[str, Path]
    ) -> tuple[Recording, ArenaEvents]:
        events, files = ArenaEvents(), {**self.files, **{f"agent/{name}": path for name, path in replaced.items()}}
        job = Job(
            1,
            self.settings.evaluation.timeout,
            {"arena": {**orders, "memory": self.settings.evaluation.memory}},
            files=files,
        )
        command = ("python", PROBE_FILE, "arena")
        recording = self.image.play(job, events, lambda: self.progress(f"smoke: {purpose}{events.so_far}"), command)
        if recording.timed_out:
            over = count(len(events.games), "game")
            message = f"The agent was still {purpose} after {self.settings.evaluation.timeout:g} s, with {over} over."
            raise SubmissionError(Finding("timed-out", None, message, "Raise --timeout, or lower --episodes."))
        if events.is_out_of_memory or recording.out_of_memory:
            message = f"A seat needed more than the cap of {format_size(self.settings.evaluation.memory)}."
            raise SubmissionError(Finding("out-of-memory", None, message, "Make the agent use less memory."))
        if not events.is_done:
            cause = last_exception(recording.log.tail()) or recording.log.last_lines(8)
            fix = "Not every game of kaggle-environments starts offline. Name any package that it lacks with --package."
            raise MachineError(f"The game itself failed.\n{cause}\nIts log: {recording.log.path}", fix)
        return recording, events


@dataclass
class SeatPlayer:
    """Each set of answers comes from a new seat, which gets observations of the games that were played."""

    arena: Arena
    games: ArenaEvents
    names: Set[str]
    """Of the archive's files."""
    sees_actions = True

    @property
    def baseline(self) -> Answers:
        return self._unaltered[0]

    def reloaded(self) -> Answers:
        return self._unaltered[1]

    def with_files(self, purpose: str, files: Mapping[str, Path]) -> Answers:
        return self._answer(purpose, self._calls, files, [0])[0]

    def asked_twice(self, seed_offset: int) -> tuple[Answers, Answers]:
        # The first call loads the agent, so it keeps its seed.
        first, *later = self._calls
        calls = [first, *({**call, "seed": call["seed"] + seed_offset} for call in later)]
        return self.baseline, self._answer("answering under other seeds", calls, {}, [0])[0]

    def beside(self, reference: Reference, *, in_environment: bool) -> TraceEvents:
        configuration = self._calls[0]["configuration"]
        calls = [
            {"encoded": call.observation, "seed": call.seed, "configuration": configuration}
            for call in reference.trace.calls
        ]
        (answers,) = self._answer("answering the reference's observations", calls, {}, [0])
        # A seat that fails gives no more answers, and no answer is another choice than training's.
        return TraceEvents(answers=[[answers.actions.get((0, step), []) for step in range(len(calls))]])

    def remedy(self, hidden: Sequence[str], otherwise: str) -> str:
        return remedy_for("\n".join(hidden), self.names, otherwise)

    @cached_property
    def _calls(self) -> list[Call]:
        """Fewer of an agent that searches for as long as it may."""
        calls = [call for seat in reversed(self.games.our_seats) for call in seat.calls]
        pace = statistics.median([call["seconds"] for call in calls] or [1])
        return calls[: min(_MOST_REPLAYED, max(_FEWEST_REPLAYED, int(_REPLAY_SECONDS / pace)))]

    @cached_property
    def _unaltered(self) -> list[Answers]:
        return self._answer("answering the same observations again", self._calls, {}, [0, 1])

    def _answer(
        self, purpose: str, calls: list[Call], files: Mapping[str, Path], load_seeds: list[int]
    ) -> list[Answers]:
        orders = {"calls": calls, "load_seeds": load_seeds, "traced": True, "patience": _LOADING_SECONDS}
        replays = self.arena.run(purpose, orders, files)[1].replays
        return [in_order(replay.answers, replay.caught[::-1]) for replay in replays]
