"""A game of one seat, in which one entry plays every seed of a contest."""

import inspect
import json
import math
import socket
import time
from typing import Any, Dict, List

from ...loader.spaces import _masks_of
from ...loader.steps import _read_reset, _read_step
from ..seeds import reseed
from ..values import decode, encode, packed, unpacked
from .entrant import MOST_ACTION_BYTES, Entrant, Fault
from .wire import Wire

_MOST_KEPT_BYTES = 2**24  # Of the actions, for a second try.


class OneSeat:
    seats, built_in = 1, ()

    def __init__(self, environment: Any, orders: Dict[str, Any]) -> None:
        self.environment, self.orders, self.players_seconds = environment, orders, orders["timeout"]
        self.space = getattr(environment, "action_space", None)
        self.returns: List[float] = []
        self.began, self.room = 0.0, _MOST_KEPT_BYTES
        encode(self.reset(orders["seeds"][0]))  # What cannot be sent shows before any entry is started.

    def score(self, connection: socket.socket, chosen: str) -> Dict[str, Any]:
        """`chosen` are the actions of a first try, as lines of JSON."""
        self.entrant = Entrant(Wire(connection, MOST_ACTION_BYTES), self.orders)
        self.chosen = unpacked(chosen) if chosen else []
        try:
            for seed in self.orders["seeds"]:
                self.play(seed)
        except Fault as fault:
            first_try = {"has_hung_up": self.entrant.has_hung_up, "chosen": packed(self.chosen)}
            return dict(first_try, status=fault.args[0], message=fault.args[1])
        figures = {"steps": self.entrant.steps, "slowest_action": self.entrant.slowest}
        return dict(figures, status="scored", returns=self.returns, seconds=time.perf_counter() - self.began)

    def reset(self, seed: int) -> Any:
        reseed(seed)
        parameters = inspect.signature(self.environment.reset).parameters.values()
        has_seed_method = callable(getattr(self.environment, "seed", None))  # As Gym's had, before 0.26.
        if any(one.name == "seed" or (one.kind is one.VAR_KEYWORD and not has_seed_method) for one in parameters):
            return _read_reset(self.environment.reset(seed=seed))
        if has_seed_method:
            self.environment.seed(seed)
        return _read_reset(self.environment.reset())

    def ask(self, observation: Any, is_first: bool, step: int) -> Any:
        """In a second try the entry is timed again, and the actions of its first try are the ones that count."""
        number = self.entrant.steps
        try:
            action = self.entrant.ask(observation, is_first, self.space, _masks_of(self.environment))
        except Fault as fault:
            raise Fault(fault.args[0], f"{fault.args[1]} (episode {len(self.returns) + 1}, step {step + 1})") from None
        self.began = self.began or time.perf_counter()
        if number < len(self.chosen):
            return decode(json.loads(self.chosen[number]))
        if self.room > 0:
            self.chosen.append(json.dumps(encode(action)))
            self.room -= len(self.chosen[-1])
        return action

    def play(self, seed: int) -> None:
        observation, total, is_first = self.reset(seed), 0.0, True
        for step in range(self.orders["max_steps"] or 2**62):
            result = self.environment.step(self.ask(observation, is_first, step))
            observation, reward, done, _ = _read_step(self.environment, result)
            total += float(reward)
            if done:
                break
            is_first = type(result) is tuple and bool(result[2])  # A life was lost.
        if not math.isfinite(total):
            raise ValueError(f"The return of episode {len(self.returns) + 1} is {total}.")
        self.returns.append(total)
