"""One game of several seats as it is stored, and the folder that holds such games."""

from __future__ import annotations

import contextlib
import hashlib
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec


class Fixture(msgspec.Struct, frozen=True):
    lineup: tuple[str, ...]
    """For each seat, the digest of a player's files or the name of a built-in agent."""
    seed: int
    number: int
    """Seeds the players' own generators."""
    field: int
    """How many players were being compared."""


class Failure(msgspec.Struct, frozen=True):
    seat: int
    rule: str
    message: str
    is_at_first_move: bool = False


class Game(Fixture, frozen=True):
    rewards: list[float]
    failures: list[Failure] = []
    course: str = ""
    """The same for games that went the same way."""
    moves: str = ""
    """For the referee, to make a replay. Empty if they were not kept."""

    def failures_of(self, player: str) -> list[Failure]:
        return [one for one in self.failures if self.lineup[one.seat] == player]

    def rewards_of(self, player: str) -> list[float]:
        return [reward for who, reward in zip(self.lineup, self.rewards, strict=True) if who == player]

    def score(self, player: str) -> float:
        """From 0 to 1: each of its seats against each of its rival's. Who fails has lost, whatever the rewards."""
        if self.failures:
            own = len(self.failures_of(player))
            return 1.0 if not own else 0.0 if own == len(self.failures) else 0.5
        theirs = [reward for who, reward in zip(self.lineup, self.rewards, strict=True) if who != player]
        points = [(ours > other) + (ours == other) / 2 for ours in self.rewards_of(player) for other in theirs]
        return sum(points) / len(points)

    def result(self, player: str) -> str:
        score = self.score(player)
        return "lost" if score < 0.5 or self.failures_of(player) else "won" if score > 0.5 else "drawn"


class GameStore:
    """Each pair of players has a file, to which each game is added as a line as soon as it ends."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.Lock()
        folder.mkdir(parents=True, exist_ok=True)

    def keep(self, game: Game) -> None:
        name = "-".join(sorted(map(_short, set(game.lineup))))
        with self._lock, (self.folder / f"{name}.jsonl").open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(game))  # A kill may have cut the last line short.

    def among(self, players: Iterable[str]) -> Iterator[Game]:
        wanted = set(map(_short, players))
        for path in sorted(self.folder.glob("*.jsonl")):
            for line in path.read_bytes().splitlines() if wanted.issuperset(path.stem.split("-")) else ():
                with contextlib.suppress(msgspec.MsgspecError):
                    yield msgspec.json.decode(line, type=Game)


def _short(player: str) -> str:
    return hashlib.sha256(ascii(player).encode()).hexdigest()[:16]
