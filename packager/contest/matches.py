"""Plays versions against each other until the best is known, on as many halls as are asked for."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from packager.contest.games import Fixture, Game, GameStore
from packager.contest.hall import Hall, Players
from packager.contest.selection import Selection
from packager.contest.stage import Stage
from packager.contest.standings import Standings
from packager.settings import Settings
from packager.system.parallel import Tick, in_parallel
from packager.text.phrases import count


@dataclass(frozen=True)
class Budget:
    games: float
    newcomers: Collection[str] = ()
    """If there are any, only their games are played."""

    @classmethod
    def of(cls, most: int | None, standings: Standings) -> Budget:
        """Stored games count, so that the same command gives the same answer. New players get as many again."""
        newcomers = [player for player in standings.players if not standings.rivals_of(player)]
        if most is None:
            return cls(math.inf)
        return cls(most, newcomers) if newcomers else cls(most - sum(len(one.games) for one in standings.meetings))


class Matches:
    def __init__(
        self, stack: contextlib.ExitStack, stage: Stage, settings: Settings, jobs: int, progress: Callable[[str], None]
    ) -> None:
        self.stack, self.stage, self.settings, self.jobs, self.progress = stack, stage, settings, jobs, progress
        self.played = 0
        self._players, self._lock = Players(stage.builders), threading.Lock()
        self._halls: dict[int, Hall] = {}

    def hall(self, number: int = 0) -> Hall:
        if number not in self._halls:
            hall = Hall(self.stage.referee, self.settings, self._players)
            self._halls[number] = self.stack.enter_context(hall.opened(is_contest=False))
        return self._halls[number]

    def play(self, standings: Standings, versions: Collection[str], store: GameStore, most: int | None) -> None:
        """With a number of games to play, it goes on between two that are close."""
        budget = Budget.of(most, standings)

        def keep(game: Game) -> None:
            with self._lock:
                store.keep(game)
                standings.add(game)
                self.played += 1
                self.progress(f"compare: {count(self.played, 'game')} played")

        while True:
            wanted = Selection(standings, versions).next_games(stops_when_close=most is None, at_least=self.jobs)
            fixtures: list[Fixture] = []
            for of_a_seed in wanted:
                is_due = not budget.newcomers or any(one in budget.newcomers for one in of_a_seed[0].lineup)
                if is_due and self.played + len(fixtures) + len(of_a_seed) <= budget.games:
                    fixtures += of_a_seed
            if not fixtures:
                return
            self._share_out(fixtures, keep)

    def _share_out(self, fixtures: Sequence[Fixture], keep: Callable[[Game], None]) -> None:
        halls = [self.hall(number) for number in range(min(self.jobs, len(fixtures)))]

        def play(number: int, tick: Tick) -> None:
            halls[number].play(fixtures[number :: len(halls)], keep, tick)

        in_parallel(play, range(len(halls)), len(halls), lambda _: None)
