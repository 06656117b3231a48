"""Dopamine's stock Atari and Gym environments, without Dopamine."""

import contextlib
import functools
import importlib
from typing import Any, Dict, List


def _layers_of(environment: Any) -> List[Any]:
    """From the outermost wrapper to the game itself."""
    layers = [environment]
    while "env" in vars(layers[-1]):
        layers.append(layers[-1].env)
    return layers


class _Plain:
    """Gym's first interface around any of them, with `game_over`."""

    def __init__(self, environment: Any, recipe: Dict[str, Any]) -> None:
        self.environment, self.recipe, self.game_over = environment, recipe, False
        self.max_steps_per_episode = recipe["max_steps"]

    def __getattr__(self, name: str) -> Any:
        if name in ("action_space", "observation_space", "reward_range", "metadata", "close", "render"):
            return getattr(self.environment, name)
        raise AttributeError(name)

    def reset(self) -> Any:
        result = self.environment.reset()
        return result[0] if self.recipe["library"] == "gymnasium" else result

    def step(self, action: Any) -> Any:
        observation, reward, done, *truncated, info = self.environment.step(action)
        was_cut = any(truncated) or (self.recipe["ignores_time_limit"] and info.get("TimeLimit.truncated", False))
        self.game_over = done and not was_cut
        return observation, reward, self.game_over, info


class _Atari(_Plain):
    """Repeats each action, and shows the brighter of the last two screens, in grey and small."""

    def __init__(self, environment: Any, recipe: Dict[str, Any]) -> None:
        import numpy

        super().__init__(environment, recipe)
        self.console, self.lives = environment.unwrapped.ale, 0
        self.screens = numpy.zeros((2, *environment.observation_space.shape[:2]), "u1")
        shape = (recipe["screen_size"], recipe["screen_size"], 1)
        self.observation_space = type(environment.observation_space)(0, 255, shape, numpy.uint8)

    def observe(self) -> Any:
        import cv2
        import numpy

        if self.recipe["frame_skip"] > 1:
            numpy.maximum(*self.screens, out=self.screens[0])
        return cv2.resize(self.screens[0], self.observation_space.shape[:2], interpolation=cv2.INTER_AREA)[..., None]

    def reset(self) -> Any:
        self.environment.reset()
        self.lives, self.screens[1] = self.console.lives(), 0
        self.console.getScreenGrayscale(self.screens[0])
        return self.observe()

    def step(self, action: Any) -> Any:
        total = 0.0
        for frames_left in reversed(range(self.recipe["frame_skip"])):
            _, reward, *ends, info = self.environment.step(action)
            total, self.game_over = total + reward, any(ends)
            has_lost_life = self.recipe["terminal_on_life_loss"] and self.console.lives() < self.lives
            self.lives, is_terminal = self.console.lives(), self.game_over or has_lost_life
            if frames_left < 2 and (self.recipe["shows_last_frame"] or not is_terminal):
                self.console.getScreenGrayscale(self.screens[1 - frames_left])
            if is_terminal:
                break
        return self.observe(), total, is_terminal, info


def _stock_environment(recipe: Dict[str, Any]) -> Any:
    if "frame_skip" in recipe:
        with contextlib.suppress(ImportError):  # It registers the games. Old Gyms have atari-py instead.
            importlib.import_module("ale_py")
    make = functools.partial(importlib.import_module(recipe["library"]).make, recipe["id"], **recipe["arguments"])
    layers = _layers_of(make())
    if "PassiveEnvChecker" in {type(layer).__name__ for layer in layers} - set(recipe["layers"]):
        layers = _layers_of(make(disable_env_checker=True))
    layers = layers[-len(recipe["layers"]) :]  # Dopamine takes the outermost off.
    if [type(layer).__name__ for layer in layers] != recipe["layers"]:
        raise ValueError("{} was made with other wrappers than {}.".format(recipe["id"], recipe["layers"]))
    return (_Atari if "frame_skip" in recipe else _Plain)(layers[0], recipe)
