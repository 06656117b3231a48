"""Ranks a field in a game of several seats, by a Swiss tournament in which each entry meets about 2 log2(n) others."""

from __future__ import annotations

import math
import statistics
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packager.contest.contest import Contest
from packager.contest.field import open_entry
from packager.contest.games import GameStore
from packager.contest.leaderboard import unranked
from packager.contest.machines import ClusterLost, Machines
from packager.contest.meeting import Meeting
from packager.contest.result import ADMITTED, SCORED, Played, Result
from packager.contest.standings import Standings
from packager.contest.store import Store
from packager.results.errors import MachineError, UsageError, explain
from packager.results.figures import LeaderboardRow, RatedEntry, Record
from packager.system.parallel import Tick, in_parallel
from packager.text.phrases import count

_MOST_LOG_CHARACTERS = 2**14


def rivals_among(entries: int) -> int:
    return math.ceil(2 * math.log2(max(entries, 2)))


class Tournament:
    def __init__(
        self, contest: Contest, store: Store, names: Mapping[str, str], ref: str | None, scratch: Path
    ) -> None:
        """`names` are the admitted entries as they were given, by their identities."""
        self.contest, self.store, self.names, self.ref, self.scratch = contest, store, names, ref, scratch
        self.games = GameStore(store.folder / "games")
        self.standings = Standings(
            sorted(names), contest.seats, contest.settings.contest.seeds, self.games.among(names)
        )
        self.played: set[str] = set()
        """The entries that had a game now."""
        self.failed: dict[tuple[str, str], str] = {}
        """The pairs that could not meet, each with the cause."""
        self._tars: dict[str, Path] = {}
        self._fetching: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def play(self, machines: Machines, progress: Callable[[str], None]) -> None:
        seeds, rivals = len(self.contest.settings.contest.seeds), rivals_among(len(self.names))

        def meet(meeting: Meeting, tick: Tick) -> tuple[Meeting, Played]:
            try:
                return meeting, machines.play(
                    {one: self._tar(one) for one in meeting.pair}, meeting.missing(seeds), tick
                )
            except (UsageError, ClusterLost):
                raise  # Every other pair would meet the same.
            except Exception as error:
                return meeting, Played(Result("machine-failed"), for_the_organiser=explain(error).message)

        def keep(answer: tuple[Meeting, Played]) -> None:
            meeting, played = answer
            for game in played.games:
                self.games.keep(game)
                self.standings.add(game)
            for identity, log in played.logs.items():
                self.store.keep(identity, Played(Result(ADMITTED), log[-_MOST_LOG_CHARACTERS:]))
            if played.for_the_organiser:
                self.failed[meeting.pair] = played.for_the_organiser
            self.played.update(meeting.pair)
            progress(f"score: round {number} of about {min(rivals, len(self.names) - 1)}")

        number, meetings = 0, [one for one in self.standings.meetings if one.missing(seeds)]
        while meetings := meetings or self.standings.swiss_round(rivals, self.failed.keys()):
            number += 1
            in_parallel(meet, meetings, machines.jobs, keep)
            if all(one.pair in self.failed for one in meetings) and len(self.failed) > len(self.names):
                return  # The cause is no single entry.
            meetings = []

    def _tar(self, identity: str) -> Path:
        with self._fetching[identity]:
            if identity not in self._tars:
                (self.scratch / identity).mkdir(exist_ok=True)
                entry = open_entry(self.names[identity], self.ref, self.contest.settings, self.scratch / identity)
                if entry.identity != identity:
                    raise MachineError("An entry changed while the tournament ran.", "Run the command again.")
                self._tars[identity] = entry.fetch_tar()
            return self._tars[identity]

    def board(self, rows: Sequence[LeaderboardRow]) -> list[LeaderboardRow]:
        rated = list(self._rated(rows))
        others = [
            RatedEntry(**vars(row), **vars(Record(None, 0, 0, 0, 0, 0))) for row in rows if row.status != ADMITTED
        ]
        return [
            *sorted(rated, key=lambda row: (row.rank is None, -(row.rating or 0), row.entry)),
            *unranked(list(others)),
        ]

    def _rated(self, rows: Sequence[LeaderboardRow]) -> Iterator[RatedEntry]:
        standings, ratings = self.standings, self.standings.ratings()
        placed = dict(zip(standings.players, zip(ratings.intervals(), ratings.ranks(), strict=True), strict=True))
        for row in (row for row in rows if row.status == ADMITTED):
            identity = str(row.commit)
            (rating, rank), returns = placed[identity], standings.returns_of(identity)
            failures = [one for game in standings.games_of(identity) for one in game.failures_of(identity)[:1]]
            message = (
                f"Lost {count(len(failures), 'game')} by failing. {failures[0].rule}: {failures[0].message}"
                if failures
                else ""
            )
            if not returns and len(self.names) > 1:
                row = replace(row, status="machine-failed", message="None of its games could be played.")
                yield RatedEntry(**vars(row), **vars(standings.record_of(identity, None)))
                continue
            log = self.store.find(identity) or Played(Result(SCORED))
            self.store.write_log(row.entry, Played(Result(SCORED, message), log.log))
            mean = statistics.fmean(returns) if returns else None
            row = replace(
                row,
                status=SCORED,
                rank=rank,
                mean=mean,
                low=rating.low,
                high=rating.high,
                returns=returns,
                message=message,
            )
            yield RatedEntry(**vars(row), **vars(standings.record_of(identity, rating.mean)))
