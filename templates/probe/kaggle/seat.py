"""One seat of a Kaggle game: a process of its own, in which Kaggle's `Agent` runs a `main.py`."""

import contextlib
import importlib
import json
import os
import sys
import tempfile
import time
import traceback
import types
from typing import Any, Dict, Optional

from ...loader.hooks import _when_imported, _wrap
from ..contest.wire import Wire
from ..entry import loader
from ..evidence import emit
from ..exceptions import described
from ..processes import MemoryWatch
from ..readers import reading, watch_readers
from ..seeds import mixed_seed, reseed, seed_new_generators
from ..values import numbers_of
from .embedded import EmbeddedWeights
from .swallowed import Swallowed

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
_CALLS_TO_REACH_AGENT = 3
_NO_GAME = types.SimpleNamespace(configuration={}, debug=False, name="", agents={})


def _speed_up_clocks(factor: int) -> None:
    """To a bot that watches its clock, this is a processor that many times slower."""

    def speed_up(name: str) -> None:
        start = getattr(time, name)()
        _wrap(time, name, lambda clock: start + (clock() - start) * factor)

    for name in _CLOCKS:
        speed_up(name)
        speed_up(name + "_ns")


class _Player:
    load_seed = 0  # Of this process's player.

    def __init__(self, path: str, orders: Dict[str, Any]) -> None:
        self.kaggle: Any = sys.modules["kaggle_environments"]
        self.folder, self.orders = os.path.dirname(path), orders
        self.calls = 0
        name = os.path.basename(self.folder)
        self.memory = MemoryWatch(orders["memory"], lambda: emit("seat-out-of-memory", folder=name))
        self.load_seconds: Optional[float] = None
        self.displaced_by: Optional[str] = None  # The callable that Kaggle calls, until it is seen to call `agent`.
        self.agents_code: Any = None
        self.swallowed = Swallowed() if orders.get("traced") else None
        self.embedded = EmbeddedWeights(self.folder, orders.get("embedded", ()))
        loader.archive, reading.alteration = self.folder, orders.get("alteration")
        vars(self.kaggle.agent).update(exec=self.execute, compile=self.embedded.compile)
        self.agent = self.kaggle.Agent(path, _NO_GAME)
        _Player.load_seed = orders.get("load_seed", 0)

    def execute(self, code: Any, names: Dict[str, Any]) -> None:
        """What Kaggle's loader does with the text of `main.py`, which it tells nobody of."""
        started = time.perf_counter()
        exec(code, names)
        self.load_seconds, self.embedded.is_unpacking = time.perf_counter() - started, False
        reseed(self.seed)
        callables = {name: value for name, value in names.items() if callable(value)}
        self.agents_code = getattr(callables.get("agent"), "__code__", None)
        if self.agents_code and list(callables.values())[-1] is not callables["agent"]:
            self.displaced_by = list(callables)[-1]
            sys.setprofile(self.look_for_agent)

    def look_for_agent(self, frame: Any, event: str, argument: Any) -> None:
        if frame.f_code is self.agents_code:
            self.displaced_by = None
        if not self.displaced_by or self.calls >= _CALLS_TO_REACH_AGENT:
            sys.setprofile(None)

    def act(self, call: Dict[str, Any]) -> Any:
        """Returns the action or the exception, and Kaggle's log of the call."""
        self.seed, self.embedded.is_unpacking = call["seed"], not self.calls
        reseed(self.seed if self.calls else mixed_seed(self.seed, self.load_seed))
        # Kaggle's runner makes structures of what lies deeper.
        self.agent.configuration = self.kaggle.utils.Struct(**call["configuration"])
        observation = self.kaggle.utils.Struct(**call["observation"])
        try:
            with self.swallowed.watching() if self.swallowed else contextlib.ExitStack():
                return self.agent.act(observation)
        except BaseException as error:  # Kaggle's runner lets `sys.exit` end the seat.
            return error, {"stderr": traceback.format_exc()}

    def answer(self, call: Dict[str, Any]) -> Dict[str, Any]:
        action, log = self.act(call)
        self.calls += 1
        os.write(2, (log.get("stdout", "") + log["stderr"]).encode(errors="replace"))
        answer = {"seconds": log["duration"]} if "duration" in log else {}
        if isinstance(action, self.kaggle.errors.DeadlineExceeded):
            answer["is_late"] = True
        elif isinstance(action, BaseException):
            answer["error"] = described(_cause_of(action))
        else:
            answer["shown"] = repr(action)[:200]
            answer["numbers"] = numbers_of(action) if self.orders.get("gives_numbers") else ()
            with contextlib.suppress(TypeError, ValueError):  # Kaggle's seats answer in JSON too.
                answer["action"] = json.loads(json.dumps(action))
        answer.update(swallowed=self.swallowed.news() if self.swallowed else [], arrays_altered=reading.arrays_altered)
        return dict(answer, peak=self.memory.peak, load_seconds=self.load_seconds, displaced_by=self.displaced_by)


def _cause_of(error: BaseException) -> BaseException:
    """Kaggle's loader raises an exception of its own for any that `main.py` does."""
    return error.__context__ if "Invalid raw Python" in str(error) and error.__context__ else error


def prepare_seats() -> None:
    """What all seats share, before any is forked."""
    importlib.import_module("kaggle_environments")
    watch_readers()
    seed_new_generators()
    _when_imported("torch".__eq__, lambda torch: torch.default_generator.manual_seed(_Player.load_seed))


def sit(wire: Wire, orders: Dict[str, Any]) -> None:
    """Answers calls until the process is ended."""
    if orders.get("cores") and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, orders["cores"])
    if orders.get("clock_speed"):
        _speed_up_clocks(orders["clock_speed"])
    player = _Player(orders["path"], orders)
    reseed(0)  # Only so that the first call finds its pages mapped.
    call = wire.receive()
    os.chdir(tempfile.mkdtemp())  # On Kaggle, the working folder does not lead to the archive.
    while True:
        wire.send(text=json.dumps(player.answer(json.loads(call["text"]))))
        call = wire.receive()


def prepare_host(given: Dict[str, Any]) -> str:
    prepare_seats()
    _warm_up()
    return str(os.path.dirname(given["path"]))


def sit_as_guest(wire: Wire, orders: Dict[str, Any]) -> None:
    _warm_up()
    sit(wire, orders)


def _warm_up() -> None:
    """Takes a fork's slow first steps through Python's compiler and Kaggle's runner, before any call is timed."""
    kaggle: Any = sys.modules["kaggle_environments"]
    agent = kaggle.Agent(eval("lambda seen: [cell for cell in seen.board]"), _NO_GAME)
    agent.configuration = kaggle.utils.Struct(actTimeout=1)
    agent.act(kaggle.utils.Struct(**json.loads('{"board": [1], "remainingOverageTime": 1}')))
