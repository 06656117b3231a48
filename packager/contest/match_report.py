"""The figures, tables and findings of a comparison by matches."""

from __future__ import annotations

import collections
import statistics
from collections.abc import Iterator, Mapping

from packager.contest.games import Game
from packager.contest.selection import Selection
from packager.contest.standings import Standings
from packager.contest.verdict import best_of, verdict
from packager.results.figures import ComparisonRow, Pair, RatedPlayer
from packager.results.findings import Finding, Severity
from packager.results.outcome import Exhibits, Outcome, Step
from packager.text.phrases import count

_RESULTS = ("won", "drawn", "lost")
_MOST_PAIRS_SHOWN = 10


def show_matches(outcome: Outcome, selection: Selection, names: Mapping[str, str]) -> None:
    """`names` are the players', by their identities."""
    standings, best = selection.standings, best_of(selection)
    rows = list(_rows(selection, names))
    pairs = outcome.figures.pairs = list(_pairs(standings, names))
    outcome.figures.comparison, outcome.figures.best = list[ComparisonRow](rows), best and names[best]
    outcome.table = [("name", "rating", "95% interval", "games", *_RESULTS, "failed")]
    for row in sorted(rows, key=lambda row: -(row.rating or 0)):
        counts = (f"{number:,}" for number in (row.games, row.wins, row.draws, row.losses, row.failures))
        outcome.table.append((row.name, f"{row.rating:+.0f}", f"{row.low:+.0f} to {row.high:+.0f}", *counts))
    for pair in sorted(pairs, key=lambda pair: -pair.games)[:_MOST_PAIRS_SHOWN]:
        results = f"{pair.wins} won, {pair.draws} drawn, {pair.losses} lost"
        outcome.steps.append(Step("pair", f"{' against '.join(pair.players)}: {results}"))
    outcome.notes += _repeats(selection, names)
    outcome.add(*_failures(selection, names))
    tables = {
        "Ratings": outcome.table,
        "Pairs": _table_of_pairs(standings, names),
        "By seat": _by_seat(standings, names),
    }
    outcome.exhibits, outcome.headline = Exhibits(tables=tables), verdict(selection, names)


def _rows(selection: Selection, names: Mapping[str, str]) -> Iterator[RatedPlayer]:
    standings = selection.standings
    for player, rating in zip(standings.players, standings.ratings().intervals(), strict=True):
        returns, record = standings.returns_of(player), standings.record_of(player, rating.mean)
        mean, is_worse = (
            statistics.fmean(returns) if returns else None,
            player != selection.leader and selection.is_behind(player),
        )
        yield RatedPlayer(names[player], mean, rating.low, rating.high, returns, is_worse, **vars(record))


def _counted(games: list[Game], player: str) -> list[int]:
    results = collections.Counter(game.result(player) for game in games)
    return [results[name] for name in _RESULTS]


def _pairs(standings: Standings, names: Mapping[str, str]) -> Iterator[Pair]:
    place = {player: number for number, player in enumerate(standings.by_rating())}
    for meeting in standings.meetings:
        one, other = sorted(meeting.pair, key=place.__getitem__)
        wins, draws, losses = _counted(meeting.games, one)
        yield Pair([names[one], names[other]], len(meeting.games), wins, draws, losses, meeting.repeats)


def _table_of_pairs(standings: Standings, names: Mapping[str, str]) -> list[tuple[str, ...]]:
    order = standings.by_rating()
    table = [("score of the row, against", *(names[player] for player in order))]
    for player in order:
        cells = {
            rival: f"{statistics.fmean(meeting.scores(player)):.0%} of {len(meeting.games):,}"
            for rival, meeting in standings.rivals_of(player).items()
        }
        table.append((names[player], *(cells.get(rival, "") for rival in order)))
    return table


def _by_seat(standings: Standings, names: Mapping[str, str]) -> list[tuple[str, ...]]:
    table = [("won, drawn, lost", *(f"seat {seat + 1}" for seat in range(standings.seats)))]
    for player in standings.by_rating():
        games = standings.games_of(player)
        by_seat = ([game for game in games if game.lineup[seat] == player] for seat in range(standings.seats))
        table.append((names[player], *(", ".join(map(str, _counted(own, player))) for own in by_seat)))
    return table


def _repeats(selection: Selection, names: Mapping[str, str]) -> Iterator[str]:
    for meeting in selection.standings.meetings:
        if 2 * meeting.repeats >= len(meeting.games):
            different = count(len(meeting.games) - meeting.repeats, "different game")
            who = " and ".join(names[player] for player in meeting.pair)
            yield f"{who} repeat the same games: {different} in {len(meeting.games):,}. The repeats are no evidence."
    for rival, one in selection.challenges.items():
        if one.through:
            yield f"So {names[selection.leader]} and {names[rival]} were measured against {names[one.through]}."


def _failures(selection: Selection, names: Mapping[str, str]) -> Iterator[Finding]:
    """They are errors only where no version has got through a single game."""
    standings = selection.standings
    games = {player: standings.games_of(player) for player in standings.players}
    is_hopeless = all(game.failures for one in selection.versions for game in games[one])
    is_hopeless &= all(any(game.failures_of(one) for game in games[one]) for one in selection.versions)
    for player, own in games.items():
        by_rule = collections.defaultdict(list)
        for game in own:
            for failure in game.failures_of(player)[:1]:
                by_rule[failure.rule].append((game, failure))
        for rule, ((game, first), *others) in by_rule.items():
            message = f"{names[player]}: lost {len(others) + 1:,} of its {count(len(own), 'game')} this way, "
            message += f"first in seat {first.seat + 1} with seed {game.seed}.\n{first.message}"
            severity: Severity = "error" if is_hopeless else "warning"
            yield Finding(rule, None, message, "Mend that. Each of those games counts as a loss.", severity)
