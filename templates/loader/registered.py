"""An environment from its id in Gymnasium or PettingZoo, with the arguments and the wrappers that the run recorded."""

import ast
import contextlib
import importlib.util
import re
from typing import Any, Callable, Dict

from .project import _import_project

_own_environments: Dict[str, Callable[..., Any]] = {}  # By a pattern of their ids.
_own_wrappers: Dict[str, Callable[..., Any]] = {}  # By the name of the class in one of these packages:
_REPLACED_PACKAGES = ("stable_baselines3.", "sb3_contrib.", "rl_zoo3.")
_PETTINGZOO = ("classic/", "butterfly/", "sisl/", "atari/")
# Importing one registers its games. RL Zoo imports them all, and so a run does not record which it needed.
_GAMES = ("ale_py", "minigrid", "pybullet_envs_gymnasium", "panda_gym", "highway_env", "gymnasium_robotics")


def _registered_environment(name: str, playing: Dict[str, Any]) -> Any:
    _import_project()
    arguments = _arguments(playing.get("arguments", {}))
    if name.startswith(_PETTINGZOO):
        return importlib.import_module("pettingzoo").make("aec", name, **arguments)
    for module in playing.get("imports", ()):
        importlib.import_module(module)
    library = importlib.import_module("gymnasium" if importlib.util.find_spec("gymnasium") else "gym")
    for module in _GAMES:
        with contextlib.suppress(ImportError):
            if not _is_registered(library, name):
                importlib.import_module(module)
    own = next((make for pattern, make in _own_environments.items() if re.match(pattern, name)), None)
    environment = own(library, name, **arguments) if own else library.make(name, **arguments)
    for path, arguments in playing.get("wrappers", ()):
        module, _, kind = path.rpartition(".")
        is_replaced = kind in _own_wrappers and path.startswith(_REPLACED_PACKAGES)
        wrapper = _own_wrappers[kind] if is_replaced else getattr(importlib.import_module(module), kind)
        environment = wrapper(environment, **_arguments(arguments))
    return environment


def _is_registered(library: Any, name: str) -> bool:
    with contextlib.suppress(library.error.Error):
        return bool(library.spec(name))
    return False


def _arguments(stored: Any) -> Any:
    return ast.literal_eval(stored) if isinstance(stored, str) else stored
