"""Starts each seat of a game as a fork of one process, which has imported what is slow and has played nothing.

That process is apart from the referee's. So a seat has neither the game's state nor the packages that only it needs.
"""

import contextlib
import json
import os
import socket
import threading
import time
import traceback
from multiprocessing.reduction import recvfds, sendfds
from typing import Any, Callable, Dict, Optional

from .processes import OUT_OF_MEMORY, kill_with_descendants
from .wire import Wire

MOST_BYTES = 2**30
Sit = Callable[[Wire, Dict[str, Any]], None]
_SECONDS_TO_ANSWER = 120
_MOST_ANSWER_BYTES = 2**26


def serve(connection: socket.socket, sit: Sit, after_game: Callable[[], None] = lambda: None) -> None:
    """Until the referee has left."""
    wire, seated = Wire(connection, MOST_BYTES), 0
    with contextlib.suppress(ConnectionError):
        while True:
            asked = wire.receive()
            seated += -1 if "end" in asked else 1
            if "end" in asked:
                kill_with_descendants(asked["end"])
                status = os.waitpid(asked["end"], 0)[1]
                if not seated:
                    after_game()
                wire.send(number=-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
            else:
                wire.send(number=_fork(connection, sit, json.loads(asked["orders"])))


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
        self.wire, self.lock = connection and Wire(connection, 100), threading.Lock()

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

    def ask(self, seat: Optional[socket.socket] = None, **fields: Any) -> int:
        with self.lock:
            try:
                assert self.wire
                self.wire.deadline = time.perf_counter() + _SECONDS_TO_ANSWER
                self.wire.send(**fields)
                if seat:
                    sendfds(self.wire.connection, [seat.fileno()])
                return int(self.wire.receive()["number"])
            except Exception:
                self.wire = None
                return 0


class Seat:
    def __init__(self, server: SeatServer, orders: Dict[str, Any]) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.server, self.pid = server, server.ask(theirs, orders=json.dumps(orders))
        self.wire = Wire(ours, _MOST_ANSWER_BYTES)
        self.code: Optional[int] = None  # Once it has left.

    def ask(self, call: str, patience: float) -> Dict[str, Any]:
        """Calls and answers cross the wire as JSON text, as they do on Kaggle."""
        started = time.perf_counter()
        self.wire.deadline = started + patience
        try:
            self.wire.send(text=call)
            answer = dict(json.loads(self.wire.receive()["text"]))
        except socket.timeout:
            answer = {"is_late": True}
        except Exception:
            answer = {"error": f"The seat's process ended, with code {self.leave()}."}
        waited = time.perf_counter() - started
        return {"seconds": waited, **answer, "waited": waited}

    @property
    def is_out_of_memory(self) -> bool:
        return self.code == OUT_OF_MEMORY

    def leave(self) -> int:
        if self.code is None:
            self.code = self.server.ask(end=self.pid)
            self.wire.connection.close()
        return self.code
