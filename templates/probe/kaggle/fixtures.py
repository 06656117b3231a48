"""The referee: shows that a Kaggle game runs, and then seats an archive at it, with each number of seats."""

import itertools
import json
import math
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Dict, Iterator, List, NamedTuple, Optional

from ..contest.games import Refusal
from ..contest.seat_server import Seat, SeatServer
from ..evidence import emit, emit_file
from ..seeds import mixed_seed
from ..values import packed
from .opening import (
    RANDOM_AGENTS,
    among_built_ins,
    contested_among,
    numbers_of_seats,
    open_game,
    require_running,
)
from .players import Archive, BuiltIn, Player
from .replays import replay_of
from .table import GameFailed, Table

OURS, THEIRS = (os.path.abspath(os.path.join(folder, "main.py")) for folder in ("agent", "opponent"))
_STEPS_IF_NOT_CONTESTED = 20


class _Fixture(NamedTuple):
    seats: int
    position: Optional[int]  # Ours. None where all are.
    is_contested: bool = True


def _choose_opponent(orders: Dict[str, Any]) -> None:
    orders["opponent"] = THEIRS if os.path.exists(THEIRS) else orders["opponent"] or orders["built_in"]
    if orders["opponent"] not in (THEIRS, *orders["agents"]):
        raise Refusal({"what": "opponent", "name": orders["opponent"], "known": orders["agents"]})


def _fixtures(orders: Dict[str, Any], pool: ThreadPoolExecutor) -> List[_Fixture]:
    """A game against itself for each number of seats, and then games against the opponent, from each seat in turn."""
    allowed, running, causes = numbers_of_seats(orders), [], {}
    contested = contested_among(allowed, orders)
    for seats in allowed if orders["plan"] in ("test", "more") else contested:
        try:
            require_running(orders, seats, pool)
            running.append(seats)
        except GameFailed as failure:
            causes[seats] = str(failure)
    if not set(running) & set(contested):
        raise GameFailed(causes[contested[0]])
    emit("game-runs", unplayable=list(causes))
    contested = [one for one in contested if one in running]
    one_round = [_Fixture(seats, position) for seats in contested for position in range(seats)]
    is_in_rounds = orders["plan"] in ("test", "more")
    games = math.ceil(orders["games"] / len(one_round)) * len(one_round) if is_in_rounds else orders["games"]
    matches = list(itertools.islice(itertools.cycle(one_round), games))
    if orders["plan"] != "test":
        return matches
    others = [_Fixture(seats, None, False) for seats in running if seats not in contested]
    return [*(_Fixture(seats, None) for seats in contested), *matches, *others]


def _cores() -> List[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


def _shares_of_cores(cpus: Optional[float]) -> Iterator[List[int]]:
    """The cores for each seat in turn. None where a seat may have them all."""
    cores = _cores()
    each = math.ceil(cpus) if cpus and cpus < len(cores) else 0
    in_turn = itertools.islice(itertools.cycle(cores), random.SystemRandom().randrange(len(cores)), None)
    while True:
        yield list(itertools.islice(in_turn, each))


def _seated(orders: Dict[str, Any], server: SeatServer, table: Table, fixture: _Fixture) -> Iterator[Player]:
    for position, cores in zip(range(fixture.seats), _shares_of_cores(orders["cpus"])):
        name = OURS if fixture.position in (None, position) else orders["opponent"]
        if name not in (OURS, THEIRS):
            yield BuiltIn(name, table.game, position)
            continue
        seat = Seat(server, {"path": name, "memory": orders["memory"], "cores": cores})
        is_recorded = name == OURS and fixture.is_contested and (fixture.position is not None or position == 0)
        yield Archive(seat, table.game, mixed_seed(table.seed, position), is_ours=name == OURS, is_recorded=is_recorded)


def _play(table: Table, pool: ThreadPoolExecutor) -> None:
    shown_at = 0.0
    try:
        while not table.is_over:
            if time.monotonic() > shown_at + 1:
                emit("turn", step=table.step_number, most=table.game.configuration.episodeSteps)
                shown_at = time.monotonic()
            table.step(pool)
    finally:
        for player in table.players:
            player.leave()


def _report(orders: Dict[str, Any], table: Table, fixture: _Fixture) -> None:
    game = table.game
    if orders["replays"] == "all" or (orders["replays"] and any(one.failure for one in table.players if one.is_ours)):
        names = ["yours" if one.is_ours else "the opponent" for one in table.players]
        for ending, content in replay_of(game, names).items():
            emit_file(ending, content)
    emit(
        "game",
        seed=table.seed,
        position=fixture.position,
        is_contested=fixture.is_contested,
        is_against_random=fixture.position is not None and orders["opponent"] in RANDOM_AGENTS,
        rewards=[state.reward for state in game.state],
        seats=[one.figures() for one in table.players],
        steps=table.step_number,
        is_cut_short=len(game.steps) + 1 >= (table.most_steps or math.inf),
        seconds=table.seconds,
        run_timeout=game.configuration.runTimeout,
        act_timeout=game.configuration.actTimeout,
    )


def _play_fixtures(orders: Dict[str, Any], server: SeatServer, pool: ThreadPoolExecutor) -> None:
    fixtures = _fixtures(orders, pool)
    emit("fixtures", count=len(fixtures))
    for number, fixture in enumerate(fixtures):
        most_steps = (
            orders["max_steps"] if fixture.is_contested else min(_STEPS_IF_NOT_CONTESTED, orders["max_steps"] or 99)
        )
        table = Table(orders, fixture.seats, orders["seed"] + number, most_steps)
        table.players = list(_seated(orders, server, table, fixture))
        _play(table, pool)
        _report(orders, table, fixture)
        if fixture.is_contested and (table.is_out_of_time or any(one.failure for one in table.players if one.is_ours)):
            return


def _record_observations(orders: Dict[str, Any], pool: ThreadPoolExecutor) -> None:
    """Those of one seat of each game between built-in agents."""
    fixtures, total = itertools.cycle(_fixtures(orders, pool)), 0
    for seed, fixture in enumerate(fixtures):
        table = among_built_ins(orders, fixture.seats, seed)
        calls: List[str] = []
        while not table.is_over and total + len(calls) < orders["observations"]:
            if fixture.position is not None and fixture.position in table.acting:
                observation = table.observation(fixture.position)
                calls.append(json.dumps({"observation": observation, "configuration": table.game.configuration}))
            table.step(pool)
        emit("observations", data=packed(calls))
        total += max(len(calls), 1)
        if total >= orders["observations"]:
            return


def play_games(orders: Dict[str, Any], server: SeatServer) -> None:
    try:
        open_game(orders)
        _choose_opponent(orders)
        with ThreadPoolExecutor(len(_cores()) if orders["at_once"] else 1) as pool:
            if "observations" in orders:
                _record_observations(orders, pool)
            else:
                _play_fixtures(orders, server, pool)
    except Refusal as refusal:
        emit("refused", **refusal.args[0])
    except GameFailed as failure:
        emit("game-failed", cause=str(failure))
