"""Matches in a game of PettingZoo's."""

import contextlib
import json
import math
import os
import sys
import zlib
from typing import Any, Dict, List

from ...loader.turns import _has_agents, _Turns
from ..kaggle.opening import Refusal
from ..random_play import random_turn
from ..seeds import reseed
from ..values import decode, encode
from .contestant import entered
from .entrant import Entrant, Fault
from .one_seat import make_game
from .seat_server import Seat


def _read(text: str) -> Any:
    with contextlib.suppress(ValueError):
        return json.loads(text.lower() if text in ("True", "False") else text)
    return text


class Games:
    built_in = ("random",)

    def __init__(self, orders: Dict[str, Any]) -> None:
        sys.path.insert(0, os.getcwd())
        runtime = entered(*orders["homes"]) if orders.get("homes") else None
        with getattr(runtime, "_as_in_training", contextlib.ExitStack)():
            game = make_game(orders["game"], {key: _read(text) for key, text in orders["configuration"].items()})
        if not _has_agents(game) or len(game.possible_agents) < 2:
            raise Refusal({"what": "one-seat", "name": orders["game"]})
        self.orders, self.turns, self.seats = orders, _Turns(game), len(game.possible_agents)
        if orders["seats"] not in (None, self.seats):
            raise Refusal({"what": "seats", "name": str(orders["seats"]), "known": [str(self.seats)]})
        encode(self.reset(0))  # What cannot be sent shows before any player is started.

    def reset(self, seed: int) -> Any:
        reseed(seed)
        return self.turns.reset(seed)[0]

    def play(self, seed: int, seats: List[Any], seeds: List[int]) -> Dict[str, Any]:
        turns, observation = self.turns, self.reset(seed)
        entrants = [Entrant(seat.wire, self.orders) if isinstance(seat, Seat) else None for seat in seats]
        for agent, own_seed in zip(turns.agents, seeds):
            turns.game.action_space(agent).seed(own_seed)
        moves: List[Any] = []
        failures, states = [], ""
        while not turns.is_over and len(moves) < self.seats * (self.orders["max_steps"] or math.inf):
            entrant = entrants[turns.seat]
            if len(moves) < self.seats:
                states += json.dumps(encode(observation, zlib.crc32))
            try:
                action = (
                    entrant.ask(observation, not entrant.steps, turns.action_space, turns.masks)
                    if entrant
                    else random_turn(turns)
                )
            except Fault as fault:
                message = f"At move {len(moves) + 1}: {fault.args[1]}"
                failures.append({"seat": turns.seat, "rule": fault.args[0], "message": message})
                break
            moves.append(encode(action))
            observation = turns.step(action)[0]
        if not all(map(math.isfinite, turns.returns)):
            raise ValueError(f"The returns are {turns.returns}.")
        return {"rewards": turns.returns, "failures": failures, "moves": moves, "states": states + str(turns.returns)}

    def replay(self, seed: int, names: List[str], moves: List[Any]) -> Dict[str, bytes]:
        """PettingZoo has no format of its own for one."""
        turns, steps = self.turns, []
        self.reset(seed)
        for action in map(decode, moves):
            steps.append({"agent": turns.agents[turns.seat], "action": action})
            turns.step(action)
        replay = {"game": self.orders["game"], "seed": seed, "agents": turns.agents, "players": names}
        replay.update(steps=steps, returns=turns.returns)
        return {".json": json.dumps(replay, default=lambda one: one.tolist()).encode()}
