"""Plays an unpacked archive in the real `kaggle-environments`, or puts recorded observations to it again."""

import functools
import importlib
import json
import os
import tempfile
import time
from typing import Any, Dict, List

from ..loader.game import _seats_of
from .evidence import JOB, announce, emit
from .readers import watch_readers
from .seat import Seat
from .seeds import mixed_seed, reseed
from .start import Trigger
from .values import decode

_OURS, _THEIRS = (os.path.abspath(os.path.join(folder, "main.py")) for folder in ("agent", "opponent"))
_MOST_CALLS = 100  # That are recorded of one game.


class _Contestant:
    """Stands in the game for a seat, and keeps its figures."""

    def __init__(self, path: str, seed: int) -> None:
        self.seat, self.seed, self.is_ours = Seat(path, JOB["arena"]), seed, path == _OURS
        self.calls: List[Dict[str, Any]] = []
        self.seconds: List[float] = []
        self.first: Dict[str, Any] = {}
        self.last: Dict[str, Any] = {}

    def act(self, observation: Any, configuration: Any) -> Any:
        call = json.loads(json.dumps({"observation": observation, "configuration": configuration}))
        call["seed"], started = mixed_seed(self.seed, len(self.seconds)), time.perf_counter()
        self.last = self.seat.ask(call, configuration.actTimeout + observation.remainingOverageTime + 0.1)
        self.seconds.append(time.perf_counter() - started)
        self.first = self.first or self.last
        if "action" not in self.last:
            raise RuntimeError("The seat gave no action.")
        if len(self.calls) < _MOST_CALLS:
            self.calls.append(dict(call, seconds=self.seconds[-1]))
        return self.last["action"]

    def figures(self, seat: int, game: Any) -> Dict[str, Any]:
        # At the end, some games mark every seat as done.
        statuses = [step[seat].status for step in game.steps]
        status = next((one for one in statuses if one in ("ERROR", "INVALID", "TIMEOUT")), statuses[-1])
        if "shown" in self.last and "action" not in self.last:
            status = "INVALID"
        return {
            "is_ours": self.is_ours,
            "status": status,
            "steps": len(self.seconds),
            "error": self.last.get("error"),
            "last_action": self.last.get("shown"),
            "displaced_by": self.first.get("displaced_by"),
            "load_seconds": self.first.get("load_seconds"),
            "slowest_action": max(self.seconds[1:], default=0),
            "overage": sum(max(0, seconds - game.configuration.actTimeout) for seconds in self.seconds),
            "bank": game.steps[0][seat].observation.remainingOverageTime,
            "peak": self.last.get("peak", 0),
            "calls": self.calls if self.is_ours else [],
        }


def _play_game(name: str, players: List[str], seed: int, seat: Any) -> bool:
    """Returns whether our seats all ended well. `seat` is ours, or None where all are."""
    import kaggle_environments

    reseed(seed)
    game = kaggle_environments.make(name)
    if "seed" in game.configuration:
        game.configuration.seed = seed
    seated = {
        at: _Contestant(path, mixed_seed(seed, at)) for at, path in enumerate(players) if path in (_OURS, _THEIRS)
    }
    try:
        # The loader counts a bound method's `self` as a parameter, and a partial function has none to count.
        game.run([functools.partial(seated[at].act) if at in seated else one for at, one in enumerate(players)])
    finally:
        for contestant in seated.values():
            contestant.seat.leave()
    seats = [contestant.figures(at, game) for at, contestant in seated.items()]
    rewards = [state.reward for state in game.state]
    emit("game", seat=seat, rewards=rewards, seats=seats, is_against_random="random" in players)
    return all(one["status"] == "DONE" for one in seats if one["is_ours"])


def _play_games(orders: Dict[str, Any]) -> None:
    import kaggle_environments

    try:
        game = kaggle_environments.make(orders["game"])
    except kaggle_environments.errors.InvalidArgument:
        emit("unknown", what="game", known=sorted(kaggle_environments.environments))
        return
    opponent = orders["opponent"] or ("random" if "random" in game.agents else next(iter(game.agents), _OURS))
    if os.path.exists(_THEIRS):
        opponent = _THEIRS
    elif opponent != _OURS and opponent not in game.agents:
        emit("unknown", what="opponent", known=sorted(game.agents))
        return
    seats = _seats_of(game)
    if orders["validate"] and not _play_game(orders["game"], [_OURS] * seats, orders["seed"], None):
        return
    for number in range(-(-orders["games"] // seats) * seats):  # As many from each seat.
        players = [_OURS if at == number % seats else opponent for at in range(seats)]
        if not _play_game(orders["game"], players, orders["seed"] + 1 + number, number % seats):
            return


def _replay(orders: Dict[str, Any]) -> None:
    """The calls go to a new seat for each variant."""
    deadline = time.monotonic() + orders["seconds"]
    for number, variant in enumerate(orders["variants"]):
        if number >= orders["at_least"] and time.monotonic() > deadline:
            return
        answers: List[Any] = []
        seat, answer = Seat(_OURS, dict(orders, **variant)), {}
        for call in orders["calls"]:
            if "encoded" in call:
                call = dict(call, observation=json.loads(json.dumps(decode(call["encoded"]))))
            # The first call loads the agent, so it keeps its seed.
            answer = seat.ask(dict(call, seed=call["seed"] + variant["offset"] * bool(answers)), orders["patience"])
            if "numbers" not in answer:
                break
            answers.append(answer["numbers"])
        seat.leave()
        emit("variant", numbers=answers, **{key: answer[key] for key in ("caught", "arrays_altered") if key in answer})


def main() -> None:
    Trigger.is_armed = False  # A game may use Gymnasium itself. A seat's loader still starts the probe.
    announce()
    os.chdir(tempfile.mkdtemp())  # On Kaggle, the working folder does not lead to the archive.
    importlib.import_module("kaggle_environments")
    watch_readers()
    (_replay if "calls" in JOB["arena"] else _play_games)(JOB["arena"])
    emit("arena-done")
