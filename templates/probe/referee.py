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

from ..loader.registered import _registered_environment
from ..loader.spaces import _masks_of
from ..loader.steps import _read_reset, _read_step
from .legal import legal_action
from .seeds import reseed
from .values import encode
from .wire import Wire

_MOST_ACTION_BYTES = 2**20
_SECONDS_TO_CONNECT = 120
_GRACE_SECONDS = 3  # How long after its limit an action still counts as slow, and not as never given.
_EXCUSES = ("no-policy", "agent-not-restored", "invalid-action")


class _Fault(Exception):
    """The entry's. Its arguments are a rule's name and a message."""


class _Referee:
    def __init__(self, contest: Dict[str, Any]) -> None:
        self.contest = contest
        self.returns: List[float] = []
        self.steps = self.earlier_steps = 0
        self.has_hung_up = False
        self.spent = self.slowest = self.began = 0.0
        module, _, function = contest["environment"].partition(":")
        if re.fullmatch(r"[\w.]+:\w+", contest["environment"]):
            self.environment = getattr(importlib.import_module(module), function)()
        else:
            self.environment = _registered_environment(contest["environment"], {})
        self.space = getattr(self.environment, "action_space", None)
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
                self.wire = Wire(door.accept()[0], _MOST_ACTION_BYTES)
            except socket.timeout:
                raise _Fault(
                    "timed-out", f"The entry's Python had not started after {_SECONDS_TO_CONNECT} s."
                ) from None

    def reset(self, seed: int) -> Any:
        reseed(seed)
        parameters = inspect.signature(self.environment.reset).parameters.values()
        has_seed_method = callable(getattr(self.environment, "seed", None))  # As Gym's had, before 0.26.
        if any(one.name == "seed" or (one.kind is one.VAR_KEYWORD and not has_seed_method) for one in parameters):
            return _read_reset(self.environment.reset(seed=seed))
        if has_seed_method:
            self.environment.seed(seed)
        return _read_reset(self.environment.reset())

    def ask(self, observation: Any, is_first: bool) -> Any:
        """The first answer includes the loading."""
        limit = self.contest["action_timeout" if self.steps else "load_timeout"] or math.inf
        masks = _masks_of(self.environment)
        started, left = time.perf_counter(), self.contest["timeout"] - self.spent
        self.wire.deadline = started + min(limit + _GRACE_SECONDS, left)
        try:
            self.wire.send(observation=observation, is_first=is_first, **masks)
            answer = self.heard()
        except socket.timeout:
            waited = f"The entry gave no action in {time.perf_counter() - started:.1f} s"
            used_up = f"The entry's {self.contest['timeout']:g} s for all episodes were used up"
            raise _Fault("timed-out", self.at(used_up if left < limit + _GRACE_SECONDS else waited)) from None
        except ConnectionError:
            self.has_hung_up = True
            raise _Fault("agent-crashed", self.at("The entry ended without a word")) from None
        seconds = time.perf_counter() - started
        if seconds > limit:
            raise _Fault("slow-action", self.at(f"The action took {seconds:.2f} s, and the limit is {limit:g} s"))
        self.spent, self.slowest = self.spent + seconds, max(self.slowest, seconds if self.steps else 0)
        self.steps, self.began = self.steps + 1, self.began or time.perf_counter()
        return answer

    def heard(self) -> Any:
        answer: Dict[str, Any] = {}
        try:
            answer = self.wire.receive()
            if "excuse" not in answer:
                return legal_action(answer["action"], self.space)
            rule = answer["excuse"] if answer["excuse"] in _EXCUSES else "agent-crashed"
            raise _Fault(rule, self.at(str(answer["message"])[:1000]))
        except (OSError, _Fault):
            raise
        except Exception as error:
            shown = repr(answer["action"])[:100] if "action" in answer else "The answer"
            raise _Fault("invalid-action", self.at(f"{shown} is no action: {str(error)[:300]}")) from None

    def at(self, what: str) -> str:
        return f"{what} (episode {len(self.returns) + 1}, step {self.steps - self.earlier_steps + 1})"

    def play(self, seed: int) -> None:
        observation, total, is_first = self.reset(seed), 0.0, True
        for _ in range(self.contest["max_steps"] or 2**62):
            result = self.environment.step(self.ask(observation, is_first))
            observation, reward, done, _ = _read_step(self.environment, result)
            total += float(reward)
            if done:
                break
            is_first = type(result) is tuple and bool(result[2])  # A life was lost.
        if not math.isfinite(total):
            raise ValueError(f"The return of episode {len(self.returns) + 1} is {total}.")
        self.returns.append(total)
        self.earlier_steps = self.steps


def main() -> None:
    sys.path.insert(0, os.getcwd())
    with open("rlsubmit-contest.json", encoding="utf-8") as file:
        referee = _Referee(json.load(file))
    try:
        referee.admit()
        for seed in referee.contest["seeds"]:
            referee.play(seed)
    except _Fault as fault:
        referee.report("verdict", status=fault.args[0], message=fault.args[1], has_hung_up=referee.has_hung_up)
    except Exception:
        print(traceback.format_exc())  # On the report's stream, so that it comes first.
        referee.report("verdict", status="environment-failed")
    else:
        figures = {"steps": referee.steps, "seconds": time.perf_counter() - referee.began}
        referee.report("verdict", status="scored", returns=referee.returns, slowest_action=referee.slowest, **figures)
