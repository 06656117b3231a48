"""An archive as a player: each set of answers comes from new seats, which get the observations of its games."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from packager.play.player import Answers
from packager.play.readings import ArrayAlteration, Readings, Variant, VariantAnswers
from packager.play.reference import Reference
from packager.play.trace import TraceEvents
from packager.proof.entry_player import in_order
from packager.targets.kaggle.arena import Arena
from packager.targets.kaggle.calls import episode_of
from packager.targets.kaggle.events import Answer, Calls, Game, Swallowed
from packager.targets.kaggle.hidden import Code
from packager.targets.kaggle.seats import remedy_for

# An agent is asked for as many calls as it answers in so many seconds, and for at least so many.
_ENOUGH = ((1000, 2), (150, 8))
_FEWEST_CALLS = 30
_SECONDS_AT_LENGTH = 120
_VARIANT_SECONDS = 45
_WATCHED = Variant().orders | {"traced": True}
Sitting = list[dict[str, object]]
"""The games that one seat is asked about, each with the number of its calls to use."""


@dataclass(frozen=True)
class _Asked:
    readings: Readings
    answers: list[list[Answer]]


@dataclass
class SeatPlayer:
    arena: Arena
    games: Sequence[Game]
    code: Code
    packed: Sequence[str]
    """Those of the archive's files that are weights."""
    embedded: Sequence[str]
    """Its Python files that may hold weights."""
    is_at_length: bool = False
    files: Mapping[str, Path] = field(default_factory=dict)
    sees_actions = True
    observation_size = 0
    after_playing = None

    @property
    def baseline(self) -> Answers:
        return in_order(self.readings.variants[0].numbers, self._suspects(self._watched))

    @cached_property
    def readings(self) -> Readings:
        _ = self._watched  # First, since it may show that the image lacks a package.
        variants = [Variant().orders | {"load_seed": seed} for seed in (0, 1)]
        return self._ask("answering the same observations again", variants, probe={"describe": True}).readings

    @property
    def reloaded(self) -> Answers:
        return in_order(self.readings.variants[1].numbers)

    @property
    def swallowed(self) -> list[Swallowed]:
        return _swallowed_in(self._watched)

    @property
    def is_cut_short(self) -> bool:
        if any(game.is_cut_short for game in self.games):
            return True
        return self._calls_asked < max(len(calls.waits) for _, calls in self._recorded)

    def at_length(self) -> SeatPlayer | None:
        longer = replace(self, is_at_length=True)
        is_longer = longer._calls_asked > self._calls_asked and self._sittings[0][0] != longer._sittings[0][0]
        return longer if is_longer else None

    def having(self, files: Mapping[str, Path]) -> SeatPlayer:
        return replace(self, files=files)

    def with_other_generators(self) -> Answers:
        return self._answer("with other generators", [Variant()], probe={"moved": 1})[0]

    def with_files(self, purpose: str, files: Mapping[str, Path]) -> Answers:
        if any(name in self.packed for name in files):
            return self._answer(purpose, [Variant()], files=files)[0]
        asked = self._ask(purpose, [Variant().orders, _WATCHED], files=files)
        return in_order(asked.readings.variants[0].numbers, self._suspects(asked.answers[1]))

    def with_arrays(self, alteration: ArrayAlteration) -> Answers:
        return self._answer("with altered weights", [Variant(alteration)])[0]

    def in_variants(self, variants: Sequence[Variant]) -> list[VariantAnswers]:
        return self._ask("with altered weights", [one.orders for one in variants]).readings.variants

    def asked(self, seed_offsets: Sequence[int]) -> list[Answers]:
        return self._answer("answering under other seeds", [Variant(offset=offset) for offset in seed_offsets])

    def beside(self, reference: Reference, *, in_environment: bool, seed_offset: int = 0) -> TraceEvents:
        calls = reference.trace.calls
        episode = episode_of(
            [{"encoded": one.observation, "seed": one.seed} for one in calls], like=self._recorded[0][1]
        )
        asked = self._ask("answering the reference's observations", [Variant().orders], sittings=[[episode]])
        numbers = asked.readings.variants[0].numbers
        # A seat that fails gives no more answers, and no answer is another choice than training's.
        return TraceEvents(answers=[numbers + [[]] * (len(calls) - len(numbers))])

    def remedy(self, hidden: Sequence[str], otherwise: str) -> str:
        return remedy_for("\n".join(hidden), self.code.files, otherwise)

    @cached_property
    def _recorded(self) -> list[tuple[int, Calls]]:
        """Each with its number of seats. Games against the opponent come first, since they differ more."""
        games = sorted(self.games, key=lambda game: game.position is None)
        recorded = [(len(game.seats), seat.calls) for game in games for seat in game.ours if seat.calls.waits]
        return sorted(recorded, key=lambda one: -len(one[1].waits)) if self.is_at_length else recorded

    @cached_property
    def _sittings(self) -> list[Sitting]:
        """A bot may have a model for each number of seats, and choose between them as it loads."""
        numbers = list(dict.fromkeys(seats for seats, _ in self._recorded))
        return [
            self._sitting([calls for seats, calls in self._recorded if seats == one], len(numbers)) for one in numbers
        ]

    def _sitting(self, games: list[Calls], sittings: int) -> Sitting:
        # The first call of each game has loaded the agent.
        elapsed = list(itertools.accumulate(wait * sittings for calls in games for wait in (0, *calls.waits[1:])))
        limits = (*_ENOUGH, (len(games[0].waits), _SECONDS_AT_LENGTH)) if self.is_at_length else _ENOUGH
        left = max(_FEWEST_CALLS, *(sum(one < seconds for one in elapsed[:most]) for most, seconds in limits))
        sitting: Sitting = []
        for calls in games:
            sitting += [{"data": calls.data, "count": min(left, len(calls.waits))}] if left > 0 else []
            left -= len(calls.waits)
        return sitting

    @property
    def _calls_asked(self) -> int:
        return max(sum(int(str(game["count"])) for game in sitting) for sitting in self._sittings)

    @cached_property
    def _watched(self) -> list[Answer]:
        """Watching for exceptions slows a bot down, and so may change its choices. These are not compared."""
        (answers,) = self._ask("being watched for hidden exceptions", [_WATCHED]).answers
        self.arena.add_missing_packages([one.text for one in _swallowed_in(answers)])
        return answers

    def _suspects(self, answers: Sequence[Answer]) -> list[str]:
        return [one.text for one in self.code.suspects(_swallowed_in(answers), self.readings.opened)]

    def _answer(self, purpose: str, variants: Sequence[Variant], **options: Any) -> list[Answers]:
        asked = self._ask(purpose, [one.orders for one in variants], **options)
        return [in_order(one.numbers) for one in asked.readings.variants]

    def _ask(
        self,
        purpose: str,
        variants: Sequence[Mapping[str, object]],
        sittings: list[Sitting] | None = None,
        files: Mapping[str, Path] | None = None,
        probe: Mapping[str, object] | None = None,
    ) -> _Asked:
        seat = {"gives_numbers": True, "embedded": self.embedded}
        orders = {
            "sittings": sittings or self._sittings,
            "variants": variants,
            "seat": seat,
            "seconds": _VARIANT_SECONDS,
        }
        recording, events = self.arena.ask(
            purpose, orders, {**self.files, **(files or {})}, {"packed": self.packed, **(probe or {})}
        )
        return _Asked(recording.readings, events.answers)


def _swallowed_in(answers: Sequence[Answer]) -> list[Swallowed]:
    """An exception that ended its call was not swallowed."""
    return list({one.text: one for answer in answers if not answer.error for one in answer.swallowed}.values())
