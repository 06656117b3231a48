"""Starts the seats of a Kaggle game, each as a fork of one process that has imported only `kaggle_environments`.

That process is apart from the referee's. So a seat has neither the game's state nor the packages that only it needs.
"""

import contextlib
import importlib
import json
import os
import socket
import threading
import time
from typing import Any, Dict

from .processes import kill_with_descendants
from .readers import watch_readers
from .seat import sit
from .wire import Wire

MOST_BYTES = 2**30


def _serve(connection: socket.socket) -> None:
    wire = Wire(connection, MOST_BYTES)
    importlib.import_module("kaggle_environments")
    watch_readers()
    while True:
        asked = wire.receive()
        if "end" in asked:
            kill_with_descendants(asked["end"])
            wire.send(code=os.waitstatus_to_exitcode(os.waitpid(asked["end"], 0)[1]))
            continue
        (descriptor,) = socket.recv_fds(connection, 1, 1)[1]
        pid = os.fork()
        if not pid:
            connection.close()
            sit(Wire(socket.socket(fileno=descriptor), MOST_BYTES), asked["path"], json.loads(asked["orders"]))
        os.close(descriptor)
        wire.send(pid=pid)


class SeatServer:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        if not os.fork():
            try:
                ours.close()
                with contextlib.suppress(ConnectionError):
                    _serve(theirs)
            finally:
                os._exit(0)
        theirs.close()
        self.wire, self.lock = Wire(ours, MOST_BYTES), threading.Lock()

    def start(self, path: str, orders: Dict[str, Any], connection: socket.socket) -> int:
        with self.lock:
            self.wire.send(path=path, orders=json.dumps(orders))
            socket.send_fds(self.wire.connection, [b"."], [connection.fileno()])
            return int(self.wire.receive()["pid"])

    def end(self, pid: int) -> int:
        """Returns the seat's exit code."""
        with self.lock:
            self.wire.send(end=pid)
            return int(self.wire.receive()["code"])


class Seat:
    """Calls and answers cross the wire as JSON text, as they do on Kaggle."""

    def __init__(self, server: SeatServer, path: str, orders: Dict[str, Any]) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.server, self.pid = server, server.start(path, orders, theirs)
        self.wire, self.is_seated = Wire(ours, MOST_BYTES), True

    def ask(self, call: str, patience: float) -> Dict[str, Any]:
        started = time.perf_counter()
        self.wire.deadline = started + patience
        try:
            self.wire.send(text=call)
            answer = dict(json.loads(self.wire.receive()["text"]))
        except socket.timeout:
            answer = {"is_late": True}
        except OSError:
            answer = {"error": f"The seat's process ended, with code {self.leave()}."}
        waited = time.perf_counter() - started
        return {"seconds": waited, **answer, "waited": waited}

    def leave(self) -> int:
        was_seated, self.is_seated = self.is_seated, False
        self.wire.connection.close()
        return self.server.end(self.pid) if was_seated else 0
