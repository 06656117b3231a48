"""How fast matches are played, how few games find the best of 20, and what a tournament of 5,000 costs."""

import math
import os
import random
import shutil
import statistics
import time

from benchmarks.process import RLSUBMIT, compare, ratio
from packager.contest.verdict import best_of
from packager.system.cache import MATCHES
from tests.support import pytorch
from tests.support.commands import passing, write
from tests.support.simulated import by_ratings, games_in, ladder, round_robin, select, swiss

GAMES = 1000
TRIVIAL = """
import random

def agent(observation, configuration):
    return random.choice([column for column in range(7) if not observation.board[column]])
"""
TORCH = """
import torch

network = torch.nn.Sequential(torch.nn.Linear(42, 128), torch.nn.ReLU(), torch.nn.Linear(128, 7))

def agent(observation, configuration):
    with torch.no_grad():
        board = torch.tensor(observation.board, dtype=torch.float32)
        return int(torch.multinomial((network(board) - 99 * board[:7]).softmax(0), 1))
"""
EVALUATE = f"""
import kaggle_environments
kaggle_environments.evaluate("connectx", ["/tmp/one.py", "/tmp/other.py"], num_episodes={GAMES})
"""
TRIES = 200


def speed(scratch, kind, code):
    """The two bots are the same, so that no verdict ends the games early."""
    write(scratch, {"one.py": code, "other.py": code})
    game = ["--environment", "connectx"]
    image = passing("smoke", scratch / "one.py", *game, "--episodes", 1).json["image"]["name"]
    ours = [RLSUBMIT, "compare", "one.py", "other.py", *game, "--games", GAMES, "--jobs", 1]
    script = 'printf %s "$1" | tee /tmp/one.py >/tmp/other.py; python -c "$2"'
    theirs = ["docker", "run", "--rm", "--network=none", "-e", "OMP_NUM_THREADS=1", image, "sh", "-c", script, "sh"]
    ours, baseline = compare(
        ours,
        [*theirs, code, EVALUATE],
        runs=1,
        cwd=scratch,
        before=lambda: shutil.rmtree(MATCHES.folder, ignore_errors=True),
    )
    measured = f"{ours.seconds:.1f} s ({ratio(ours.seconds, baseline.seconds)})"
    name = f"{GAMES:,} games of ConnectX, {kind} bots"
    return name, measured, f"`evaluate`: {baseline.seconds:.1f} s", "1x", ours.seconds <= baseline.seconds


def best_of_20():
    """The round robin is the smallest, by tens of seeds, whose winner is the best as often as our leader is."""
    ratings = ladder(20, 50)
    top, selections = (
        max(ratings, key=ratings.get),
        [select(list(ratings), by_ratings(ratings), n) for n in range(TRIES)],
    )
    ours, found = (
        statistics.fmean(games_in(one.standings) for one in selections),
        sum(one.leader == top for one in selections),
    )
    assert {best_of(one) for one in selections} <= {top, None}
    for seeds in range(10, 200, 10):
        if (also := sum(round_robin(ratings, seeds, n).by_rating()[0] == top for n in range(TRIES))) >= found:
            break
    games = 2 * seeds * math.comb(20, 2)
    measured = f"{ours:,.0f} games ({ratio(ours, games)}), right in {found} of {TRIES}"
    return "The best of 20, each 50 Elo apart", measured, f"round robin: {games:,}, {also}", "0.33x", 3 * ours <= games


def field_of(size):
    dice, started = random.Random(0), time.perf_counter()
    ratings = {str(number): dice.gauss(0, 300) for number in range(size)}
    standings, mean = swiss(ratings, 5, 0), statistics.fmean(ratings.values())
    pairs = list(zip(standings.players, standings.ratings().intervals(), strict=True))
    error = math.sqrt(statistics.fmean((own.mean - ratings[player] + mean) ** 2 for player, own in pairs))
    outside = sum(not own.low < ratings[player] - mean < own.high for player, own in pairs)
    meetings, wanted = len(standings.meetings), size * math.log2(size)
    measured = f"{meetings:,} pairs, {games_in(standings):,} games; ratings off by {error:.0f}, {outside} outside; "
    measured += f"{time.perf_counter() - started:.0f} s"
    baseline = f"round robin: {math.comb(size, 2):,} pairs"
    return f"A simulated tournament of {size:,}", measured, baseline, f"about {wanted:,.0f}", meetings <= 1.2 * wanted


def measure(scratch):
    os.environ["RLSUBMIT_WHEELS"] = str(pytorch.wheels())
    yield speed(scratch, "trivial", TRIVIAL)
    yield speed(scratch, "torch", TORCH)
    yield best_of_20()
    yield field_of(5000)
