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
    """Each seat in turn, against the game's random agent. An episode's rewards add up to the game's own."""

    def __init__(self) -> None:
        import kaggle_environments

        self.kaggle, self.episodes = kaggle_environments, 0
        self.game = self.kaggle.make(_setting("archive.game"))
        self.arguments_for = lambda act: (self.game.configuration,) if _takes_configuration(act) else ()

    def seed(self, seed: int) -> None:
        self.episodes = seed

    def reset(self) -> Any:
        # A game fixes its map when it is made.
        seeds = {key: self.episodes for key in ("seed", "randomSeed") if key in self.game.specification.configuration}
        self.game = self.kaggle.make(_setting("archive.game"), seeds)
        name = next((name for name in self.game.agents if name.startswith("random")), next(iter(self.game.agents)))
        seats: Any = [self.built_in(name, position) for position in range(_seats_of(self.game))]
        self.position, self.episodes, self.total = self.episodes % len(seats), self.episodes + 1, 0
        seats[self.position] = None
        self.trainer = self.game.train(seats)
        return self.kaggle.utils.structify(self.trainer.reset())  # Its trainer leaves the shared fields as keys alone.

    def built_in(self, name: str, position: int) -> Any:
        def with_legal_actions(observation: Any, configuration: Any) -> Any:
            legal = self.game.os_state.legal_actions(position) if hasattr(self.game, "os_state") else []
            return self.game.agents[name]({"legalActions": legal}, configuration)

        return with_legal_actions if self.game.name.startswith("open_spiel") else name

    def step(self, action: Any) -> Tuple[Any, float, bool, Dict[str, Any]]:
        observation, _, done, info = self.trainer.step(_plain(action))
        before, self.total = self.total, self.game.state[self.position].reward
        if self.total is None:  # A seat that forfeits has no reward, and has lost.
            self.total = min(0, *(state.reward or 0 for state in self.game.state)) - 1 if done else before
        return self.kaggle.utils.structify(observation), self.total - before, done, info


_environment_makers["game"] = _KaggleGame
