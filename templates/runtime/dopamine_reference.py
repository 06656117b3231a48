"""Dopamine's training side, which plays by Dopamine's own Runner."""

import os
from typing import Any

from .dopamine import restore
from .dopamine_guard import _DOPAMINE_FORMATS, _guard
from .dopamine_policy import _experiment
from .evidence import _ROOT
from .packed import _required_manifest, checkpoint_dir
from .reference import _training_sides


class _RunnerSide:
    def __init__(self) -> None:
        experiment = _experiment(_required_manifest(checkpoint_dir())["format"])
        self.runner = experiment.runner_class()(os.path.join(_ROOT, f"runner-{os.getpid()}"), experiment.factory())
        self.load(checkpoint_dir())

    def load(self, folder: str) -> None:
        restore(self.runner._agent, folder)

    def respond(self, first: bool, reward: float, observation: Any) -> Any:
        return _guard(self.runner._agent).respond(first, reward, observation)

    def play_episode(self) -> None:
        self.runner._run_one_episode()


_training_sides.update(dict.fromkeys(_DOPAMINE_FORMATS, _RunnerSide))
