"""Runs in one player's container for as long as its matches last, and gives each of its seats a new process.

The module that the orders name as `kind` starts the player: `prepare_host` once, which returns the player's folder, and
`sit_as_guest` in each new process.
"""

import importlib
import json
import os
import sys
import tempfile
from typing import Any, Dict

from .contestant import connected
from .leftovers import Leftovers
from .preloading import Preloading, warm_up
from .seat_server import serve
from .wire import Wire


def main() -> None:
    given = json.loads(sys.argv[1])
    private, home = tempfile.mkdtemp(), tempfile.mkdtemp()
    os.environ["TMPDIR"] = tempfile.tempdir = home
    kind = importlib.import_module(".." + given.get("kind", "contest.contestant"), __package__)
    folder = kind.prepare_host(given)
    if given["is_confined"]:
        swept = [os.path.expanduser("~"), "/tmp", "/var/tmp", "/dev/shm"]
    else:
        swept, os.environ["HOME"] = [], home
    leftovers = Leftovers([one for one in {folder, home, *swept} if one != "/"], private)
    preloading = Preloading(private, folder)

    def sit(wire: Wire, orders: Dict[str, Any]) -> None:
        preloading.watch(wire)
        warm_up()
        kind.sit_as_guest(wire, dict(given, **orders))

    def after_game() -> None:
        leftovers.sweep()
        preloading.load()

    serve(connected(given["door"]), sit, after_game)
