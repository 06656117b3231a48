"""Dopamine's training side, which plays by Dopamine's own Runner."""

import os
from typing import Any

from ..entry import loader
from ..trainers.dopamine import ask_agent
from .reference import wait_for_later_orders


class TrainingSide:
    def __init__(self) -> None:
        experiment = loader._experiment(loader._required_manifest(loader.checkpoint_dir())["format"])
        wait_for_later_orders()
        folder = os.path.join(loader._ROOT, f"runner-{os.getpid()}")
        self.runner = experiment.runner_class()(folder, experiment.factory())
        self.load(loader.checkpoint_dir())

    def load(self, folder: str) -> None:
        loader.restore(self.runner._agent, folder)

    def respond(self, first: bool, reward: float, observation: Any) -> Any:
        return ask_agent(self.runner._agent, first, reward, observation)

    def play_episode(self) -> None:
        self.runner._run_one_episode()
