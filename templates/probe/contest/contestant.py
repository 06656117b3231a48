"""Serves an entry's `load_policy()` to the referee, from the entry's own image. Nothing here is trusted."""

import contextlib
import functools
import importlib
import itertools
import json
import os
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import time
import traceback
import types
from typing import Any, Dict, List, Sequence

from ...loader.game import _takes_configuration
from ...loader.turns import _takes_masks
from ..evidence import emit, report_on_output
from ..exceptions import text_of
from ..processes import MemoryWatch
from ..seeds import PLAYERS_SEED, reseed, reseed_agent, seed_new_generators
from ..values import encode
from .wire import Wire

_NO_POLICY = "does not say how to play it"  # Tags hold loaders that say so, and they cannot be changed.
_SETTING = r"""\w+=(?:"(?:\$\([^)\n]*\)|[^"\n])*"|'[^'\n]*'|\$\([^)\n]*\)|[^\s"';&|])*"""
_ONLY_SETTINGS = re.compile(rf"(?m)^(?:export .*[^\\\n]|{_SETTING}(?:[ \t]+#.*)?)$")
_BEFORE_PYTHON = re.compile(rf"(?m)^(?:exec +)?(?:env +)?((?:{_SETTING} +)+)(?:exec +)?\S*python")
_SECONDS_FOR_THE_DOOR = 3600  # It waits for the other players to start.
_LOADER, _MAIN = "rlsubmit_eval.py", "main.py"


class _Excuse(Exception):
    """Its arguments are a rule's name and a message."""


def _take_variables_of(script: str) -> None:
    """The shell evaluates the lines that only set variables, and the settings before the command that starts Python."""
    with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError), open(script, encoding="utf-8") as file:
        text = file.read()
        lines = [*_ONLY_SETTINGS.findall(text), *("export " + one for one in _BEFORE_PYTHON.findall(text))]
        show = shlex.quote(sys.executable) + " -I -S -c 'import json, os; print(); print(json.dumps(dict(os.environ)))'"
        shell = [shutil.which("bash") or "/bin/sh", "-c", "\n".join([*lines, show]), "./" + script]
        os.environ.update(json.loads(subprocess.check_output(shell).splitlines()[-1].decode()) if lines else {})


@functools.lru_cache(None)
def entered(*homes: str) -> Any:
    """Returns the entry's runtime, imported as its run.sh would have it. A main.py may stand in for it."""
    found = (one for name in (_LOADER, _MAIN) for one in homes if os.path.isfile(os.path.join(one, name)))
    home = next(found, None)
    if home is None:
        raise _Excuse("no-policy", f"The entry's image has no {_LOADER} in its working folder")
    os.chdir(home)
    _take_variables_of("run.sh")
    named = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    sys.path[:0] = [os.getcwd(), *named, os.path.abspath("vendor")]
    if not os.path.isfile(_LOADER):
        return types.SimpleNamespace(load_policy=_agent_of_main)
    runtime = importlib.import_module("rlsubmit_eval")
    if not hasattr(runtime, "load_policy"):
        raise _Excuse("no-policy", "The entry's rlsubmit_eval.py has no load_policy(); pack it again")
    return runtime


def _agent_of_main() -> Any:
    names = runpy.run_path(_MAIN)
    agent = names.get("agent") or [one for one in names.values() if callable(one)][-1]
    if _takes_configuration(agent) and not _takes_masks(agent):
        return lambda observation: agent(observation, {})
    return agent


def _serve(wire: Wire, homes: Sequence[str], first_seed: int) -> None:
    runtime = entered(*homes)
    agents: List[Any] = []
    runtime._tell = lambda event, **details: agents.append(details["agent"]) if event == "agent" else None

    def reseed_policy(seed: int) -> None:
        """A policy that samples then plays the same on every machine. These seeds are not the contest's."""
        getattr(runtime, "_reseed", reseed)(seed)  # A tag from before the probe seeds its own agents.
        for agent in agents:
            reseed_agent(agent, seed)

    numbers = itertools.count(first_seed)
    seed_new_generators()
    reseed_policy(next(numbers))
    policy = runtime.load_policy()
    takes_masks = _takes_masks(policy)
    while True:
        try:
            asked = wire.receive()
        except ConnectionError:
            return
        if asked["is_first"]:
            reseed_policy(next(numbers))
            getattr(policy, "reset", int)()
        masks = {"action_masks": asked["action_masks"]} if takes_masks and "action_masks" in asked else {}
        action = policy(asked["observation"], **masks)
        action = action.detach().cpu() if hasattr(action, "detach") else action
        try:
            encode(action)
        except TypeError as error:
            raise _Excuse("invalid-action", str(error)) from None
        wire.send(action=action)


def answer_on(wire: Wire, homes: Sequence[str], first_seed: int) -> None:
    try:
        _serve(wire, homes, first_seed)
        return
    except _Excuse as excuse:
        rule, message = excuse.args
    except BaseException as error:
        traceback.print_exc()
        rule, message = "agent-crashed", text_of(error)
        if type(error).__name__ == "RestoreError":
            rule = "no-policy" if _NO_POLICY in message else "agent-not-restored"
    wire.send(excuse=rule, message=message[:1000])
    with contextlib.suppress(OSError):
        while wire.connection.recv(2**16):  # An observation may be on its way, and the referee listens only after that.
            pass


def prepare_host(given: Dict[str, Any]) -> str:
    with contextlib.suppress(Exception):  # Each seat then meets it again, and tells the referee.
        entered(*given["homes"])
    return os.getcwd()


def sit_as_guest(wire: Wire, orders: Dict[str, Any]) -> None:
    MemoryWatch(orders["memory"])
    wire.connection.recv(1, socket.MSG_PEEK)  # Until then the game before may be under way.
    answer_on(wire, orders["homes"], orders["load_seed"])


def connected(door: str) -> socket.socket:
    """The referee opens the door once rlsubmit has seen that this process runs."""
    connection, deadline = socket.socket(socket.AF_UNIX), time.monotonic() + _SECONDS_FOR_THE_DOOR
    report_on_output()
    emit("ready")
    while connection.connect_ex(os.path.join(os.environ["RLSUBMIT_SEAT"], "doors", door)):
        if time.monotonic() > deadline:
            sys.exit("The referee never opened its door.")
        time.sleep(0.005)
    return connection


def main() -> None:
    """For a game of one seat."""
    given = json.loads(sys.argv[1])
    answer_on(Wire(connected(given["door"]), 2**32), given["homes"], PLAYERS_SEED)
