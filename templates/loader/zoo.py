"""An environment as RL Zoo made it for the run. Its own games and commonest wrappers need neither the Zoo nor torch."""

import ast
import importlib
from typing import Any, Dict

from .packed import _required_manifest
from .policy import _checkpoint_folders
from .registered import _gym, _registered_environment

_REPLACED_PACKAGES = ("stable_baselines3.", "sb3_contrib.", "rl_zoo3.")
_VELOCITIES = {"CartPole": [1, 3], "MountainCar": [1], "Pendulum": [2], "LunarLander": [2, 3, 5]}


class _ZooAtari:
    """Plays whole games with their true score. After a lost life it serves again, as training's reset did."""

    env: Any

    def set_up(self, box: Any, noop_max: int = 30, frame_skip: int = 4, screen_size: int = 84, **others: Any) -> None:
        import numpy

        self.game, self.most_noops, self.frame_skip, self.size = self.env.unwrapped, noop_max, frame_skip, screen_size
        self.stickiness = others.get("action_repeat_probability", 0)
        self.serving = [1, 2] if "FIRE" in self.game.get_action_meanings() else []
        self.screens = numpy.zeros((2, *self.env.observation_space.shape), "u1")
        self.observation_space = box(0, 255, (screen_size, screen_size, 1), numpy.uint8)
        self.has_lost_life = False

    def frame(self, action: Any) -> Any:
        if not (self.stickiness and self.game.np_random.random() < self.stickiness):
            self.last_action = action
        return self.env.step(self.last_action)

    def repeat(self, action: Any) -> Any:
        total = 0.0
        for frames_left in reversed(range(self.frame_skip)):
            screen, reward, terminated, truncated, info = self.frame(action)
            total += reward
            if frames_left < 2:
                self.screens[1 - frames_left] = screen
            if terminated or truncated:
                break
        return self.screens.max(0) if self.frame_skip > 1 else screen, total, terminated, truncated, info

    def small_and_grey(self, screen: Any) -> Any:
        import cv2

        grey = cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, (self.size, self.size), interpolation=cv2.INTER_AREA)[..., None]

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        (screen, info), self.last_action = self.env.reset(seed=seed, options=options), 0
        for _ in range(self.game.np_random.integers(1, self.most_noops + 1) if self.most_noops else 0):
            screen = self.frame(0)[0]
        for action in self.serving:
            screen = self.repeat(action)[0]
        return self.small_and_grey(screen), info

    def step(self, action: Any) -> Any:
        lives = self.game.ale.lives()
        screen, total, *ends, info = self.repeat(action)
        self.has_lost_life = 0 < self.game.ale.lives() < lives
        for own_action in [0, *self.serving] if self.has_lost_life else ():
            if not any(ends):
                screen, reward, *ends, info = self.repeat(own_action)
                total += reward
        return (self.small_and_grey(screen), total, *ends, info)


class _TimeLeft:
    """Appends the share of the episode that is left."""

    env: Any

    def set_up(self, box: Any, max_steps: int = 1000, test_mode: bool = False) -> None:
        import numpy

        space, self.is_constant = self.env.observation_space, test_mode
        self.limit = getattr(self.env.spec, "max_episode_steps", None) or max_steps
        self.observation_space = box(self.extended(space.low, 0), self.extended(space.high, 1), dtype=numpy.float32)

    def extended(self, observation: Any, share: float) -> Any:
        import numpy

        return numpy.append(observation, numpy.asarray(share, self.env.observation_space.dtype))

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        (observation, info), self.steps = self.env.reset(seed=seed, options=options), 0
        return self.extended(observation, 1), info

    def step(self, action: Any) -> Any:
        (observation, *rest), self.steps = self.env.step(action), self.steps + 1
        return (self.extended(observation, 1 if self.is_constant else 1 - self.steps / self.limit), *rest)


class _History:
    """Shows the last few observations, and then the last few actions."""

    env: Any

    def set_up(self, box: Any, horizon: int = 2) -> None:
        import numpy

        spaces = self.env.observation_space, self.env.action_space
        low, high = ([numpy.tile(getattr(one, side), horizon) for one in spaces] for side in ("low", "high"))
        self.observation_space = box(numpy.concatenate(low), numpy.concatenate(high), dtype=spaces[0].dtype)
        self.rows: Any = [numpy.zeros_like(row) for row in low]

    def pushed(self, *latest: Any) -> Any:
        import numpy

        for row, new in zip(self.rows, latest):
            row[:] = numpy.concatenate([row[len(new) :], new])
        return numpy.concatenate(self.rows)

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        self.rows = [0 * row for row in self.rows]
        return self.pushed(observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return (self.pushed(observation, action), *rest)


_OWN_WRAPPERS = {"AtariWrapper": _ZooAtari, "TimeFeatureWrapper": _TimeLeft, "HistoryWrapper": _History}


def _wrapped(environment: Any, path: str, arguments: Dict[str, Any]) -> Any:
    module, _, name = path.rpartition(".")
    if name not in _OWN_WRAPPERS or not path.startswith(_REPLACED_PACKAGES):
        return getattr(importlib.import_module(module), name)(environment, **arguments)
    kind = _OWN_WRAPPERS[name]
    wrapper = type(kind.__name__, (kind, importlib.import_module("gymnasium").Wrapper), {})(environment)
    wrapper.set_up(type(environment.observation_space), **arguments)
    return wrapper


def _without(places: Any, environment: Any) -> Any:
    import numpy

    mask = numpy.ones_like(environment.observation_space.low)
    mask[places] = 0
    return type("_Masked", (_gym().ObservationWrapper,), {"observation": lambda _, seen: seen * mask})(environment)


def _zoo_environment(name: str, playing: Dict[str, Any]) -> Any:
    for module in playing.get("imports", ()):
        importlib.import_module(module)
    hidden = next((places for game, places in _VELOCITIES.items() if name.startswith(game) and "NoVel-" in name), None)
    arguments = _arguments(playing.get("arguments", {}))
    environment = _registered_environment(name.replace("NoVel", "") if hidden else name, **arguments)
    environment = _without(hidden, environment) if hidden else environment
    for path, stored in playing.get("wrappers", ()):
        environment = _wrapped(environment, path, _arguments(stored))
    return environment


def _arguments(stored: Any) -> Any:
    return ast.literal_eval(stored) if isinstance(stored, str) else stored


def _runs_environment(name: str) -> Any:
    return _zoo_environment(name, _required_manifest(_checkpoint_folders()[0]).get("playing", {}))
