"""Opens a game that is no platform's: one of Gymnasium's, PettingZoo's or the organiser's own."""

import contextlib
import importlib
import os
import re
import sys
from typing import Any, Dict

from ...loader.registered import _registered_environment
from ...loader.turns import _has_agents
from .contestant import entered
from .games import Refusal, option_readings
from .one_seat import OneSeat
from .several_seats import SeveralSeats


def _make(name: str, options: Dict[str, Any]) -> Any:
    if not re.fullmatch(r"[\w.]+:\w+", name):
        return _registered_environment(name, **options)
    module, _, function = name.partition(":")
    return getattr(importlib.import_module(module), function)(**options)


def open_games(orders: Dict[str, Any]) -> Any:
    """Only a contest has `seeds` for a game of one seat."""
    sys.path.insert(0, os.getcwd())
    runtime = entered(*orders["homes"]) if orders.get("homes") else None
    with getattr(runtime, "_as_in_training", contextlib.ExitStack)():
        game = _make(orders["game"], {key: option_readings(text)[0] for key, text in orders["configuration"].items()})
    if _has_agents(game) and len(game.possible_agents) > 1:
        return SeveralSeats(game, orders)
    if _has_agents(game) or "seeds" not in orders:
        raise Refusal({"what": "one-seat", "name": orders["game"]})
    return OneSeat(game, orders)
