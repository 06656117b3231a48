"""Imports a player's frameworks once, in the process that its seats are forked from.

The first seat tells which they are, and with which variables it imported them. Only those in `_FRAMEWORKS` are taken,
since a library that starts threads as it is imported would hang in a fork.
"""

import contextlib
import gc
import importlib
import json
import os
import sys
from typing import Any, Dict
from unittest import mock

from .wire import Wire

_FRAMEWORKS = ("gymnasium", "jax", "numpy", "pandas", "scipy", "sklearn", "stable_baselines3", "tensorflow", "torch")


class Preloading:
    def __init__(self, folder: str, own_folder: str) -> None:
        self.path, self.own_folder = os.path.join(folder, "imported.json"), os.path.realpath(own_folder) + os.sep
        self.is_done = False

    def watch(self, wire: Wire) -> None:
        """In a seat, which has loaded its policy by the time that it first answers."""

        def send_first(**fields: Any) -> None:
            del wire.send
            with open(self.path, "w") as file:
                json.dump(self.imported(), file)
            wire.send(**fields)

        if not self.is_done:
            wire.send = send_first  # type: ignore[method-assign]

    def imported(self) -> Dict[str, Any]:
        def is_installed(name: str) -> bool:
            return not os.path.realpath(getattr(sys.modules[name], "__file__", None) or "").startswith(self.own_folder)

        found = [name for name in _FRAMEWORKS if sys.modules.get(name)]
        # One that the player brings along may be what the others rest on.
        names = [name for name in list(sys.modules) if name.partition(".")[0] in found]
        return {"names": names if all(map(is_installed, found)) else [], "variables": dict(os.environ)}

    def load(self) -> None:
        if self.is_done:
            return
        with contextlib.suppress(OSError, ValueError), open(self.path) as file:
            imported, self.is_done = json.load(file), True
            with mock.patch.dict(os.environ, imported["variables"]):
                for name in imported["names"]:
                    with contextlib.suppress(Exception):
                        importlib.import_module(name)
            warm_up()
            getattr(gc, "freeze", int)()  # A fork's collector would otherwise copy every page.


def warm_up() -> None:
    """A fork's first steps are slow, since it must map or copy each page that it touches. These take them early."""
    torch: Any = sys.modules.get("torch")
    if torch and os.environ.get("OMP_NUM_THREADS") == "1":  # A pool of threads would not survive the fork.
        with contextlib.suppress(Exception), torch.no_grad():
            network = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.ReLU())
            torch.multinomial((network(torch.tensor([0] * 32, dtype=torch.float32))[:8] * 2 - 1).softmax(0), 1).item()
