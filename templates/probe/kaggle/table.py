"""One game of `kaggle-environments`, stepped as its own `run` steps it, with a note of who failed and when.

The statuses at a game's end do not tell that. Some games mark every seat as failed when one does, some mark an illegal
move as done, and some call a crash an illegal move. So each status is noted as it is first set.
"""

import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Dict, List, Optional, Set

from ..exceptions import text_of
from ..seeds import reseed
from .players import Archive, BuiltIn, Move, Player

SEED_OPTIONS = ("seed", "randomSeed")
_WELL = ("ACTIVE", "INACTIVE", "DONE")
_CONTAINERS = {"object": dict, "array": list}


class GameFailed(Exception):
    """The game does not run, whoever plays it."""


def logged(error: Exception) -> str:
    """Prints the traceback, and returns the exception's text."""
    traceback.print_exc()
    return text_of(error)


def options_of(name: str) -> Dict[str, Any]:
    """The schema of each option of the game's configuration."""
    kaggle: Any = sys.modules["kaggle_environments"]
    options = dict(kaggle.utils.schemas["configuration"]["properties"])
    for key, schema in kaggle.environments[name]["specification"].get("configuration", {}).items():
        options[key] = schema if isinstance(schema, dict) else dict(options[key], default=schema)
    return options


def _lux_2_forfeits(game: Any, position: int) -> bool:
    """A player that has lost its last factory gets the same reward."""
    state = sys.modules[game.interpreter.__module__].luxenv.state
    is_alive = state.real_env_steps < 0 or state.factories.get(f"player_{position}")
    return bool(game.state[position].reward == -1000 and is_alive)


# The games that end on an illegal move, and never set a status for it.
_FORFEITS: Dict[str, Callable[[Any, int], bool]] = {
    "lux_ai_s2": _lux_2_forfeits,
    "word_association": lambda game, position: bool(game.state[position].reward == -1),
}


def _watched_state(position: int, marked: Set[int]) -> Any:
    """A class for one seat's state, which marks the seat when the game gives it a status of failure."""

    class Watched(sys.modules["kaggle_environments"].utils.Struct):  # type: ignore[misc]
        def __setitem__(self, key: str, value: Any) -> None:
            if key == "status" and value not in _WELL:
                marked.add(position)
            super().__setitem__(key, value)

    return Watched


class Table:
    def __init__(self, orders: Dict[str, Any], seats: int, seed: int, most_steps: Optional[int] = None) -> None:
        self.orders, self.seats, self.seed, self.most_steps = orders, seats, seed, most_steps
        self.players: List[Player] = []
        self.history: List[List[Any]] = []  # Each step's actions.
        self.seconds = 0.0  # That the game would have waited for its seats, which act at once.
        self.marked: Set[int] = set()  # The seats that were given a status of failure in this step.

        options = options_of(orders["game"])
        configuration = {**{key: seed for key in SEED_OPTIONS if key in options}, **orders["configuration"]}
        if most_steps and most_steps < configuration.get("episodeSteps", options["episodeSteps"]["default"]):
            configuration["episodeSteps"] = most_steps
        else:
            self.most_steps = None
        reseed(seed)
        try:
            self.game = sys.modules["kaggle_environments"].make(orders["game"], configuration)
            if len(self.game.state) != seats:
                self.game.reset(seats)
        except Exception as error:
            raise GameFailed(logged(error)) from None
        self.watched_states = [_watched_state(position, self.marked) for position in range(seats)]

    @property
    def step_number(self) -> int:
        return len(self.game.steps) - 1

    @property
    def is_out_of_time(self) -> bool:
        return bool(self.seconds > self.game.configuration.runTimeout)

    @property
    def is_over(self) -> bool:
        return bool(self.game.done or self.is_out_of_time or any(one.failure for one in self.players if one.is_ours))

    @property
    def acting(self) -> List[int]:
        return [position for position, state in enumerate(self.game.state) if state.status == "ACTIVE"]

    def observation(self, position: int) -> Any:
        return self.game._Environment__get_shared_state(position).observation

    def step(self, pool: ThreadPoolExecutor) -> None:
        acting, number = self.acting, self.step_number
        archives = [at for at in acting if isinstance(self.players[at], Archive)]
        asked = {at: pool.submit(self.players[at].act, self.observation(at)) for at in archives if len(archives) > 1}
        moves: Dict[int, Move] = {at: one.result() for at, one in asked.items()}
        moves.update({at: self.players[at].act(self.observation(at)) for at in acting if at not in asked})
        self.seconds += max(log["duration"] for _, log in moves.values())

        failures = {at: status for at in acting for status in [self.fault_in(at, moves[at][0])] if status}
        actions, logs = zip(*(moves.get(at, (None, {})) for at in range(self.seats)))
        try:
            self.apply(list(actions), list(logs))
            failures = failures or dict.fromkeys(self.illegal_among(acting), "INVALID")
        except Exception as error:
            failures = failures or self.blame(archives, logged(error))
            for state in self.game.state:
                state.status = "DONE"
        for at, status in failures.items():
            self.players[at].failure, self.players[at].failed_at = status, number

    def fault_in(self, position: int, action: Any) -> Optional[str]:
        """What is wrong with an answer, whatever the state of the game."""
        answer = self.players[position].last
        if isinstance(action, BaseException):
            return "TIMEOUT" if answer.get("is_late") else "ERROR"
        if "shown" in answer and "action" not in answer:  # It is no JSON.
            return "INVALID"
        # Kaggle puts the default action in the place of such a one. OpenSpiel asks for one that it does not use.
        wanted = _CONTAINERS.get(str(self.game.specification.action.get("type")))
        is_dropped = wanted and action and not isinstance(action, wanted)
        return "INVALID" if is_dropped and not hasattr(self.game, "os_state") else None

    def apply(self, actions: List[Any], logs: List[Dict[str, Any]]) -> None:
        interpreter, marked = self.game.interpreter, self.marked
        marked.clear()

        def watching(states: List[Any], game: Any, step_logs: Any) -> Any:
            refused = {position for position, state in enumerate(states) if state.status not in _WELL}
            arguments = [kind(**state) for kind, state in zip(self.watched_states, states)], game, step_logs
            result = interpreter(*arguments[: interpreter.__code__.co_argcount])
            if refused.intersection(self.acting):  # By the action's schema, before the game saw it.
                marked.clear()
                marked.update(refused)
            return result

        self.history.append(actions)
        self.game.interpreter = watching
        try:
            self.game.step(actions, logs)
        finally:
            self.game.interpreter = interpreter

    def illegal_among(self, acting: List[int]) -> List[int]:
        forfeits = _FORFEITS.get(self.game.name) if self.game.done else None
        return [at for at in acting if at in self.marked or (forfeits and forfeits(self.game, at))]

    def blame(self, archives: List[int], exception: str) -> Dict[int, str]:
        """The game has raised. That is an archive's fault only if the game takes a built-in agent's move instead."""
        for suspects in [*([at] for at in archives), archives]:
            if suspects and self.goes_on_without(suspects):
                for at in suspects:
                    self.players[at].last["error"] = f"The game raised {exception}"
                return dict.fromkeys(suspects, "INVALID")
        raise GameFailed(exception)

    def goes_on_without(self, suspects: List[int]) -> bool:
        again = Table(self.orders, self.seats, self.seed, self.most_steps)
        try:
            for actions in self.history[:-1]:
                again.game.step(actions)
            last = list(self.history[-1])
            for at in suspects:
                last[at] = BuiltIn(self.orders["built_in"], again.game, at).act(again.observation(at))[0]
            again.game.step(last)
        except Exception:
            return False
        return True
