"""Replays of matches, which the referee makes from their stored moves."""

from __future__ import annotations

import re

from packager.contest.games import Game
from packager.contest.hall import Hall
from packager.contest.selection import Selection
from packager.results.figures import Replay
from packager.results.outcome import Outcome

_MOST_LOSSES_SHOWN = 10
_STATUSES = {"timed-out": "TIMEOUT", "slow-action": "TIMEOUT", "invalid-action": "INVALID"}


def save_replays(outcome: Outcome, hall: Hall, selection: Selection, names: dict[str, str]) -> None:
    """The leader's failures come first, and then its other losses."""
    leader, save = selection.leader, outcome.save_replay or outcome.save_loss
    if not save:
        return

    def order(game: Game) -> tuple[bool, bool]:
        return not game.failures_of(leader), leader not in game.lineup or game.result(leader) != "lost"

    games = sorted((game for meeting in selection.standings.meetings for game in meeting.games), key=order)
    if not outcome.save_replay:
        games = [game for game in games if not order(game)[1]][:_MOST_LOSSES_SHOWN]
    numbers, outcome.figures.replays = {player: number for number, player in enumerate(names, 1)}, []
    for game in (game for game in games if game.moves):
        outcome.progress(f"compare: replay {len(outcome.figures.replays) + 1} of {len(games)}")
        players = [names[player] for player in game.lineup]
        stem = re.sub(r"\W+", "-", str(hall.settings.archive.game)) + f"-seed-{game.seed}-players-"
        stem += "-".join(str(numbers[player]) for player in game.lineup)
        files = [str(save(stem + ending, content)) for ending, content in sorted(hall.replay(game, players).items())]
        ours = leader if leader in game.lineup else game.lineup[0]
        status = next((_STATUSES.get(one.rule, "ERROR") for one in game.failures_of(ours)), "DONE")
        seat = game.lineup.index(ours) + 1
        outcome.figures.replays.append(Replay(game.seed, len(players), seat, status, game.result(ours), files, players))
