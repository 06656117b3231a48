"""All games of one pair of players, seed by seed. On each seed they take every seat in turn."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from packager.contest.games import Fixture, Game

_REPEATS_TO_STOP = 6
"""Seeds in a row that bring no new game, beyond as many as have brought one."""


class Meeting:
    def __init__(self, pair: tuple[str, str], seats: int, seeds: Sequence[int], field: int) -> None:
        self.pair, self.seeds = pair, seeds
        self.field = field
        """The fewest players that it was ever one pair among. A verdict that it gave then stands when more join."""
        halves = [pair[0]] * (seats - seats // 2) + [pair[1]] * (seats // 2)
        self.lineups = [tuple(halves[turn:] + halves[:turn]) for turn in range(seats)]
        self.rounds: list[list[Game]] = []
        """The games of each seed from the first, as far as they are complete."""
        self._games: dict[tuple[int, tuple[str, ...]], Game] = {}
        self._scores: list[float] = []
        self._courses: set[object] = set()
        self._repeats_in_a_row = 0

    def add(self, game: Game) -> None:
        self._games.setdefault((game.seed, game.lineup), game)
        while len(self.rounds) < len(self.seeds) and not self.missing(1):
            games = [self._games[self.seeds[len(self.rounds)], lineup] for lineup in self.lineups]
            # A failure that comes again is as bad as the first.
            course = tuple(one.seed if one.failures else one.course for one in games)
            self._repeats_in_a_row = self._repeats_in_a_row + 1 if course in self._courses else 0
            self._courses.add(course)
            self._scores.append(statistics.fmean(one.score(self.pair[0]) for one in games))
            self.field = min(self.field, *(one.field for one in games))
            self.rounds.append(games)

    def missing(self, seeds: int) -> list[Fixture]:
        """What would complete so many more seeds."""
        numbers = range(len(self.rounds), min(len(self.rounds) + seeds, len(self.seeds)))
        wanted = (
            Fixture(lineup, self.seeds[number], number, self.field) for number in numbers for lineup in self.lineups
        )
        return [one for one in wanted if (one.seed, one.lineup) not in self._games]

    @property
    def games(self) -> list[Game]:
        return [game for games in self.rounds for game in games]

    @property
    def repeats(self) -> int:
        """The games on those seeds that went just as an earlier one."""
        return (len(self.rounds) - len(self._courses)) * len(self.lineups)

    @property
    def is_repeating(self) -> bool:
        return self._repeats_in_a_row >= _REPEATS_TO_STOP + len(self._courses)

    def scores(self, player: str) -> list[float]:
        """One for each seed."""
        return list(self._scores) if player == self.pair[0] else [1 - score for score in self._scores]

    def evidence(self, player: str) -> list[float]:
        """Only as many as were not repeats. Dropping the repeats themselves would favour whatever is rare."""
        return self.scores(player)[: len(self._courses)]
