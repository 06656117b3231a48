"""Matches in a game of `kaggle-environments`."""

import functools
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Dict, List

from ..contest.games import Refusal
from ..contest.seat_server import Seat
from ..seeds import mixed_seed, reseed
from .opening import contested_among, numbers_of_seats, open_game, require_running, state_of
from .players import Archive, BuiltIn
from .replays import replay_of
from .table import SEED_OPTIONS, Table, options_of

_RULES = {"TIMEOUT": "timed-out", "INVALID": "invalid-action", "ERROR": "agent-crashed"}
_WIRE_SECONDS = 0.1


class _Table(Table):
    """What the built-in agents draw has no effect on the game, so that its moves alone replay it."""

    @property
    def is_over(self) -> bool:
        return super().is_over or any(one.failure for one in self.players)

    def apply(self, actions: List[Any], logs: List[Dict[str, Any]]) -> None:
        reseed(mixed_seed(self.seed, self.step_number))
        super().apply(actions, logs)


class _Rival(Archive):
    """Its own clock counts only as far as the referee's bears it out."""

    hides_seed = False

    def ask(self, call: Dict[str, Any], patience: float) -> Dict[str, Any]:
        if self.hides_seed:
            call["configuration"] = {
                key: self.seed if key in SEED_OPTIONS else value for key, value in call["configuration"].items()
            }
        said = self.seat.ask(json.dumps(call), patience)
        answer: Dict[str, Any] = {key: str(said[key])[:1000] for key in ("error", "shown") if key in said}
        seconds = said["seconds"] if isinstance(said["seconds"], float) else 0
        seconds = min(max(said["waited"] - _WIRE_SECONDS, 0, seconds), said["waited"])
        is_late = bool(said.get("is_late")) or seconds > call["configuration"]["actTimeout"] + self.left
        action = {"action": said["action"]} if "action" in said else {}
        return {**answer, **action, "seconds": seconds, "waited": said["waited"], "is_late": is_late}


def _check_each_schema_once() -> None:
    """Kaggle checks the action's schema itself anew for every action, which is most of a simple game's time."""
    jsonschema = sys.modules["kaggle_environments"].utils.jsonschema

    @functools.lru_cache(None)
    def validator_of(text: str) -> Any:
        schema = json.loads(text)
        kind = jsonschema.validators.validator_for(schema)
        kind.check_schema(schema)
        return kind(schema)

    def validate(data: Any, schema: Any) -> None:
        error = jsonschema.exceptions.best_match(validator_of(json.dumps(schema, default=str)).iter_errors(data))
        if error is not None:
            raise error

    jsonschema.validate = validate
    # It also means to build the state's schema once for each game, and builds it for each use.
    game = sys.modules["kaggle_environments"].core.Environment
    game._Environment__state_schema = property(functools.lru_cache(1)(game._Environment__state_schema.fget))


class _Games:
    def __init__(self, orders: Dict[str, Any]) -> None:
        open_game(orders)
        _check_each_schema_once()
        self.orders, self.built_in = orders, orders["agents"]
        self.seats = contested_among(numbers_of_seats(orders), orders)[0]
        if self.seats < 2:
            raise Refusal({"what": "one-seat", "name": orders["game"]})
        self.pool = ThreadPoolExecutor(self.seats)
        require_running(dict(orders, seed=0), self.seats, self.pool)
        _Rival.hides_seed = orders["hides_seeds"]
        self.players_seconds = orders["configuration"].get(
            "runTimeout", options_of(orders["game"])["runTimeout"]["default"]
        )

    def play(self, seed: int, seats: List[Any], seeds: List[int]) -> Dict[str, Any]:
        table = _Table(self.orders, self.seats, seed, self.orders["max_steps"])
        table.players = [
            _Rival(seat, table.game, seeds[at], is_ours=True, is_recorded=False)
            if isinstance(seat, Seat)
            else BuiltIn(seat, table.game, at)
            for at, seat in enumerate(seats)
        ]
        first = state_of(table)
        while not table.is_over:
            table.step(self.pool)
        rewards = [state.reward for state in table.game.state]
        forfeit = min(0, *(reward or 0 for reward in rewards)) - 1
        return {
            "rewards": [forfeit if reward is None else reward for reward in rewards],
            "failures": _failures(table),
            "moves": [[_kept(action) for action in actions] for actions in table.history],
            "states": first + state_of(table),
        }

    def replay(self, seed: int, names: List[str], moves: List[Any]) -> Dict[str, bytes]:
        table, late = _Table(self.orders, self.seats, seed, self.orders["max_steps"]), _late()
        for step in moves:
            actions = [move[0] if move else RuntimeError() if move == [] else late() for move in step]
            try:
                table.apply(actions, [{} for _ in actions])
            except Exception:  # As it did when it was played, on an illegal move.
                break
        return replay_of(table.game, names)


open_games = _Games


def _late() -> Any:
    return sys.modules["kaggle_environments"].errors.DeadlineExceeded


def _kept(action: Any) -> Any:
    """An action in a list, an empty list for a crash, or None for no answer in time."""
    return None if isinstance(action, _late()) else [] if isinstance(action, BaseException) else [action]


def _failures(table: Table) -> List[Dict[str, Any]]:
    failures = []
    for seat, player in enumerate(table.players):
        if player.failure:
            what = {
                "TIMEOUT": "It used up its time for overruns.",
                "INVALID": f"It returned {player.last.get('shown')}",
            }
            lines = filter(None, [what.get(player.failure), player.last.get("error")])
            message = f"At step {player.failed_at}: " + "\n".join(lines)
            failure = {"seat": seat, "rule": _RULES[player.failure], "message": message}
            failures.append(dict(failure, is_at_first_move=len(getattr(player, "waits", ())) == 1))
    if table.is_out_of_time and not failures and not table.game.done:
        spent = [sum(getattr(player, "waits", ())) for player in table.players]
        message = f"The game's {table.game.configuration.runTimeout:g} s ran out, and it had taken the most."
        failures.append({"seat": spent.index(max(spent)), "rule": "timed-out", "message": message})
    return failures
