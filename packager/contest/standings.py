"""What the games so far say of a field of players, and who should meet to place a new one."""

from __future__ import annotations

import collections
import random
import statistics
from collections.abc import Iterable, Iterator, Sequence, Set

from packager.contest.games import Game
from packager.contest.meeting import Meeting
from packager.results.figures import Record
from packager.stats.ratings import Ratings


class Standings:
    def __init__(self, players: Sequence[str], seats: int, seeds: Sequence[int], games: Iterable[Game] = ()) -> None:
        self.players, self.seats, self.seeds = list(players), seats, seeds
        self._meetings: dict[str, dict[str, Meeting]] = {player: {} for player in players}
        for game in games:
            self.add(game)

    def meeting(self, one: str, other: str) -> Meeting:
        if other not in self._meetings[one]:
            pair = (min(one, other), max(one, other))
            self._meetings[one][other] = self._meetings[other][one] = Meeting(
                pair, self.seats, self.seeds, len(self.players)
            )
        return self._meetings[one][other]

    def add(self, game: Game) -> None:
        self.meeting(*set(game.lineup)).add(game)

    def rivals_of(self, player: str) -> dict[str, Meeting]:
        return {rival: meeting for rival, meeting in self._meetings[player].items() if meeting.rounds}

    @property
    def meetings(self) -> list[Meeting]:
        return [one for player in self.players for one in self.rivals_of(player).values() if one.pair[0] == player]

    def games_of(self, player: str) -> list[Game]:
        return [game for meeting in self.rivals_of(player).values() for game in meeting.games]

    def ratings(self) -> Ratings:
        """In the order of `players`."""
        place = {player: number for number, player in enumerate(self.players)}
        scores = {(place[one.pair[0]], place[one.pair[1]]): one.evidence(one.pair[0]) for one in self.meetings}
        return Ratings(len(self.players), scores)

    def by_rating(self) -> list[str]:
        """The best first. Of equals, the one that was named first."""
        rating = dict(zip(self.players, self.ratings().values, strict=True))
        return sorted(self.players, key=lambda player: -round(rating[player], 3))

    def returns_of(self, player: str) -> list[float]:
        return [statistics.fmean(game.rewards_of(player)) for game in self.games_of(player)]

    def record_of(self, player: str, rating: float | None) -> Record:
        games = self.games_of(player)
        results = collections.Counter(game.result(player) for game in games)
        failures = sum(bool(game.failures_of(player)) for game in games)
        return Record(rating, len(games), results["won"], results["drawn"], results["lost"], failures)

    def swiss_round(self, rivals: int, barred: Set[tuple[str, str]] = frozenset()) -> list[Meeting]:
        """Each player who has met fewer than so many meets the nearest in rating that it has not. None plays twice.

        Every other round is drawn by lot. Ratings from neighbours alone come out stretched, beyond their intervals.
        """
        wanted = min(rivals, len(self.players) - 1)
        lacking = {player for player in self.players if len(self.rivals_of(player)) < wanted}
        if not lacking:
            return []
        turn = statistics.median_high(len(self.rivals_of(player)) for player in lacking)
        order = self.by_rating() if turn % 2 else random.Random(turn).sample(self.players, len(self.players))
        meetings, busy = [], set[str]()
        for place, player in enumerate(order):
            if player in lacking and player not in busy:
                met = self.rivals_of(player)
                free = (one for one in _outwards(order, place) if one not in busy and one not in met)
                rival = next((one for one in free if (min(one, player), max(one, player)) not in barred), None)
                if rival:
                    busy |= {player, rival}
                    meetings.append(self.meeting(player, rival))
        return meetings


def _outwards(order: Sequence[str], place: int) -> Iterator[str]:
    for distance in range(1, len(order)):
        yield from (order[at] for at in (place + distance, place - distance) if 0 <= at < len(order))
