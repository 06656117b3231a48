"""Finds a Kaggle game, holds the orders against its specification, and shows that it runs."""

import importlib
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Dict, List

from ..contest.games import Refusal, option_readings
from ..seeds import seed_new_generators
from .players import BuiltIn
from .table import GameFailed, Table, logged, options_of

RANDOM_AGENTS = ("random", "random_agent")
_STEPS_TO_SHOW = 4  # That the game runs.
_CLOCK_FIELDS = ("step", "remainingOverageTime")


def open_game(orders: Dict[str, Any]) -> None:
    """Completes the orders from the game's specification."""
    sys.path.insert(0, os.path.join(sys.prefix, "referee"))
    os.environ.update(JAX_COMPILATION_CACHE_DIR=tempfile.mkdtemp(), JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0")
    kaggle, name = importlib.import_module("kaggle_environments"), orders["game"]
    seed_new_generators()
    try:
        if not kaggle.core._resolve_lazy(name) and name in os.listdir(kaggle.utils.envs_path):
            importlib.import_module(f"kaggle_environments.envs.{name}.{name}")  # For its exception.
    except Exception as error:
        raise GameFailed(logged(error)) from None
    if name not in kaggle.environments:
        raise Refusal({"what": "game", "name": name, "known": [*kaggle.environments, *kaggle.core._lazy_environments]})
    agents = orders["agents"] = list(kaggle.environments[name]["agents"])
    orders["built_in"] = next((one for one in RANDOM_AGENTS if one in agents), agents[0])
    orders["configuration"] = {key: _option(name, key, text) for key, text in orders["configuration"].items()}


def _option(game: str, key: str, text: str) -> Any:
    """The value as JSON or else as text, whichever the option takes."""
    options = options_of(game)
    if key not in options:
        raise Refusal({"what": "option", "name": key, "known": list(options)})
    readings = option_readings(text)
    errors = [sys.modules["kaggle_environments"].utils.process_schema(options[key], one)[0] for one in readings]
    if all(errors):
        raise Refusal({"what": "value", "name": f"{key}={text}", "cause": errors[0].partition("\n")[0]})
    return readings[errors.index(None)]


def contested_among(allowed: List[int], orders: Dict[str, Any]) -> List[int]:
    """The numbers of seats that the game's competitions have had."""
    return [one for one in allowed if one in orders["contested"]] or [one for one in allowed if one > 1] or allowed


def numbers_of_seats(orders: Dict[str, Any]) -> List[int]:
    allowed = sorted(sys.modules["kaggle_environments"].environments[orders["game"]]["specification"]["agents"])
    if orders["seats"] and orders["seats"] not in allowed:
        raise Refusal({"what": "seats", "name": str(orders["seats"]), "known": list(map(str, allowed))})
    return [orders["seats"]] if orders["seats"] else allowed


def among_built_ins(orders: Dict[str, Any], seats: int, seed: int) -> Table:
    table = Table(orders, seats, seed)
    table.players = [BuiltIn(orders["built_in"], table.game, position) for position in range(seats)]
    return table


def state_of(table: Table) -> str:
    seen = [{key: one.observation[key] for key in one.observation.keys() - _CLOCK_FIELDS} for one in table.game.state]
    return json.dumps([seen, [one.reward for one in table.game.state]], sort_keys=True, default=str)


def require_running(orders: Dict[str, Any], seats: int, pool: ThreadPoolExecutor) -> None:
    """A game that lacks a package may leave its state as it is, and every seat would then pass."""
    table = among_built_ins(orders, seats, orders["seed"])

    first = state_of(table)
    while not table.is_over and table.step_number < _STEPS_TO_SHOW:
        table.step(pool)
    said = [one["stdout"] + one["stderr"] for logs in table.game.logs for one in logs if "duration" not in one and one]
    if state_of(table) == first:
        raise GameFailed(" ".join(["Its state never changes.", *said[:1]]).strip())
    if all(one.failure for one in table.players):
        raise GameFailed(f"Its own agents fail. {table.players[0].last.get('error', '')}".strip())
