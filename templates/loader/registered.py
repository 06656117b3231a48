"""An environment from its id in Gymnasium, Gym or PettingZoo."""

import contextlib
import importlib.util
from typing import Any

_PETTINGZOO = ("classic/", "butterfly/", "sisl/", "atari/")
# Importing one registers its games. RL Zoo imports them all, and so a run does not record which it needed.
_GAMES = ("ale_py", "minigrid", "pybullet_envs_gymnasium", "panda_gym", "highway_env", "gymnasium_robotics")


def _gym() -> Any:
    return importlib.import_module("gymnasium" if importlib.util.find_spec("gymnasium") else "gym")


def _registered_environment(_id: str, **arguments: Any) -> Any:
    if _id.startswith(_PETTINGZOO):
        return importlib.import_module("pettingzoo").make("aec", _id, **arguments)
    for module in _GAMES:
        with contextlib.suppress(_gym().error.Error):
            _gym().spec(_id)
            break
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    return _gym().make(_id, **arguments)
