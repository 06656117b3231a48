"""Starts each seat of a game as a fork of one process, which has imported what is slow and has played nothing.

That process is apart from the referee's. So a seat has neither the game's state nor the packages that only it needs.
"""

import contextlib
import itertools
import json
import os
import socket
import threading
import time
import traceback
from multiprocessing.reduction import recvfds, sendfds
from typing import Any, Callable, Dict, Optional, Sequence

from ..processes import kill_with_descendants
from .wire import Wire

MOST_BYTES = 2**30
Sit = Callable[[Wire, Dict[str, Any]], None]
_SECONDS_TO_ANSWER = 120
_MOST_ANSWER_BYTES = 2**26


def serve(connection: socket.socket, sit: Sit, after_game: Callable[[], None] = lambda: None) -> None:
    """Until the referee has left. It gives each seat a number."""
    wire, pids = Wire(connection, MOST_BYTES), {}
    with contextlib.suppress(ConnectionError):
        while True:
            asked = wire.receive()
            if "start" in asked:
                pids[asked["start"]] = _fork(connection, sit, json.loads(asked["orders"]))
            elif "end" in asked:
                kill_with_descendants(pids[asked["end"]])
                status = os.waitpid(pids.pop(asked["end"]), 0)[1]
                wire.send(code=-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
            else:
                ended = [pids.pop(number) for number in asked["clear"] if number in pids]
                for pid in ended:
                    kill_with_descendants(pid)
                after_game()
                wire.send(code=0)
                for pid in ended:  # Freeing a framework's memory takes long, and the next game need not wait for it.
                    os.waitpid(pid, 0)


def _fork(connection: socket.socket, sit: Sit, orders: Dict[str, Any]) -> int:
    (descriptor,) = recvfds(connection, 1)
    pid = os.fork()
    if pid:
        os.close(descriptor)
        return pid
    try:
        connection.close()
        os.setpgid(0, 0)
        own = socket.socket(socket.AF_UNIX, fileno=descriptor)
        sit(Wire(own, MOST_BYTES), orders)
    except ConnectionError:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


class SeatServer:
    """The referee's end. A server that fails or talks nonsense is gone, and so are its seats."""

    def __init__(self, connection: Optional[socket.socket]) -> None:
        self.wire, self.lock = Wire(connection, 100) if connection else None, threading.Lock()
        self.numbers = itertools.count()
        self.is_clearing = self.has_played = False

    @classmethod
    def forked(cls, prepare: Callable[[], None], sit: Sit) -> "SeatServer":
        ours, theirs = socket.socketpair()
        if not os.fork():
            try:
                ours.close()
                prepare()
                serve(theirs, sit)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        theirs.close()
        return cls(ours)

    def tell(self, seat: Optional[socket.socket] = None, **fields: Any) -> None:
        try:
            assert self.wire
            self.wire.deadline = time.perf_counter() + _SECONDS_TO_ANSWER
            self.wire.send(**fields)
            if seat:
                sendfds(self.wire.connection, [seat.fileno()])
        except Exception:
            self.wire = None

    def code(self) -> int:
        """The answer to `end`, which is the seat's exit code, or to `clear`."""
        try:
            assert self.wire
            self.wire.deadline = time.perf_counter() + _SECONDS_TO_ANSWER
            return int(self.wire.receive()["code"])
        except Exception:
            self.wire = None
            return 0

    def wait_until_clear(self) -> None:
        with self.lock:
            if self.is_clearing:
                self.code()
                self.is_clearing = False


class Seat:
    def __init__(self, server: SeatServer, orders: Dict[str, Any]) -> None:
        ours, theirs = socket.socketpair()
        self.server, self.number = server, next(server.numbers)
        with theirs:
            server.tell(theirs, start=self.number, orders=json.dumps(orders))
        self._wire = Wire(ours, _MOST_ANSWER_BYTES)
        self.code: Optional[int] = None  # Once it has left.

    @property
    def wire(self) -> Wire:
        """Nothing is asked of a seat while files of the game before are left."""
        self.server.wait_until_clear()
        return self._wire

    def ask(self, call: str, patience: float) -> Dict[str, Any]:
        """Calls and answers cross the wire as JSON text, as they do on Kaggle."""
        wire, started = self.wire, time.perf_counter()
        wire.deadline = started + patience
        try:
            wire.send(text=call)
            answer = dict(json.loads(wire.receive()["text"]))
        except socket.timeout:
            answer = {"is_late": True}
        except Exception:
            answer = {"error": f"The seat's process ended, with code {self.leave()}."}
        waited = time.perf_counter() - started
        return {"seconds": waited, **answer, "waited": waited}

    def leave(self) -> int:
        if self.code is None:
            self.server.wait_until_clear()
            with self.server.lock:
                self.server.tell(end=self.number)
                self.code = self.server.code()
            self._wire.connection.close()
        return self.code


def clear(seats: Sequence[Seat]) -> None:
    """Ends the seats of a game. Their servers then remove what it left, while the next game is set up."""
    for server in {seat.server for seat in seats}:
        server.wait_until_clear()
        server.tell(clear=[seat.number for seat in seats if seat.server is server])
        server.is_clearing = server.has_played = True
    for seat in seats:
        seat._wire.connection.close()
