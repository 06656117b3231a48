"""The training side, which plays the reference.

It runs the entrant's own modules in the folder that training was started in, and notes which files they read.
"""

import atexit
import importlib
import os
import sys
from typing import Any

from ...loader.base import episodes
from ...loader.hooks import _when_imported, _wrap
from ..entry import loader
from ..environments import watch_followed_environment
from ..evidence import JOB, wait_for_orders
from ..looking import report_modules, watch_looking
from ..policies import ask_policy
from ..tracing import answer_recorded_calls, tracing
from .importing import watch_imports

_loaded_at_the_start = set(sys.modules)


class TrainingSide:
    """Plays by `load_policy`. A trainer may have a module with its own, which plays by the trainer's loop."""

    def __init__(self) -> None:
        self.environment = loader.make_environment(JOB["environment"])
        self.load(loader.checkpoint_dir())

    def load(self, folder: str) -> None:
        self.policy = loader.load_policy(folder, self.environment)

    def respond(self, first: bool, reward: float, observation: Any, *args: Any, **kwargs: Any) -> Any:
        return ask_policy(self.policy, first, reward, observation, *args, **kwargs)

    def play_episode(self) -> None:
        loader.play_episode(self.policy, self.environment)


def _load_on_the_cpu(original: Any, file: Any, *args: Any, **kwargs: Any) -> Any:
    if not args and not sys.modules["torch"].cuda.is_available():
        kwargs["map_location"] = "cpu"
    return original(file, *args, **kwargs)


def watch_training_side() -> None:
    """The run's own files may hold tensors of a GPU's, which this side is not given."""
    watch_looking()
    _when_imported("torch".__eq__, lambda torch: _wrap(torch, "load", _load_on_the_cpu))


def wait_for_later_orders() -> None:
    """A trainer's side calls this once it has imported what is slow, and before it builds anything."""
    if "later" in JOB:
        JOB.update(wait_for_orders(**JOB["later"]))
        watch_followed_environment()


def _leave() -> None:
    """The last of the exit handlers. After it, Python would take a second or two to free a framework's modules."""
    report_modules(_loaded_at_the_start)
    if tracing.is_over:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def play_reference() -> None:
    sys.path[:0] = JOB["places"]
    watch_training_side()
    if JOB["import_seconds"]:
        watch_imports()
    atexit.register(_leave)
    loader.install()
    side = importlib.import_module("." + JOB["side"], __package__).TrainingSide()
    for folder in JOB["nudged"]:
        side.load(folder)
        answer_recorded_calls(side.respond, 0)
    if JOB["nudged"]:
        side.load(loader.checkpoint_dir())
    for _ in range(episodes()):
        side.play_episode()
