"""What the arena reports: of the games that it played, and of the answers that a seat gave."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from packager.play.events import Event, Files


class Calls(msgspec.Struct):
    """What a seat was asked in one game."""

    data: str = ""
    waits: list[float] = []


class Seat(msgspec.Struct):
    is_ours: bool
    status: str
    failed_at: int | None
    error: str | None = None
    shown: str | None = None
    """Its last action."""
    displaced_by: str | None = None
    """What Kaggle called, if that never called `agent`."""
    load_seconds: float | None = None
    seconds: list[list[float]] = []
    """Of each call. A new list begins whenever the game fills the seat's bank."""
    bank: float = 0
    peak: int = 0
    calls: Calls = msgspec.field(default_factory=Calls)

    @property
    def later_seconds(self) -> list[float]:
        """The first call also loads the agent."""
        return [one for stretch in self.seconds for one in stretch][1:]


class Game(msgspec.Struct):
    seed: int
    position: int | None
    """Ours. None where all were."""
    is_contested: bool
    """Whether the game's competitions had this number of seats."""
    is_against_random: bool
    rewards: list[float | None]
    seats: list[Seat]
    steps: int
    is_cut_short: bool
    seconds: float
    run_timeout: float
    act_timeout: float
    replay: str | None = None

    @property
    def ours(self) -> list[Seat]:
        return [seat for seat in self.seats if seat.is_ours]

    @property
    def first_to_fail(self) -> Seat | None:
        return min(
            (seat for seat in self.ours if seat.status != "DONE"), key=lambda seat: seat.failed_at or 0, default=None
        )

    @property
    def reward(self) -> float:
        return self.rewards[self.position or 0] or 0

    @property
    def rivals_rewards(self) -> list[float]:
        """Of those that did not forfeit."""
        pairs = zip(self.seats, self.rewards, strict=True)
        return [reward or 0 for seat, reward in pairs if not seat.is_ours and seat.status == "DONE"]

    @property
    def result(self) -> str:
        if self.first_to_fail:
            return "lost"
        best = max(self.rivals_rewards, default=None)
        return "won" if best is None or self.reward > best else "drawn" if self.reward == best else "lost"

    def overage(self, seat: Seat) -> float:
        return max((sum(max(0, one - self.act_timeout) for one in stretch) for stretch in seat.seconds), default=0)


class Swallowed(msgspec.Struct):
    """An exception that passed through the archive's code, or a file that the code looked for in vain."""

    text: str
    places: list[tuple[str, int]]
    """Files and lines, the innermost last."""
    is_raised: bool = True


class Answer(msgspec.Struct):
    seconds: float
    error: str | None = None
    is_late: bool = False
    action: Any = None
    shown: str | None = None
    swallowed: list[Swallowed] = []


@dataclass
class ArenaEvents(Files):
    on_game: Callable[[Game, dict[str, bytes]], None]
    """Is given each game as it ends, with its replay's files by their endings."""
    games: list[Game] = field(default_factory=list)
    answers: list[list[Answer]] = field(default_factory=list)
    """For each variant."""
    observations: list[str] = field(default_factory=list)
    """For each game between built-in agents."""
    unplayable: list[int] = field(default_factory=list)
    """Numbers of seats that the game allows, and does not run with."""
    refusal: Event | None = None
    game_failure: str | None = None
    is_out_of_memory: bool = False
    is_done: bool = False
    so_far: str = ""
    _fixtures: int = 0

    @property
    def contested(self) -> list[Game]:
        return [game for game in self.games if game.is_contested]

    @property
    def matches(self) -> list[Game]:
        return [game for game in self.games if game.position is not None]

    def _on_fixtures(self, event: Event) -> None:
        self._fixtures = int(event["count"])

    def _on_turn(self, event: Event) -> None:
        self.so_far = (
            f" game {len(self.games) + 1} of {self._fixtures}, step {event['step']} of at most {event['most']}"
        )

    def _on_game(self, event: Event) -> None:
        self.games.append(msgspec.convert(event, Game))
        self.on_game(
            self.games[-1], {name: one for name, one in self.take_files().items() if name in (".json", ".html")}
        )

    def _on_seat_answers(self, event: Event) -> None:
        self.answers.append(msgspec.convert(event["answers"], list[Answer]))

    def _on_observations(self, event: Event) -> None:
        self.observations.append(str(event["data"]))

    def _on_game_runs(self, event: Event) -> None:
        self.unplayable = msgspec.convert(event["unplayable"], list[int])

    def _on_refused(self, event: Event) -> None:
        self.refusal = event

    def _on_game_failed(self, event: Event) -> None:
        self.game_failure = str(event["cause"])

    def _on_seat_out_of_memory(self, event: Event) -> None:
        self.is_out_of_memory |= event["folder"] == "agent"

    def _on_arena_done(self, event: Event) -> None:
        self.is_done = True
