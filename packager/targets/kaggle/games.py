"""What the arena reports of an archive's games, and the verdict on them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import Any

import msgspec

from packager.play.events import Event
from packager.results.figures import Games
from packager.results.findings import Finding
from packager.targets.kaggle.loader_rules import FIND_THE_FOLDER, IMPORT_EARLY, MAIN, displaced
from packager.text.phrases import duration


class Seat(msgspec.Struct):
    is_ours: bool
    status: str
    steps: int
    error: str | None
    last_action: str | None
    displaced_by: str | None
    load_seconds: float | None
    slowest_action: float
    overage: float
    bank: float
    peak: int
    calls: list[dict[str, Any]]


class Game(msgspec.Struct):
    seat: int | None
    """Ours. None where all were."""
    rewards: list[float | None]
    seats: list[Seat]
    is_against_random: bool

    @property
    def margin(self) -> float:
        """Over the best of the others. A seat that failed has no reward."""
        scores = [-1e300 if reward is None else reward for reward in self.rewards]
        own = scores.pop(self.seat or 0)
        return own - max(scores, default=own)


@dataclass
class ArenaEvents:
    games: list[Game] = field(default_factory=list)
    unknown: Event | None = None
    is_out_of_memory: bool = False
    is_done: bool = False

    @property
    def our_seats(self) -> list[Seat]:
        return [seat for game in self.games for seat in game.seats if seat.is_ours]

    @property
    def matches(self) -> list[Game]:
        return [game for game in self.games if game.seat is not None]

    @property
    def so_far(self) -> str:
        return f" game {len(self.games) + 1}" if self.games else ""

    def _on_game(self, event: Event) -> None:
        self.games.append(msgspec.convert(event, Game))

    def _on_unknown(self, event: Event) -> None:
        self.unknown = event

    def _on_seat_out_of_memory(self, event: Event) -> None:
        self.is_out_of_memory |= event["folder"] == "agent"

    def _on_arena_done(self, event: Event) -> None:
        self.is_done = True


def figures_of(events: ArenaEvents, opponent: str) -> Games:
    margins, seats = [game.margin for game in events.matches], events.our_seats
    return Games(
        opponent=opponent,
        wins=sum(margin > 0 for margin in margins),
        draws=margins.count(0),
        losses=sum(margin < 0 for margin in margins),
        load_seconds=max(seat.load_seconds or 0 for seat in seats),
        slowest_action_seconds=max(seat.slowest_action for seat in seats),
        overage_seconds=max(seat.overage for seat in seats),
        peak_memory_bytes=max(seat.peak for seat in seats),
    )


def judge_seats(events: ArenaEvents, files: Set[str]) -> Iterator[Finding]:
    """`files` are the archive's."""
    for game in events.games:
        against = "Against itself" if game.seat is None else f"From seat {game.seat + 1}"
        for seat in (seat for seat in game.seats if seat.is_ours):
            ended = f"{against}, it ended {seat.status} at its action {seat.steps}."
            if seat.displaced_by:
                yield displaced(seat.displaced_by)
            elif seat.status == "INVALID":
                fix = "Return a legal action, in plain Python values: int(action), or array.tolist()."
                yield Finding("invalid-action", MAIN, f"{ended} It returned {seat.last_action}", fix)
            elif seat.status == "TIMEOUT":
                message = f"{ended} It used up the {duration(seat.bank)} that it has for overruns, loading included."
                yield Finding("timed-out", MAIN, message, "Make it load and act faster.")
            elif seat.status != "DONE":
                yield Finding("agent-crashed", MAIN, f"{ended}\n{seat.error}", remedy_for(seat.error or "", files))
            else:
                continue
            return


def remedy_for(exception: str, files: Set[str], otherwise: str = "Mend that, and try again.") -> str:
    module = re.search(r"No module named '(\w+)", exception)
    if "'__file__' is not defined" in exception:
        return f"Kaggle executes the text of main.py, so it has no __file__. {FIND_THE_FOLDER}"
    if module and any(name == f"{module[1]}.py" or name.startswith(f"{module[1]}/") for name in files):
        return f"Once main.py is loaded, the archive's folder has left sys.path. {IMPORT_EARLY}"
    if module:
        fix = (
            f"Kaggle is not known to have {module[1]}. Put it into the archive, as `rlsubmit init --vendor NAME` does. "
        )
        return fix + "If you know that it is there, give smoke --package NAME, or list it in archive.packages."
    if re.search(r"No such file|FileNotFound|does not exist", exception):
        return f"Kaggle does not start in the archive's folder, so a relative path leads elsewhere. {FIND_THE_FOLDER}"
    if re.search(r"takes \d positional arguments? but \d were given", exception):
        return "Kaggle counts a method's `self` as a parameter. End main.py with: def agent(observation, configuration)"
    return otherwise
