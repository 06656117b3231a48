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
from packager.play.readings import ArrayAlteration, Readings, Variant, VariantAnswers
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
_VARIANT_SECONDS = 45
Call = dict[str, Any]


@dataclass(frozen=True)
class Arena:
    image: PlatformImage
    settings: Settings
    """Its limits are each seat's."""
    files: Mapping[str, Path]
    progress: Callable[[str], None]

    def run(
        self, purpose: str, orders: Mapping[str, object], replaced: Mapping[str, Path], probe: Mapping[str, object]
    ) -> tuple[Recording, ArenaEvents]:
        """`orders` are the arena's own, and `probe` those that it shares with every other run."""
        events, files = ArenaEvents(), {**self.files, **{f"agent/{name}": path for name, path in replaced.items()}}
        job = Job(
            1,
            self.settings.evaluation.timeout,
            {"arena": {**orders, "memory": self.settings.evaluation.memory}, **probe},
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
    packed: Sequence[str]
    """Those of them that are weights."""
    sees_actions = True
    observation_size = 0
    after_playing = None

    @property
    def baseline(self) -> Answers:
        return _as_answers(self._unaltered.variants[0])

    @property
    def readings(self) -> Readings:
        return self._unaltered

    @property
    def reloaded(self) -> Answers:
        return _as_answers(self._unaltered.variants[1])

    def with_other_generators(self) -> Answers:
        return self._answer("with other generators", [Variant()], probe={"moved": 1})[0]

    def with_files(self, purpose: str, files: Mapping[str, Path]) -> Answers:
        return self._answer(purpose, [Variant()], files=files)[0]

    def with_arrays(self, alteration: ArrayAlteration) -> Answers:
        return self._answer("with altered weights", [Variant(alteration)])[0]

    def in_variants(self, variants: Sequence[Variant]) -> list[VariantAnswers]:
        return self._run("with altered weights", [one.orders for one in variants], self._calls).variants

    def asked(self, seed_offsets: Sequence[int]) -> list[Answers]:
        return self._answer("answering under other seeds", [Variant(offset=offset) for offset in seed_offsets])

    def beside(self, reference: Reference, *, in_environment: bool, seed_offset: int = 0) -> TraceEvents:
        configuration = self._calls[0]["configuration"]
        calls = [
            {"encoded": call.observation, "seed": call.seed, "configuration": configuration}
            for call in reference.trace.calls
        ]
        (answers,) = self._run("answering the reference's observations", [Variant().orders], calls).variants
        # A seat that fails gives no more answers, and no answer is another choice than training's.
        return TraceEvents(answers=[answers.numbers + [[]] * (len(calls) - len(answers.numbers))])

    def remedy(self, hidden: Sequence[str], otherwise: str) -> str:
        return remedy_for("\n".join(hidden), self.names, otherwise)

    @cached_property
    def _calls(self) -> list[Call]:
        """Fewer of an agent that searches for as long as it may."""
        calls = [call for seat in reversed(self.games.our_seats) for call in seat.calls]
        pace = statistics.median([call["seconds"] for call in calls] or [1])
        return calls[: min(_MOST_REPLAYED, max(_FEWEST_REPLAYED, int(_REPLAY_SECONDS / pace)))]

    @cached_property
    def _unaltered(self) -> Readings:
        variants = [Variant().orders | {"load_seed": seed} for seed in (0, 1)]
        return self._run("answering the same observations again", variants, self._calls, probe={"describe": True})

    def _answer(self, purpose: str, variants: Sequence[Variant], **options: Any) -> list[Answers]:
        readings = self._run(purpose, [one.orders for one in variants], self._calls, **options)
        return list(map(_as_answers, readings.variants))

    def _run(
        self,
        purpose: str,
        variants: Sequence[Mapping[str, object]],
        calls: list[Call],
        files: Mapping[str, Path] | None = None,
        probe: Mapping[str, object] | None = None,
    ) -> Readings:
        orders = {"calls": calls, "variants": variants, "at_least": 2, "seconds": _VARIANT_SECONDS}
        orders |= {"traced": True, "patience": _LOADING_SECONDS}
        return self.arena.run(purpose, orders, files or {}, {"packed": self.packed, **(probe or {})})[0].readings


def _as_answers(variant: VariantAnswers) -> Answers:
    return in_order(variant.numbers, variant.caught[::-1])
