"""An environment from its Gymnasium id, with the arguments and the wrappers that the run recorded."""

import contextlib
import importlib.util
import re
from typing import Any, Dict

from .project import _import_project

# These serve training alone. An evaluation plays whole games, and counts the true score.
_FOR_EVALUATION = {"AtariWrapper": {"terminal_on_life_loss": False, "clip_reward": False}}


def _registered_environment(name: str, playing: Dict[str, Any]) -> Any:
    _import_project()
    for module in playing.get("imports", ()):
        importlib.import_module(module)
    library = importlib.import_module("gymnasium" if importlib.util.find_spec("gymnasium") else "gym")
    for pattern, module in (("^ALE/|NoFrameskip", "ale_py"), ("^MiniGrid", "minigrid")):
        if re.search(pattern, name):
            with contextlib.suppress(ImportError):  # Older versions register their environments unasked.
                importlib.import_module(module)
    environment = library.make(name, **playing.get("arguments", {}))
    for path, arguments in playing.get("wrappers", ()):
        module, _, kind = path.rpartition(".")
        wrapper = getattr(importlib.import_module(module), kind)
        environment = wrapper(environment, **dict(arguments, **_FOR_EVALUATION.get(kind, {})))
    return environment
