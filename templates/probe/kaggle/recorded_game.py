"""Stands for a Kaggle game in an entry's own image, which need not have the game. It shows recorded observations."""

import json
from typing import Any, Dict, List, Tuple

from ..entry import loader
from ..evidence import JOB
from ..values import structured, unpacked


class RecordedGame:
    def __init__(self) -> None:
        self.number = 0
        self.calls: List[Any] = []
        self.arguments_for = lambda act: (self.configuration,) if loader._takes_configuration(act) else ()

    @property
    def configuration(self) -> Any:
        return structured(json.loads(unpacked(JOB["recorded_game"][0])[0])["configuration"])

    def seed(self, seed: int) -> None:
        self.number = seed

    def reset(self) -> Any:
        episodes = JOB["recorded_game"]
        self.calls = [structured(json.loads(text)) for text in unpacked(episodes[self.number % len(episodes)])]
        self.number += 1
        return self.calls[0].observation

    def step(self, action: Any) -> Tuple[Any, float, bool, Dict[str, Any]]:
        is_last = len(self.calls) == 1
        self.calls = self.calls[1:] or self.calls
        return self.calls[0].observation, 0, is_last, {}


loader._environment_makers["game"] = RecordedGame
