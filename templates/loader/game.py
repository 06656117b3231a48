"""Kaggle's games: a policy as their agent, and one of them as an environment."""

import inspect
from typing import Any, Callable, Dict, Tuple

from .policy import _environment_makers, load_policy
from .settings import _setting

_FOUR_SEATS = ("hungry_geese", "halite")  # They can be played by other numbers, and their competitions had four.


def kaggle_agent() -> Callable[[Any, Any], Any]:
    """Returns the policy as Kaggle calls it: with an observation and the configuration, for plain Python values."""
    policy, last_step = load_policy(), None

    def agent(observation: Any, configuration: Any) -> Any:
        nonlocal last_step
        step = observation.get("step")
        if last_step is None or (step is not None and step <= last_step):  # A process may play several games.
            policy.reset()
        last_step, policy.extra_arguments = step or 0, (configuration,) if _takes_configuration(policy.act) else ()
        return _plain(policy(observation))

    return agent


def _seats_of(game: Any) -> int:
    allowed = game.specification.agents
    return 4 if game.name in _FOUR_SEATS else int(min([count for count in allowed if count > 1] or allowed))


def _takes_configuration(act: Any) -> bool:
    try:
        parameters = list(inspect.signature(act).parameters.values())
    except (TypeError, ValueError):
        return False
    second = next(iter(parameters[1:]), None)
    is_positional = second is not None and second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
    return bool(second and is_positional and (second.default is second.empty or second.name.startswith("conf")))


def _plain(value: Any) -> Any:
    """Kaggle refuses NumPy's numbers and arrays."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, (list, tuple)) else value


class _KaggleGame:
    """Each seat in turn, against the game's random agent."""

    def __init__(self) -> None:
        import kaggle_environments

        self.game, self.episodes = kaggle_environments.make(_setting("archive.game")), 0
        self.arguments_for = lambda act: (self.game.configuration,) if _takes_configuration(act) else ()
        self.structured = kaggle_environments.utils.structify  # Its trainer leaves the shared fields as keys alone.

    def seed(self, seed: int) -> None:
        self.episodes = seed
        if "seed" in self.game.configuration:
            self.game.configuration.seed = seed

    def reset(self) -> Any:
        seats: Any = ["random" if "random" in self.game.agents else next(iter(self.game.agents))] * _seats_of(self.game)
        seats[self.episodes % len(seats)], self.episodes = None, self.episodes + 1
        self.trainer = self.game.train(seats)
        return self.structured(self.trainer.reset())

    def step(self, action: Any) -> Tuple[Any, float, bool, Dict[str, Any]]:
        observation, reward, done, info = self.trainer.step(_plain(action))
        return self.structured(observation), reward or 0, done, info


_environment_makers["game"] = _KaggleGame
