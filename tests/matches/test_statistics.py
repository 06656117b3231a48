"""Seeded simulations of the rules that `compare` and `score` follow."""

import random
import statistics

import pytest

from packager.contest.games import Failure, Game, GameStore
from packager.contest.selection import Selection
from packager.contest.standings import Standings
from packager.contest.verdict import best_of, verdict
from packager.stats.sequential import Duel
from tests.support.simulated import by_ratings, games_in, ladder, play, select, swiss

NAMES = {name: name for name in "abc"}


def winning(share):
    return lambda one, other: share if one == "a" else 1 - share


def holds_all(standings, ratings):
    pairs = zip(standings.players, standings.ratings().intervals(), strict=True)
    return all(own.low < ratings[player] < own.high for player, own in pairs)


@pytest.mark.slow
def test_equal_bots_are_seldom_told_apart():
    assert statistics.fmean(bool(best_of(select("ab", winning(0.5), seed))) for seed in range(200)) <= 0.05


@pytest.mark.parametrize("outcomes", [(0, 0.5, 0.5, 1), (0, 1), (0.5,) * 18 + (0, 1), (0, 0.75, 0.75)])
def test_nor_however_long_they_play_and_whatever_their_scores_are_like(outcomes):
    dice = random.Random(0)
    duels = (Duel(dice.choices(outcomes, k=1500)) for _ in range(400))
    assert statistics.fmean(duel.is_won or duel.is_lost for duel in duels) <= 0.05


@pytest.mark.slow
def test_a_bot_that_wins_65_in_100_is_found_in_120_games():
    selections = [select("ab", winning(0.65), seed) for seed in range(200)]
    assert statistics.fmean(games_in(one.standings) for one in selections) <= 120
    assert statistics.fmean(best_of(one) == "a" for one in selections) >= 0.95


@pytest.mark.slow
def test_the_ratings_of_20_bots_lie_within_their_intervals():
    """All 20 at once, in 95 comparisons of 100. The bound allows for 30 tries."""
    ratings = ladder(20, 100)
    selections = [select(list(ratings), by_ratings(ratings), seed) for seed in range(30)]
    assert sum(holds_all(one.standings, ratings) for one in selections) >= 27
    assert {best_of(one) for one in selections} <= {max(ratings, key=ratings.get), None}


@pytest.mark.slow
def test_a_tournament_costs_n_log_n_and_its_intervals_hold():
    ratings = ladder(64, 12)
    fields = [swiss(ratings, 5, seed) for seed in range(20)]
    assert sum(holds_all(one, ratings) for one in fields) >= 18
    assert games_in(fields[0]) / 10 == pytest.approx(64 * 6, rel=0.1)
    assert sum(set(swiss(dict.fromkeys("abcdefgh", 0), 5, seed).ratings().ranks()) == {1} for seed in range(100)) >= 93


@pytest.mark.parametrize("rating", [-300, 600])
def test_a_new_version_plays_only_its_own_games(rating):
    ratings = {"a": 200, "b": 0, "c": rating}
    before = select("ab", by_ratings(ratings), 0).standings.meeting("a", "b").games
    after = select("abc", by_ratings(ratings), 1, stored=before)
    assert after.standings.meeting("a", "b").games == before and best_of(after) == max(ratings, key=ratings.get)


def test_the_versions_are_settled_before_a_built_in_agent():
    standings = Standings("abc", 2, range(99))
    for pair in ("ab", "ac", "bc"):
        play(standings, standings.meeting(*pair).missing(1), lambda *_: 1, random.Random(0))
    wanted = Selection(standings, "ab").next_games(stops_when_close=True)
    assert {frozenset(one.lineup) for fixtures in wanted for one in fixtures} == {frozenset("ab")}


def test_a_circle_of_winners_has_no_best():
    selection = select("abc", lambda one, other: 0.9 if one + other in "abca" else 0.1, 0)
    assert best_of(selection) is None and verdict(selection, NAMES).startswith("No version beats all the others.")


def test_the_games_that_are_asked_for_would_about_do():
    """For those comparisons in which the lead so far is near the true one."""
    early = [select("ab", winning(0.6), seed, most=60) for seed in range(40)]
    typical = [one.challenges["b"].duel for one in early if one.leader == "a" and not best_of(one)]
    needed = [2 * duel.seeds_needed for duel in typical if abs(statistics.fmean(duel.scores) - 0.6) < 0.03]
    assert 100 < statistics.median(needed) < 300


def played_out(players, outcome):
    """`outcome` gives a fixture's rewards and course."""
    standings = Standings(players, 2, range(10**6))
    while wanted := (selection := Selection(standings, "ab")).next_games(stops_when_close=True):
        for one in (one for fixtures in wanted for one in fixtures):
            rewards, course = outcome(one)
            standings.add(Game(one.lineup, one.seed, one.number, one.field, rewards, course=course))
    return selection


def test_repeats_are_no_evidence_and_a_third_player_decides():
    dice = random.Random(0)

    def outcome(fixture):
        if "c" not in fixture.lineup:
            return [player == "a" for player in fixture.lineup], "the same"
        is_won = dice.random() < (0.95 if "a" in fixture.lineup else 0.5)
        return [(player != "c") == is_won for player in fixture.lineup], str(fixture.seed)

    alone = played_out("ab", outcome)
    assert games_in(alone.standings) == 16 and "They repeat the same games" in verdict(alone, NAMES)
    assert alone.standings.ratings().ranks() == [1, 1]
    assert verdict(played_out("abc", outcome), NAMES).startswith("Submit a:")


@pytest.mark.parametrize(
    ("lineup", "rewards", "failed", "score", "result"),
    [
        ("aabb", [4, 1, 2, 3], [], 0.5, "drawn"),
        ("abba", [4, 1, 2, 2], [], 0.875, "won"),
        ("aabb", [9, 9, 0, 0], [1], 0, "lost"),
        ("ab", [0, 9], [1], 1, "won"),
        ("ab", [9, 0], [0, 1], 0.5, "lost"),
    ],
)
def test_a_games_score(lineup, rewards, failed, score, result):
    game = Game(tuple(lineup), 0, 0, 2, rewards, [Failure(seat, "agent-crashed", "") for seat in failed])
    assert (game.score("a"), game.score("b"), game.result("a")) == (score, 1 - score, result)


@pytest.mark.parametrize("seats", [2, 3, 4, 5, 8])
def test_no_seat_favours_either_player(seats):
    standings = Standings("ab", seats, [0])
    for one in standings.meeting("a", "b").missing(1):
        standings.add(Game(one.lineup, 0, 0, 2, random.Random(0).sample(range(seats), seats)))
    assert standings.meeting("a", "b").scores("a") == pytest.approx([0.5])


def test_a_game_that_a_kill_cut_short_costs_no_other(tmp_path):
    store, games = GameStore(tmp_path), [Game(("a", "b"), seed, seed, 2, [1, 0]) for seed in range(3)]
    store.keep(games[0])
    store.keep(games[1])
    (path,) = tmp_path.glob("*.jsonl")
    path.write_bytes(path.read_bytes()[:-5])
    store.keep(games[2])
    assert list(store.among("abc")) == [games[0], games[2]] and not list(store.among("ac"))
