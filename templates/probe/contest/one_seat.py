"""Plays the organiser's environment against one entry, and counts.

Whatever comes from the entry is an action or the reason that it has none.
"""

import importlib
import inspect
import json
import math
import os
import re
import socket
import sys
import time
import traceback
from typing import Any, Dict, List

from ...loader.registered import _registered_environment
from ...loader.spaces import _masks_of
from ...loader.steps import _read_reset, _read_step
from ...loader.turns import _has_agents
from ..seeds import reseed
from ..values import decode, encode, packed, unpacked
from .entrant import MOST_ACTION_BYTES, Entrant, Fault
from .wire import Wire

_SECONDS_TO_CONNECT = 120
_MOST_KEPT_BYTES = 2**24  # Of the actions, for a second try.


def make_game(name: str, options: Dict[str, Any]) -> Any:
    if not re.fullmatch(r"[\w.]+:\w+", name):
        return _registered_environment(name, {"arguments": options})
    module, _, function = name.partition(":")
    return getattr(importlib.import_module(module), function)(**options)


class _Referee:
    def __init__(self, contest: Dict[str, Any]) -> None:
        self.contest = contest
        self.returns: List[float] = []
        self.entrant: Any = None
        self.began = 0.0
        self.chosen: List[str] = unpacked(contest["chosen"]) if contest["chosen"] else []  # The actions, as JSON.
        self.room = _MOST_KEPT_BYTES
        self.environment = make_game(contest["environment"], {})
        self.space = getattr(self.environment, "action_space", None)
        if not _has_agents(self.environment):
            encode(self.reset(contest["seeds"][0]))  # What cannot be sent shows before any entry is started.

    def report(self, event: str, **fields: Any) -> None:
        """The mark tells it from what the environment prints."""
        print("\n" + self.contest["mark"] + json.dumps(dict(fields, event=event)), flush=True)

    def admit(self) -> None:
        path = os.path.join(os.environ["RLSUBMIT_SEAT"], "socket")
        with socket.socket(socket.AF_UNIX) as door:
            door.bind(path)
            os.chmod(path, 0o666)
            door.listen(1)
            door.settimeout(_SECONDS_TO_CONNECT)
            self.report("ready")
            try:
                self.entrant = Entrant(Wire(door.accept()[0], MOST_ACTION_BYTES), self.contest)
            except socket.timeout:
                raise Fault("timed-out", f"The entry's Python had not started after {_SECONDS_TO_CONNECT} s.") from None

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
        for step in range(self.contest["max_steps"] or 2**62):
            result = self.environment.step(self.ask(observation, is_first, step))
            observation, reward, done, _ = _read_step(self.environment, result)
            total += float(reward)
            if done:
                break
            is_first = type(result) is tuple and bool(result[2])  # A life was lost.
        if not math.isfinite(total):
            raise ValueError(f"The return of episode {len(self.returns) + 1} is {total}.")
        self.returns.append(total)


def main() -> None:
    sys.path.insert(0, os.getcwd())
    with open("rlsubmit-contest.json", encoding="utf-8") as file:
        referee = _Referee(json.load(file))
    if _has_agents(referee.environment):
        referee.report("verdict", status="admitted")  # To a tournament.
        return
    try:
        referee.admit()
        for seed in referee.contest["seeds"]:
            referee.play(seed)
    except Fault as fault:
        first_try = {"has_hung_up": getattr(referee.entrant, "has_hung_up", False), "chosen": packed(referee.chosen)}
        referee.report("verdict", status=fault.args[0], message=fault.args[1], **first_try)
    except Exception:
        print(traceback.format_exc())  # On the report's stream, so that it comes first.
        referee.report("verdict", status="environment-failed")
    else:
        figures = {"steps": referee.entrant.steps, "slowest_action": referee.entrant.slowest}
        seconds = time.perf_counter() - referee.began
        referee.report("verdict", status="scored", returns=referee.returns, seconds=seconds, **figures)
