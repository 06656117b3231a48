"""Matches between players of known ratings, with dice in place of a game."""

import itertools
import random

from packager.contest.games import Game
from packager.contest.selection import Selection
from packager.contest.standings import Standings
from packager.contest.tournament import rivals_among


def by_ratings(ratings):
    """The chance that one player beats another."""
    return lambda one, other: 1 / (1 + 10 ** ((ratings[other] - ratings[one]) / 400))


def ladder(size, step):
    """Ratings whose mean is 0. The names say nothing of them."""
    names = [f"bot {number}" for number in random.Random(size).sample(range(size), size)]
    return {name: step * ((size - 1) / 2 - place) for place, name in enumerate(names)}


def play(standings, fixtures, chance_of, dice):
    for one in fixtures:
        rewards = [1, -1] if dice.random() < chance_of(*one.lineup) else [-1, 1]
        standings.add(Game(one.lineup, one.seed, one.number, one.field, rewards, course=str(one.seed)))


def games_in(standings):
    return sum(len(meeting.games) for meeting in standings.meetings)


def select(players, chance_of, seed, *, most=None, stored=()):
    """As `compare` does."""
    standings, dice = Standings(sorted(players), 2, range(10**6), stored), random.Random(seed)
    while True:
        selection = Selection(standings, players)
        wanted = selection.next_games(stops_when_close=most is None)
        if not wanted or (most and games_in(standings) >= most):
            return selection
        play(standings, itertools.chain(*wanted), chance_of, dice)


def round_robin(ratings, seeds, seed):
    standings, dice = Standings(sorted(ratings), 2, range(seeds)), random.Random(seed)
    for pair in itertools.combinations(ratings, 2):
        play(standings, standings.meeting(*pair).missing(seeds), by_ratings(ratings), dice)
    return standings


def swiss(ratings, seeds, seed):
    """As `score` does."""
    standings, dice = Standings(sorted(ratings), 2, range(seeds)), random.Random(seed)
    while meetings := standings.swiss_round(rivals_among(len(ratings))):
        for meeting in meetings:
            play(standings, meeting.missing(seeds), by_ratings(ratings), dice)
    return standings
