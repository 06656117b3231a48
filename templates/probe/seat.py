"""One seat of a Kaggle game: a process of its own, in which Kaggle's loader runs a `main.py`."""

import contextlib
import glob
import itertools
import json
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
import traceback
from typing import Any, Dict, List, Optional

from ..loader.hooks import _when_imported
from .evidence import emit
from .readers import reading
from .seeds import reseed
from .values import numbers_of
from .wire import Wire

_MOST_BYTES = 2**30
_MEMORY_INTERVAL = 0.01
_CHILDREN_EVERY = 20  # Of those intervals, since a child's own pages take long to count.


def _descendants(pid: int) -> List[int]:
    children: List[int] = []
    for path in glob.glob(f"/proc/{pid}/task/*/children"):
        with contextlib.suppress(OSError), open(path) as file:
            children += map(int, file.read().split())
    return children + [below for child in children for below in _descendants(child)]


def _bytes_in(path: str, *names: str) -> int:
    """Nothing for a process that has ended."""
    with contextlib.suppress(OSError), open(path) as file:
        return sum(int(line.split()[1]) * 1024 for line in file if line.startswith(names))
    return 0


def _kill_with_descendants(pid: int) -> None:
    """A search engine that an agent has started must not weigh on the next game."""
    for one in [*_descendants(pid), pid]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(one, signal.SIGKILL)


class _Player:
    """Lives in the seat's process."""

    def __init__(self, path: str, orders: Dict[str, Any]) -> None:
        import kaggle_environments.agent

        self.loader, self.folder, self.orders = kaggle_environments.agent, os.path.dirname(path), orders
        self.names: Dict[str, Any] = {}
        self.load_seconds: Optional[float] = None
        self.caught: List[str] = []
        self.peak = 0
        reading.root, reading.alteration = self.folder, orders.get("alteration")
        vars(self.loader)["exec"] = self.execute
        self.agent = self.loader.build_agent(path, {}, "")[0]
        _when_imported("torch".__eq__, lambda torch: torch.manual_seed(orders.get("load_seed", 0)))

    def execute(self, code: Any, names: Dict[str, Any]) -> None:
        """What the loader does with the text of `main.py`, which it tells nobody of."""
        started, self.names = time.perf_counter(), names
        exec(code, names)
        self.load_seconds = time.perf_counter() - started
        reseed(self.seed)

    def described(self, error: BaseException, frames: Any) -> str:
        while "Invalid raw Python" in str(error) and error.__context__:
            error = error.__context__
            frames = traceback.extract_tb(error.__traceback__)
        own = [
            frame
            for frame in frames
            if frame.filename.startswith(self.folder) and "rlsubmit_eval" not in frame.filename
        ]
        text = "".join(traceback.format_exception_only(type(error), error)).strip()[:1500]
        return f"{text}\nat {os.path.relpath(own[-1].filename, self.folder)}, line {own[-1].lineno}" if own else text

    def trace(self, frame: Any, event: str, argument: Any) -> Any:
        """Notes the exceptions that pass through the archive's own code, which a catch-all may hide."""
        name = frame.f_code.co_filename
        if not name.startswith(self.folder) or "rlsubmit_eval" in name or "/vendor/" in name:
            return None
        frame.f_trace_lines = False
        if (
            event == "exception"
            and not isinstance(argument[1], (StopIteration, GeneratorExit))
            and len(self.caught) < 20
        ):
            text = self.described(argument[1], traceback.extract_stack(frame))
            self.caught += [] if any(text.partition("\n")[0] in earlier for earlier in self.caught) else [text]
        return self.trace

    def watch_memory(self) -> None:
        for turn in itertools.count():
            if turn % _CHILDREN_EVERY == 0:
                # What a fork still shares with this process is counted here already.
                below = sum(
                    _bytes_in(f"/proc/{pid}/smaps_rollup", "Private_Dirty") for pid in _descendants(os.getpid())
                )
            size = below + _bytes_in("/proc/self/status", "RssAnon", "RssShmem")
            self.peak = max(self.peak, size)
            if size > self.orders["memory"]:
                emit("seat-out-of-memory", folder=os.path.basename(self.folder))
                _kill_with_descendants(os.getpid())
            time.sleep(_MEMORY_INTERVAL)

    def displaced_by(self) -> Optional[str]:
        """The name of a later callable that Kaggle calls in place of `agent`, and that does not call it."""
        callables = {name: value for name, value in self.names.items() if callable(value)}
        name = list(callables)[-1] if "agent" in callables else "agent"
        if name == "agent" or callables[name] is callables["agent"]:
            return None
        return None if "agent" in getattr(getattr(callables[name], "__code__", None), "co_names", ()) else name

    def answer(self, call: Dict[str, Any]) -> Dict[str, Any]:
        is_first, self.seed = not self.names, call["seed"]
        answer: Dict[str, Any] = {}
        reseed(self.seed)
        sys.settrace(self.trace if self.orders.get("traced") else None)
        try:
            action = self.agent(*map(self.loader.structify, (call["observation"], call["configuration"])))
            sys.settrace(None)
            answer["numbers"], answer["shown"] = numbers_of(action), repr(action)[:200]
            with contextlib.suppress(TypeError, ValueError):  # Kaggle's seats answer in JSON too.
                answer["action"] = json.loads(json.dumps(action))
        except BaseException as error:
            sys.settrace(None)
            traceback.print_exc()
            answer["error"] = self.described(error, traceback.extract_tb(error.__traceback__))
        if is_first:
            answer.update(load_seconds=self.load_seconds, displaced_by=self.displaced_by())
        return dict(answer, peak=self.peak, caught=self.caught, arrays_altered=reading.arrays_altered)


def _sit(connection: socket.socket, path: str, orders: Dict[str, Any]) -> None:
    player, wire = _Player(path, orders), Wire(connection, _MOST_BYTES)
    if os.path.exists("/proc/self/status"):
        threading.Thread(target=player.watch_memory, daemon=True).start()
    while True:
        wire.send(text=json.dumps(player.answer(json.loads(wire.receive()["text"]))))


class Seat:
    """Calls and answers cross the wire as JSON text, as they do on Kaggle."""

    def __init__(self, path: str, orders: Dict[str, Any]) -> None:
        ours, theirs = socket.socketpair()
        self.wire = Wire(ours, _MOST_BYTES)
        self.process = multiprocessing.get_context("fork").Process(target=_sit, args=(theirs, path, orders))
        self.process.start()
        theirs.close()

    def ask(self, call: Dict[str, Any], patience: float) -> Dict[str, Any]:
        self.wire.deadline = time.perf_counter() + patience
        try:
            self.wire.send(text=json.dumps(call))
            return dict(json.loads(self.wire.receive()["text"]))
        except socket.timeout:
            return {"is_late": True}
        except OSError:
            self.process.join()
            return {"error": f"The seat's process ended, with code {self.process.exitcode}."}

    def leave(self) -> None:
        if self.process.pid and self.process.is_alive():
            _kill_with_descendants(self.process.pid)
        self.process.join()
        self.wire.connection.close()
