"""Matches in a game of PettingZoo's."""

import json
import math
import zlib
from typing import Any, Dict, List

from ...loader.turns import _Turns
from ..random_play import random_turn
from ..seeds import reseed
from ..values import decode, encode
from .entrant import Entrant, Fault
from .games import Refusal
from .seat_server import Seat


class SeveralSeats:
    built_in = ("random",)

    def __init__(self, game: Any, orders: Dict[str, Any]) -> None:
        self.orders, self.turns, self.seats = orders, _Turns(game), len(game.possible_agents)
        self.players_seconds = self.seats * orders["timeout"]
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
