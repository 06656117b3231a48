"""Runs in one player's container for as long as its matches last, and gives each of its seats a new process."""

import contextlib
import json
import os
import socket
import sys
import tempfile
from typing import Any, Dict

from ..kaggle import seat
from ..processes import MemoryWatch
from . import contestant
from .leftovers import Leftovers
from .preloading import Preloading, warm_up
from .seat_server import serve
from .wire import Wire


def main() -> None:
    given = json.loads(sys.argv[1])
    private, home = tempfile.mkdtemp(), tempfile.mkdtemp()
    os.environ["TMPDIR"] = tempfile.tempdir = home
    if "path" in given:
        seat.prepare_seats()
        folder = os.path.dirname(given["path"])
    else:
        with contextlib.suppress(Exception):  # Each seat then meets it again, and tells the referee.
            contestant.entered(*given["homes"])
        folder = os.getcwd()
    if given["is_confined"]:
        swept = [os.path.expanduser("~"), "/tmp", "/var/tmp", "/dev/shm"]
    else:
        swept, os.environ["HOME"] = [], home
    leftovers = Leftovers([one for one in {folder, home, *swept} if one != "/"], private)
    preloading = Preloading(private, folder)

    def sit(wire: Wire, orders: Dict[str, Any]) -> None:
        preloading.watch(wire)
        warm_up()
        if "path" in given:
            seat.sit(wire, dict(given, **orders))
        else:
            MemoryWatch(given["memory"])
            wire.connection.recv(1, socket.MSG_PEEK)  # Until then the game before may be under way.
            contestant.answer_on(wire, given["homes"], orders["load_seed"])

    def after_game() -> None:
        leftovers.sweep()
        preloading.load()

    serve(contestant.connected(given["door"]), sit, after_game)
