"""Finds the best of some versions in few games: the leader plays each rival until their pair is settled."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from packager.contest.games import Fixture
from packager.contest.meeting import Meeting
from packager.contest.standings import Standings
from packager.stats.sequential import Duel

_FIRST_RIVALS = 4
"""Each player meets so many, on one seed, before the leader's games begin."""
_MOST_SEEDS_AT_ONCE = 64


@dataclass(frozen=True)
class Challenge:
    """One player against a rival."""

    duel: Duel
    meetings: Sequence[Meeting]
    """Those whose further games would say more. None if only repeats are left."""
    through: str | None = None
    """If the two repeat the same games: a third player, against whom each is measured."""


def challenge(standings: Standings, player: str, rival: str) -> Challenge:
    direct = standings.meeting(player, rival)
    duel = Duel(direct.evidence(player), direct.field)
    if not direct.is_repeating or duel.is_won or duel.is_lost:
        return Challenge(duel, [direct])
    for third in (one for one in standings.players if one not in (player, rival)):
        ours, theirs = standings.meeting(player, third), standings.meeting(rival, third)
        if not (ours.is_repeating or theirs.is_repeating):
            pairs = zip(ours.evidence(player), theirs.evidence(rival), strict=False)
            duel = Duel([(1 + one - other) / 2 for one, other in pairs], max(ours.field, theirs.field))
            fewest = min(len(ours.rounds), len(theirs.rounds))
            return Challenge(duel, [one for one in (ours, theirs) if len(one.rounds) == fewest], third)
    return Challenge(duel, [])


class Selection:
    """As the standings are now. `versions` are the players that could be submitted."""

    def __init__(self, standings: Standings, versions: Collection[str]) -> None:
        self.standings, self.versions = standings, versions
        order = standings.by_rating()
        candidates = [player for player in order if player in versions]
        self.leader = next((one for one in candidates if not self._is_beaten(one)), candidates[0])
        self.challenges = {one: challenge(standings, self.leader, one) for one in order if one != self.leader}

    def _is_beaten(self, player: str) -> bool:
        rivals = (rival for rival in self.standings.rivals_of(player) if rival in self.versions)
        return any(challenge(self.standings, player, rival).duel.is_lost for rival in rivals)

    def is_behind(self, rival: str) -> bool:
        """Whether the leader beats it, or one does who is as good as the leader."""
        equals = [one for one, own in self.challenges.items() if own.duel.is_close and not own.duel.is_won]
        return self.challenges[rival].duel.is_won or any(
            challenge(self.standings, one, rival).duel.is_won for one in equals if one != rival
        )

    def next_games(self, *, stops_when_close: bool, at_least: int = 1) -> list[list[Fixture]]:
        """For each seed of each pair, the games that it lacks. None once all is settled."""
        if first := self.standings.swiss_round(_FIRST_RIVALS):
            return [meeting.missing(1) for meeting in first]
        open_ones = {
            rival: one
            for rival, one in self.challenges.items()
            if one.meetings
            and not (self.is_behind(rival) or one.duel.is_lost or (stops_when_close and one.duel.is_close))
        }
        # The built-in agents wait, since they have no say in which version to submit.
        unsettled = [one for rival, one in open_ones.items() if rival in self.versions] or list(open_ones.values())
        seeds: dict[Meeting, int] = {}
        for one in unsettled:
            for meeting in one.meetings:
                # They start few, since the leader may yet change, and since the games may turn out to be repeats.
                most = min(max(len(meeting.rounds), 1), _MOST_SEEDS_AT_ONCE)
                worth_an_order = max(len(meeting.rounds) // 5, math.ceil(at_least / len(unsettled)))
                seeds[meeting] = max(one.duel.seeds_without_a_verdict(most), min(worth_an_order, _MOST_SEEDS_AT_ONCE))
        wanted = [(meeting.missing(count), len(meeting.rounds)) for meeting, count in seeds.items()]
        turns = range(max(seeds.values(), default=0))
        by_turn = ([one for one in games if one.number == first + turn] for turn in turns for games, first in wanted)
        return [games for games in by_turn if games]
